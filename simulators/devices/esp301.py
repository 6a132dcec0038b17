"""Newport ESP301 with a rotation stage on one axis."""

import re
from collections import deque
from functools import cached_property

from tomobench.simulators.devices.stages import DECIMAL, LIMIT_DEG, MAX_SPEED_DEG_S, SimulatedStage

_ERRORS = {
    0: "NO ERROR DETECTED",
    6: "COMMAND DOES NOT EXIST",
    9: "AXIS NUMBER OUT OF RANGE",
    37: "AXIS NUMBER MISSING",
}
_AXIS_ERRORS = {
    3: "FOLLOWING ERROR THRESHOLD EXCEEDED",
    6: "POSITIVE SOFTWARE LIMIT DETECTED",
    7: "NEGATIVE SOFTWARE LIMIT DETECTED",
    8: "MOTOR / STAGE NOT CONNECTED",
    10: "MAXIMUM VELOCITY EXCEEDED",
    13: "MOTOR NOT ENABLED",
}


class SimulatedEsp301(SimulatedStage):
    _motor_on = False

    @cached_property
    def _errors(self) -> deque[int]:
        return deque(maxlen=10)

    def answer(self, command: str) -> str | None:
        if self.has_just_stalled():
            self._motor_on = False
            self._axis_error(3)
        parts = re.fullmatch(rf"(\d{{0,2}})([A-Z]{{2}})(\?|{DECIMAL}|)", command.upper().replace(" ", ""), re.ASCII)
        if parts is None:
            self._errors.append(6)
        elif not parts[1]:
            return self._answer_controller(parts[2])
        elif not 1 <= int(parts[1]) <= 3:
            self._errors.append(9)
        elif int(parts[1]) != self.settings["axis"]:
            if parts[2] == "ID":
                return "Unknown"
            self._errors.append(100 * int(parts[1]) + 8)
        elif parts[3] == "?" or parts[2] in ("TP", "MD"):
            return self._report(parts[2])
        else:
            self._act(parts[2], float(parts[3] or 0))
        return None

    def _answer_controller(self, name: str) -> str | None:
        if name == "VE":
            return "ESP301 Version 1.1.1 16/01/14"
        if name not in ("TE", "TB"):
            self._errors.append(37)
            return None
        code = self._errors.popleft() if self._errors else 0
        return str(code) if name == "TE" else f"{code}, 451, {_ERRORS.get(code) or _AXIS_ERRORS[code % 100]}"

    def _report(self, name: str) -> str | None:
        match name:
            case "TP":
                return f"{self.world.turntable.angle_deg():.5f}"
            case "MD":
                return str(int(not self.reports_moving))
        settings = {
            "ID": "URS75CC, SIMULATED",
            "SN": 7,
            "MO": int(self._motor_on),
            "VA": self.speed_deg_s,
            "SL": -LIMIT_DEG,
            "SR": LIMIT_DEG,
        }
        if name not in settings:
            self._errors.append(6)
            return None
        return str(settings[name])

    def _act(self, name: str, value: float) -> None:
        match name:
            case "MO" | "MF":
                self._motor_on = name == "MO"
            case "ST":
                self.world.turntable.stop()
            case "VA" if 0 < value <= MAX_SPEED_DEG_S:
                self.speed_deg_s = value
            case "VA":
                self._axis_error(10)
            case "OR" | "PA" | "PR":
                self._go({"OR": 0.0, "PA": value, "PR": self.world.turntable.angle_deg() + value}[name])
            case "AC" | "AG" | "WS":
                pass  # the simulated motor has no inertia, and commands are never held back
            case _:
                self._errors.append(6)

    def _go(self, to_deg: float) -> None:
        if not self._motor_on:
            self._axis_error(13)
        elif abs(to_deg) > LIMIT_DEG:
            self._axis_error(6 if to_deg > 0 else 7)
        else:
            self.move(to_deg)

    def _axis_error(self, number: int) -> None:
        self._errors.append(100 * self.settings["axis"] + number)
