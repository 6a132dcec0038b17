"""Newport SMC100CC with a rotation stage. It wakes up not referenced."""

import re

from tomobench.simulators.devices.stages import DECIMAL, LIMIT_DEG, MAX_SPEED_DEG_S, SimulatedStage

_HOMING, _MOVING = "1E", "28"
_FOLLOWING_ERROR, _HOMING_TIMEOUT = 0x20, 0x40
_REFUSAL_BY_STATE = {"0A": "H", "0B": "H", "3C": "J", "3D": "J", "32": "K", "33": "K", "34": "K", "1E": "L", "28": "M"}


class SimulatedSmc100(SimulatedStage):
    _state, _errors, _refusal = "0A", 0, "@"
    _target = 0.0

    def answer(self, command: str) -> str | None:
        self._catch_up()
        parts = re.fullmatch(rf"(\d{{1,2}})([A-Z]{{2}})(\?|{DECIMAL}|)", command.upper().replace(" ", ""), re.ASCII)
        if parts is None:
            self._refusal = "A"
        elif int(parts[1]) != self.settings["axis"]:
            pass  # meant for another controller on the chain
        elif parts[3] == "?" or parts[2] in ("TP", "TS", "TE", "VE"):
            if (value := self._report(parts[2])) is not None:
                return f"{int(parts[1])}{parts[2]}{value}"
            self._refusal = "A"
        else:
            self._refusal = self._act(parts[2], float(parts[3] or 0)) or self._refusal
        return None

    def abandon(self) -> None:
        super().abandon()
        self._state, self._refusal = _MOVING, "M"

    @property
    def _units_per_deg(self) -> float:
        return float(self.settings["units_per_revolution"] / 360)

    def _catch_up(self) -> None:
        if self.has_just_stalled():
            self._state, self._errors = ("0B", _HOMING_TIMEOUT) if self._state == _HOMING else ("3D", _FOLLOWING_ERROR)
        elif not self.reports_moving:
            self._state = {_HOMING: "32", _MOVING: "33"}.get(self._state, self._state)

    def _report(self, name: str) -> str | None:
        if name == "TS":
            errors, self._errors = self._errors, 0
            return f"{errors:04X}{self._state}"
        if name == "TE":
            refusal, self._refusal = self._refusal, "@"
            return refusal
        angle_deg = self.world.turntable.angle_deg()
        in_degrees = {"TP": angle_deg, "PA": self._target, "VA": self.speed_deg_s, "SL": -LIMIT_DEG, "SR": LIMIT_DEG}
        if name in in_degrees:
            return f"{in_degrees[name] * self._units_per_deg:.6f}"
        return {"ID": "URS75BCC_SIMULATED", "VE": " SMC_CC - Controller-driver version 3.0"}.get(name)

    def _act(self, name: str, value: float) -> str | None:
        """The letter of the refusal, if any."""
        refusal, degrees = _REFUSAL_BY_STATE[self._state], value / self._units_per_deg
        match name, refusal:
            case "OR", "H":
                self._go(0.0, _HOMING)
            case "PA" | "PR", "K":
                to_deg = degrees + (self.world.turntable.angle_deg() if name == "PR" else 0)
                if abs(to_deg) > LIMIT_DEG:
                    return "G"
                self._go(to_deg, _MOVING)
            case "VA", "K" | "J":
                if not 0 < degrees <= MAX_SPEED_DEG_S:
                    return "C"
                self.speed_deg_s = degrees
            case "MM", "K" | "J":
                self._state = "34" if value else "3C"
            case "ST" | "RS", _:
                self.world.turntable.stop()
                self._state = "0A" if name == "RS" else {_HOMING: "0B"}.get(self._state, self._state)
            case "AC", "K" | "J":
                pass  # the simulated motor has no inertia
            case _:
                return refusal if name in ("OR", "PA", "PR", "VA", "MM", "AC") else "A"
        return None

    def _go(self, to_deg: float, state: str) -> None:
        self._target, self._state = to_deg, state
        self.move(to_deg)
