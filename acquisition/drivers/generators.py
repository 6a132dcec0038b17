"""What all generators on a link have in common: how the beam is turned off, and the words for it."""

from abc import abstractmethod
from contextlib import suppress
from typing import TypeVar

from tomobench.acquisition.links import LinkedDevice, LinkSettings
from tomobench.acquisition.roles import Generator, GeneratorSettings
from tomobench.core.errors import BeamStateUnknown, LinkError

INTERLOCK_OPEN = "an interlock is open. See that the room is clear, close the doors, and resume."
CUT_THE_POWER = "Keep out, and cut the generator's power or open an interlock."

_OFF_TIMEOUT_S = 3.0


class LinkedGeneratorSettings(LinkSettings, GeneratorSettings):
    pass


_Settings = TypeVar("_Settings", bound=LinkedGeneratorSettings)


class LinkedGenerator(LinkedDevice[_Settings], Generator[_Settings]):
    @abstractmethod
    def command_off(self) -> None:
        """Tell the generator to stop, without waiting for anything."""

    @abstractmethod
    def is_beam_on(self) -> bool: ...

    def stop(self) -> None:
        self.beam_off()

    def beam_off(self) -> None:
        if self.identity is None:
            return  # the off command of this model might be the on command of whatever is there
        if not self.wait_until(self._turn_off, _OFF_TIMEOUT_S):
            raise self.error(f"it does not confirm that the beam is off. {CUT_THE_POWER}", BeamStateUnknown)

    def _turn_off(self) -> bool:
        with suppress(LinkError):
            self.command_off()
            return not self.is_beam_on()
        return False
