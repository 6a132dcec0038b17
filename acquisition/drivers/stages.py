"""Moving a motorised stage. A controller's word that it is idle is never enough: the angle must be right and steady."""

from abc import abstractmethod
from typing import TypeVar

from tomobench.acquisition.links import LinkedDevice, LinkSettings
from tomobench.acquisition.roles import Stage, StageSettings

_STEADY_S = 0.05
_SETTLE_TIMEOUT_S = 5.0
_SLOWEST_HOMING_DEG_S = 2.0
_LONGEST_MOVE_DEG = 3600.0


class MotorSettings(LinkSettings, StageSettings):
    home: bool = True
    """Find the home switch before a run. Without it, zero is wherever the controller has it."""


_Settings = TypeVar("_Settings", bound=MotorSettings)


class MotorStage(LinkedDevice[_Settings], Stage[_Settings]):
    @abstractmethod
    def start_move(self, angle_deg: float) -> None: ...

    @abstractmethod
    def reports_moving(self) -> bool: ...

    @abstractmethod
    def reported_fault(self) -> str | None:
        """Why the controller gave up, if it says so."""

    def rotate_to(self, angle_deg: float) -> None:
        from_deg = self.angle_deg()
        if abs(angle_deg - from_deg) > _LONGEST_MOVE_DEG:
            raise self.error(
                f"it reads {from_deg:g} degrees, over ten turns from {angle_deg:g}, and was not moved. "
                "Check its units in the bench file, home it, and resume."
            )
        travel_s = abs(angle_deg - from_deg) / self.settings.speed_deg_s
        self.start_move(angle_deg)
        self.clock.sleep(travel_s + _STEADY_S)
        self._settle_at(angle_deg, travel_s / 2 + _SETTLE_TIMEOUT_S)

    def is_still(self) -> bool:
        return self._resting_angle_deg() is not None

    def wait_until_still(self, timeout_s: float = _SETTLE_TIMEOUT_S) -> None:
        if not self.wait_until(self.is_still, timeout_s):
            raise self.error("it keeps moving. Stop it at the controller, and try again.")

    @property
    def homing_timeout_s(self) -> float:
        return 360 / _SLOWEST_HOMING_DEG_S

    def wait_until_home(self) -> None:
        self._settle_at(0.0, self.homing_timeout_s)

    def _settle_at(self, target_deg: float, timeout_s: float) -> None:
        def has_arrived() -> bool:
            angle_deg = self._resting_angle_deg()
            if angle_deg is None:
                return False
            if abs(angle_deg - target_deg) <= self.settings.tolerance_deg:
                return True
            if fault := self.reported_fault():
                raise self.error(
                    f"it stopped at {angle_deg:g} degrees on the way to {target_deg:g}: {fault}. "
                    "Check that nothing blocks it and that the controller's limits allow the move, and resume."
                )
            return False

        if not self.wait_until(has_arrived, timeout_s):
            self.stop()
            raise self.error(
                f"it is at {self.angle_deg():g} degrees and has not settled at {target_deg:g}. "
                "Check its cable, that nothing blocks it, and speed_deg_s and tolerance_deg, and resume."
            )

    def _resting_angle_deg(self) -> float | None:
        if self.reports_moving():
            return None
        before_deg = self.angle_deg()
        self.clock.sleep(_STEADY_S)
        angle_deg = self.angle_deg()
        return angle_deg if abs(angle_deg - before_deg) <= self.settings.tolerance_deg / 2 else None
