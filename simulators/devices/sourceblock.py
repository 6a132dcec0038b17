"""Source-Ray SourceBlock behind its DI-RS232 interface, with the watchdog."""

import math
import re

from tomobench.simulators.devices.generators import FULL_SCALE, GENERATOR_FAULTS, ContinuousGenerator
from tomobench.simulators.devices.wire import LINK_FAULTS, WireDevice

_SETTER = re.compile(r"(VA|VB|MW)(\d{1,4})")
_CLEAR_S = 0.1


class SimulatedSourceBlock(ContinuousGenerator, WireDevice):
    faults = (*LINK_FAULTS, *GENERATOR_FAULTS)
    reply_end = "\r"

    _is_configured = _is_watching = False
    _kv_count = _ma_count = 0
    _watchdog_s = 1
    _fed_s = _clearing_since_s = math.inf

    def answer(self, command: str) -> str | None:
        if self._is_watching and self.clock.now() - self._fed_s >= self._watchdog_s:
            self._power_up()
        reply = self._readings().get(command)
        if reply is not None or self._carry_out(command):
            self._fed_s = self.clock.now()
            self.hold_for(self._watchdog_s if self._is_watching else math.inf)
        return reply

    def abandon(self) -> None:
        self._is_configured = True
        super().abandon()

    def _power_up(self) -> None:
        self._is_configured = self._is_watching = False
        self._kv_count, self._ma_count, self._watchdog_s = 0, 0, 1

    def _carry_out(self, command: str) -> bool:
        """False if it is no command."""
        match command:
            case "CPA11111100":
                self._is_configured = True
            case "SETPA0":
                if self._is_configured:
                    self.switch_on(self._kv_count, self._ma_count)
            case "RESPA0":
                self.switch_off()
            case "SETPA1":
                self._clearing_since_s = self.clock.now()
            case "RESPA1":
                if self.clock.now() - self._clearing_since_s >= _CLEAR_S:
                    self.clear_arc()
                self._clearing_since_s = math.inf
            case "WE" | "WD":
                self._is_watching = command == "WE"
            case _:
                parts = _SETTER.fullmatch(command)
                return parts is not None and self._set(parts[1], int(parts[2]))
        return True

    def _set(self, name: str, value: int) -> bool:
        if name == "VA" and value <= FULL_SCALE:
            self._kv_count = value
        elif name == "VB" and value <= FULL_SCALE:
            self._ma_count = int(self.rounded(value, 8))
        elif name == "MW" and 1 <= value <= 255:
            self._watchdog_s = value
        else:
            return False
        return True

    def _readings(self) -> dict[str, str]:
        arc, is_closed = self.has_arced, self.interlock_closed
        bits = (is_closed and not arc, self.world.tube.is_on, arc, arc, False, False)
        counts = (self._kv_count * self.share_reached, self._ma_count * self.share_reached, 3019, 3276 * is_closed)
        return {
            **{f"RPA{number}": "0" if is_true else "1" for number, is_true in enumerate(bits, start=2)},
            **{f"RD{number}": f"{round(count):04d}" for number, count in enumerate(counts)},
            "WR": str(int(self._is_watching)),
            "PW": f"{self._watchdog_s:03d}",
        }
