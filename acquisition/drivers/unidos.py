"""PTW UNIDOS Tango and Romeo. The instrument applies its own calibration and corrections, and answers in gray."""

from typing import Literal

from pydantic import Field

from tomobench.acquisition.links import Dialect, LinkedDevice, LinkSettings
from tomobench.acquisition.roles import Probe
from tomobench.core.errors import ExposureSpoiled

_RANGE_SETTLE_S = 2.0
_HOLD_SETTLE_S = 1.0
_STATE_TIMEOUT_S = 5.0
_INTEGRATING = ("MEAS", "INT", "AUTO_MEAS")
_OVERLOAD, _BIAS_ERROR, _UNCALIBRATED = 0b11, 0b1100, 1 << 11
_REFUSAL = r"E;?\d\d"
_VALUES = r"MV;(\w+); *([-+]?\d{1,9}\.?\d{0,9});(E[-+]?\d{1,2});[^;]*;([^;]*);(?:[^;]*;){9}0x([0-9A-Fa-f]{1,8})"


class UnidosSettings(LinkSettings):
    timeout_s: float = Field(default=5.0, ge=0.05, le=60)
    range: Literal["very_low", "low", "medium", "high"] | None = None
    """By default, the range chosen at the instrument."""


class Unidos(LinkedDevice[UnidosSettings], Probe[UnidosSettings]):
    settings_type = UnidosSettings
    dialect = Dialect("PTW", r"PTW;UNIDOS (?:Tango|Romeo);[ -~]+", command_end="\r\n", reply_end=rb"\r\n")

    def identify(self, marker_reply: str) -> str:
        (serial,) = self.link.query_twice("SER", r"SER;([ -~]+)")
        (corrections,) = self.link.query_twice("RMR", r"RMR;(\{.*\})")
        return ", ".join([*marker_reply.split(";")[1:], f"serial {serial}", corrections])

    def make_ready(self) -> None:
        self._reset()
        for command in ("UEL;false", "ASE;false", "ASR;false"):
            self._set(command)
        if self.settings.range:
            self._set(f"RGE;{self.settings.range.upper()}")
            self.clock.sleep(_RANGE_SETTLE_S)

    def stop(self) -> None:
        self.link.send_at_once("TOK;0")

    def start(self) -> None:
        self._reset()
        self._change_state("STA", "MEAS")

    def read_ugy(self) -> float:
        self._take_control()
        self._change_state("HLD", "HOLD")
        self.clock.sleep(_HOLD_SETTLE_S)
        state, mantissa, exponent, unit, flag_digits = self.link.query_twice("MV", _VALUES)
        flags = int(flag_digits, 16)
        if state != "HOLD" or unit != "Gy":
            raise self.error(f"it shows {state} in {unit}, not a held dose in Gy. Choose an air kerma chamber on it.")
        if flags & _BIAS_ERROR:
            raise self.error("the chamber's bias has failed. Check the chamber and its cable, and resume.")
        if flags & _UNCALIBRATED:
            raise self.error("it reports that it is not calibrated. Choose a calibrated chamber on it, and resume.")
        if flags & _OVERLOAD:
            raise self.error("its range overflowed. Raise range.", ExposureSpoiled)
        return 1e6 * float(mantissa + exponent)

    def _reset(self) -> None:
        self._take_control()
        if self._state() in _INTEGRATING:
            self._change_state("HLD", "HOLD", "INTHLD", "AUTO_HOLD")
        self._change_state("RES", "RES", "AUTO")

    def _take_control(self) -> None:
        """Write permission may not outlast a connection, so it is checked each time."""
        if not self._has_control():
            self.link.query("TOK", rf"TOK;(?:true|false)|{_REFUSAL}")
            if not self._has_control():
                raise self.error("it gives no write permission. Close the lock symbol on its display, and try again.")

    def _has_control(self) -> bool:
        return self.link.query("TOK;1", "TOK;1;(true|false)") == ("true",)

    def _change_state(self, command: str, *states: str) -> None:
        # A command sent again after a lost reply may be refused, so the state is what counts.
        self.link.query(command, f"{command}|{_REFUSAL}")
        if not self.wait_until(lambda: self._state() in states, _STATE_TIMEOUT_S):
            raise self.error(f"it is in state {self._state()} after {command}. Check its display, and resume.")

    def _state(self) -> str:
        return self.link.query("S", r"S;([A-Z_]+)")[0]

    def _set(self, command: str) -> None:
        (answer,) = self.link.query(command, f"({command}|{_REFUSAL})")
        if answer != command:
            raise self.error(f"it refuses {command} with {answer}. Check its display and its chamber, and try again.")
