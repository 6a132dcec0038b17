"""Everything around the drivers that differs between a real bench, a simulated one and a replay."""

from collections.abc import Callable
from typing import Any

from tomobench.acquisition.operator import Operator, TerminalOperator
from tomobench.acquisition.tape import Recorder, Tape, traffic_path
from tomobench.core.clock import Clock, RealClock
from tomobench.core.session import FrameRecord, SessionWriter


class Surroundings:
    """Those of a real bench."""

    def __init__(self, operator: Operator | None = None) -> None:
        self.clock: Clock = RealClock()
        self.operator: Operator = operator or TerminalOperator()

    def tape(self, writer: SessionWriter) -> Tape:
        return Recorder(traffic_path(writer.folder, writer.leg))

    def stand_in(self, role: str) -> Callable[[str], Any] | None:
        """See `Wiring.stand_in`."""
        return None

    def begin_step(self, key: str, planned_s: float) -> None:
        """Called before each step."""

    def original_record(self) -> FrameRecord | None:
        """Where this step's frame comes from a recording: what was measured with it then."""
        return None

    def snapshot(self) -> dict[str, Any] | None:
        """The state of the world, where it can be known. It is journalled with each frame."""
        return None

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Return to a snapshot, on resuming."""
