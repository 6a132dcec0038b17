"""What generator drivers have in common: how the beam is turned off, and the words for it."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from tomobench.acquisition.links import LinkedDevice, LinkSettings
from tomobench.acquisition.links.link import label, wait_until
from tomobench.acquisition.roles import Generator, GeneratorSettings
from tomobench.core.errors import BeamStateUnknown, DeviceError, ExposureSpoiled, LinkError

FULL_SCALE = 4095
ARC = "an arc or a like fault cut the exposure. If that recurs, season the tube."
INTERLOCK_OPEN = "an interlock is open. See that the room is clear, close the doors, and resume."

_OFF_TIMEOUT_S = 3.0


def confirm_off(generator: Generator[Any], command_off: Callable[[], None], is_beam_on: Callable[[], bool]) -> None:
    """Send the off command again and again until the generator confirms it."""

    def turn_off() -> bool:
        with suppress(LinkError):
            command_off()
            return not is_beam_on()
        return False

    if not wait_until(generator.wiring, turn_off, _OFF_TIMEOUT_S):
        raise BeamStateUnknown(
            f"{label(generator.settings, generator.wiring)}: it does not confirm that the beam is off. "
            "Keep out, and cut the generator's power or open an interlock."
        )


@contextmanager
def spoiled_if_link_drops(generator: Generator[Any]) -> Iterator[None]:
    """Nothing that prepares or fires is sent again. If the link comes back, only this exposure is lost."""
    try:
        yield
    except LinkError as error:
        _end_exposure(generator)
        raise ExposureSpoiled(str(error)) from None


@contextmanager
def exposing(generator: Generator[Any]) -> Iterator[None]:
    """The beam is turned off on every way out."""
    try:
        yield
    except LinkError as error:
        raise ExposureSpoiled(str(error)) from None
    finally:
        _end_exposure(generator)


def _end_exposure(generator: Generator[Any]) -> None:
    try:
        generator.beam_off()
    except BeamStateUnknown as error:
        # The run goes on trying and raises the alarm itself. These words must still be true once it has succeeded.
        raise DeviceError(
            f"{label(generator.settings, generator.wiring)}: the end of an exposure was not confirmed in time, so the "
            "beam may have stayed on. Check the cable, let the tube cool, and resume."
        ) from error


class LinkedGeneratorSettings(LinkSettings, GeneratorSettings):
    pass


_Settings = TypeVar("_Settings", bound=LinkedGeneratorSettings)


class LinkedGenerator(LinkedDevice[_Settings], Generator[_Settings]):
    @abstractmethod
    def command_off(self) -> None:
        """Tell the generator to stop, without waiting for anything."""

    @abstractmethod
    def is_beam_on(self) -> bool: ...

    def check_set_points(self, *counts: int) -> None:
        if not all(0 < count <= FULL_SCALE for count in counts):
            raise self.error(f"it reads its set points back as {counts} counts. Switch it off and on, and resume.")

    def stop(self) -> None:
        self.beam_off()

    def beam_off(self) -> None:
        if self.identity is not None:  # the off command of this model might be the on command of whatever is there
            confirm_off(self, self.command_off, self.is_beam_on)
