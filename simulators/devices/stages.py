"""What simulated stage controllers share: the motor, and the ways in which a move goes wrong."""

import math

from tomobench.simulators.devices.wire import LINK_FAULTS, WireDevice

DECIMAL = r"[-+]?(?:\d{1,12}\.?\d{0,12}|\.\d{1,12})"
LIMIT_DEG = 720.0
MAX_SPEED_DEG_S = 720.0


class SimulatedStage(WireDevice):
    """Each move is a chance to stall half-way, or to report idle while still creeping to the target."""

    faults = (*LINK_FAULTS, "reports idle in mid-move", "stalls", "left moving")

    speed_deg_s = 10.0
    _hides_motion = _will_stall = False
    _START_S = 0.02

    @property
    def reports_moving(self) -> bool:
        return self.world.turntable.is_moving and not self._hides_motion

    def move(self, to_deg: float) -> None:
        turntable = self.world.turntable
        self._hides_motion, self._will_stall = self.strikes("reports idle in mid-move"), self.strikes("stalls")
        if self._will_stall:
            to_deg = (turntable.angle_deg() + to_deg) / 2
        turntable.move(to_deg, self.speed_deg_s * (0.75 if self._hides_motion else 1), delay_s=self._START_S)

    def has_just_stalled(self) -> bool:
        """True once for each stall."""
        stalled = self._will_stall and not self.world.turntable.is_moving
        self._will_stall &= not stalled
        return stalled

    def abandon(self) -> None:
        self.world.turntable.move(math.copysign(LIMIT_DEG, -self.world.turntable.angle_deg()), self.speed_deg_s)
