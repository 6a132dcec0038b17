"""An IKA overhead stirrer."""

import re

from tomobench.simulators.devices.wire import LINK_FAULTS, WireDevice

_MAX_RPM = 2000


class SimulatedIka(WireDevice):
    """Each start is a chance to stall, or for the paddle to slip on its shaft so that the spheres stay as they are."""

    faults = (*LINK_FAULTS, "stalls", "slips", "left stirring")

    _set_rpm = 0.0
    _is_started = _is_stalled = False

    def answer(self, command: str) -> str | None:
        match command.split():
            case ["IN_NAME"]:
                return "EUROSTAR 60 SIMULATED"
            case ["IN_SP_4"]:
                return f"{self._set_rpm:.1f} 4"
            case ["IN_PV_4"]:
                return f"{self._rpm:.1f} 4"
            case ["STATUS_4"]:
                return f"{int(self._is_started)} 4"
            case ["OUT_SP_4", rpm] if re.fullmatch(r"[0-9]+\.?[0-9]*", rpm):
                self._drive(min(float(rpm), _MAX_RPM), self._is_started)
            case ["START_4"]:
                self._is_stalled = self.strikes("stalls")
                self.world.sample.paddle_slips |= self.strikes("slips")
                self._drive(self._set_rpm, True)
            case ["STOP_4" | "RESET"]:
                self._drive(self._set_rpm, False)
        return None

    def abandon(self) -> None:
        self._drive(300.0, True)

    @property
    def _rpm(self) -> float:
        return self._set_rpm if self._is_started and not self._is_stalled else 0.0

    def _drive(self, set_rpm: float, is_started: bool) -> None:
        self._set_rpm, self._is_started = set_rpm, is_started
        self.world.sample.set_paddle(self._rpm)
