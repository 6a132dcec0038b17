"""The simulated turntable and what stands on it."""

import math
from dataclasses import dataclass

from tomobench.core.clock import Clock
from tomobench.simulators.draws import Draws


class Turntable:
    """In the stage's own degrees. It turns at a steady speed."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._from_deg = self._to_deg = 0.0
        self._start_s = self._end_s = -math.inf

    @property
    def is_moving(self) -> bool:
        return self._clock.now() < self._end_s

    def angle_deg(self, time_s: float | None = None) -> float:
        """Now, or at a time since the last move began."""
        time_s = self._clock.now() if time_s is None else time_s
        if time_s >= self._end_s:
            return self._to_deg
        if time_s <= self._start_s:
            return self._from_deg
        return self._from_deg + (self._to_deg - self._from_deg) * (time_s - self._start_s) / (
            self._end_s - self._start_s
        )

    def move(self, to_deg: float, speed_deg_s: float, *, delay_s: float = 0.0) -> None:
        self._from_deg, self._to_deg = self.angle_deg(), to_deg
        self._start_s = self._clock.now() + delay_s
        self._end_s = self._start_s + abs(to_deg - self._from_deg) / speed_deg_s

    def stop(self) -> None:
        self.move(self.angle_deg(), math.inf)


@dataclass(frozen=True)
class Scene:
    """A phantom, or None for the open beam, and the key from which the arrangement of its spheres is drawn."""

    phantom: str | None = None
    arrangement: str = "as delivered"


class Sample:
    """The phantom in the beam, and the paddle inside it."""

    _TURNS_TO_MIX = 3.0

    def __init__(self, clock: Clock, draws: Draws) -> None:
        self._clock, self._draws = clock, draws
        self.scene = Scene()
        self.paddle_slips = False
        """The motor turns, but the spheres stay."""
        self._rpm = self._since_s = 0.0

    @property
    def is_stirring(self) -> bool:
        return self._rpm > 0

    def place(self, phantom: str | None) -> None:
        if phantom != self.scene.phantom:
            self.scene = Scene(phantom)

    def set_paddle(self, rpm: float) -> None:
        turns = self._rpm * (self._clock.now() - self._since_s) / 60
        if turns >= self._TURNS_TO_MIX and not self.paddle_slips:
            self.rearrange()
        self._rpm, self._since_s = rpm, self._clock.now()

    def rearrange(self) -> None:
        self.scene = Scene(self.scene.phantom, self._draws.next_key("stir"))
