"""The base of every simulated device."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tomobench.core.errors import InputError
from tomobench.core.settings import choices_hint
from tomobench.simulators.world import World


class SimulatedDevice:
    """A state machine behind a device's real protocol. It has no thread: it works its state out from the clock."""

    faults: ClassVar[tuple[str, ...]] = ()
    """What `inject` accepts."""

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        """`settings` is the device's table from the bench file, with the driver's defaults filled in."""
        self.settings = settings
        self.world = world
        self.clock = world.clock
        self._chances_left: dict[str, list[int]] = {}

    def stand_in(self, kind: str) -> Any:
        """What a driver gets from `Wiring.hardware(kind, ...)`."""
        raise InputError(f"{type(self).__name__} simulates no {kind}.")

    def close(self) -> None:
        """Stop any server and remove any temporary file."""

    def inject(self, fault: str, *, after: int = 0) -> None:
        """Make `fault` happen once, when it has let `after` chances pass."""
        if fault not in self.faults:
            raise InputError(f"{type(self).__name__} has no fault {fault!r}. {choices_hint(fault, self.faults)}")
        self._chances_left.setdefault(fault, []).append(after)

    def strikes(self, fault: str) -> bool:
        """Call at each chance for `fault`: is it due now?"""
        waiting = self._chances_left.get(fault)
        if not waiting:
            return False
        self._chances_left[fault] = [count - 1 for count in waiting if count > 0]
        return 0 in waiting
