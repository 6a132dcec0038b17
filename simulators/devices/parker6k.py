"""Parker 6K with a direct-drive servo table on one axis, and scaling off."""

import re

from tomobench.simulators.devices.stages import DECIMAL, LIMIT_DEG, MAX_SPEED_DEG_S, SimulatedStage

_GOOD = "\r\n> "


def _refusal(message: str) -> str:
    return f"\r\n*{message}\r\r\n? "


class SimulatedParker6k(SimulatedStage):
    reply_end = ""
    _echoes = True
    _is_absolute = _drive_on = _is_homed = _is_homing = _lost_position = False
    _distance = _zero_counts = 0

    def answer(self, command: str) -> str:
        if self.has_just_stalled():
            self._drive_on, self._is_homing, self._lost_position = False, False, True
        if self._is_homing and not self.world.turntable.is_moving:
            self._is_homing, self._is_homed = False, True
        echo = f"{command}\r" if self._echoes else ""
        parts = re.fullmatch(rf"!?([1-8]?)([A-Z]+)({DECIMAL})?", command.upper(), re.ASCII)
        if parts is None or parts[1] not in ("", str(self.settings["axis"])):
            return echo + _refusal("INCORRECT DATA")
        axis, name, value = parts.groups()
        if value is None and (report := self._report(name)) is not None:
            return f"{echo}*{axis}{name}{report}\r{_GOOD}"
        problem = self._act(name, float(value or 0))
        return echo + (_refusal(problem) if problem else _GOOD)

    @property
    def _counts_per_deg(self) -> float:
        return float(self.settings["counts_per_revolution"] / 360)

    @property
    def _counts(self) -> int:
        return round(self.world.turntable.angle_deg() * self._counts_per_deg) - self._zero_counts

    def _report(self, name: str) -> str | None:
        match name:
            case "TREV":
                return "92-016740-01-6.5.0 6K SIMULATED"
            case "AXSDEF":
                return "1111_1111"
            case "ERES" | "DRES":
                return str(self.settings["counts_per_revolution"])
            case "TPE" | "TPC":
                return f"{self._counts:+d}"
            case "TAS":
                bits = {1: self.reports_moving, 5: self._is_homed, 13: not self._drive_on, 23: self._lost_position}
                digits = "".join(str(int(bits.get(number, False))) for number in range(1, 33))
                return "_".join(re.findall("....", digits))
        return None

    def _act(self, name: str, value: float) -> str | None:
        match name:
            case "ECHO":
                self._echoes = bool(value)
            case "MA":
                self._is_absolute = bool(value)
            case "DRIVE":
                self._drive_on, self._lost_position = bool(value), False
            case "V" if 0 < 360 * value <= MAX_SPEED_DEG_S:
                self.speed_deg_s = 360 * value
            case "V":
                return "INVALID DATA-FIELD 1"
            case "D":
                self._distance = round(value)
            case "PSET":
                self._zero_counts += self._counts - round(value)
            case "S" | "K":
                self._is_homing = False
                self.world.turntable.stop()
            case "GO" | "HOM":
                return self._go(homing=name == "HOM")
            case "COMEXC" | "SCALE" | "MC" | "A" | "AD":
                pass  # the simulated motor has no inertia, and commands are never held back
            case _:
                return "UNDEFINED LABEL"
        return None

    def _go(self, *, homing: bool) -> str | None:
        counts = self._zero_counts + self._distance + (0 if self._is_absolute else self._counts)
        to_deg = 0.0 if homing else counts / self._counts_per_deg
        if not self._drive_on:
            return "DRIVE SHUTDOWN"
        if abs(to_deg) > LIMIT_DEG:
            return "SOFTWARE LIMIT"
        self._is_homing, self._is_homed = homing, self._is_homed and not homing
        self.move(to_deg)
        return None
