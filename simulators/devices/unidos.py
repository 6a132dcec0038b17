"""PTW UNIDOS Tango with a chamber calibrated in air kerma."""

import json
import math
import re

from tomobench.simulators.devices.probes import SimulatedProbe

_GY_PER_C = 8e5
_PREFIXES = {-12: "p", -9: "n", -6: "µ", -3: "m", 0: ""}
_CHOICES = {
    "RGE": "VERY_LOW|LOW|MEDIUM|HIGH",
    "HV": "-?(?:400|[0-3]?[0-9]{1,2})",
    "IT": "[1-9][0-9]{0,5}",
    **dict.fromkeys(("UEL", "ASE", "ASR"), "true|false"),
}
_NEXT_STATE = {("RES", "STA"): "MEAS", ("MEAS", "HLD"): "HOLD", ("HOLD", "RES"): "RES", ("RES", "RES"): "RES"}
_UNKNOWN, _WRONG_CONTEXT, _BAD_VALUE, _NO_PERMISSION = "E;01", "E;02", "E;08", "E;20"


def _in_fields(value: float) -> str:
    """Mantissa, exponent, and the display's prefix, which the exponent already includes."""
    power = min(max(3 * math.floor(math.log10(value) / 3), -12), 0) if value > 0 else -12
    return f"{value / 10.0**power: .6g};E{power:+03d};{_PREFIXES[power]}"


class SimulatedUnidos(SimulatedProbe):
    is_ethernet = True
    _state, _may_write = "RES", False
    _held_gy = _held_s = 0.0
    _values = {"RGE": "MEDIUM", "HV": "300", "IT": "60", "UEL": "false", "ASE": "false", "ASR": "false"}  # noqa: RUF012

    def answer(self, command: str) -> str:
        match command.split(";"):
            case ["PTW"]:
                return "PTW;UNIDOS Tango;TM10052;1.2.4;SIMULATED"
            case ["SER"]:
                return "SER;123456"
            case ["S"]:
                return f"S;{self._state}"
            case ["MV"]:
                return self._measured_values()
            case ["RMR"]:
                return "RMR;" + json.dumps({"correction": {"kTotal": 1.0}, "hv": int(self._values["HV"])})
            case ["TOK"]:
                self._may_write = True
                return "TOK;true"
            case ["TOK", "0"]:
                self._may_write = False
                return "TOK;0;true"
            case ["TOK", "1"]:
                return f"TOK;1;{str(self._may_write).lower()}"
            case [name] if name in _CHOICES:
                return f"{name};{self._values[name]}"
            case [name, value] if name in _CHOICES:
                return self._set(name, value) if self._may_write else _NO_PERMISSION
            case ["RES" | "STA" | "HLD"]:
                return self._change_state(command) if self._may_write else _NO_PERMISSION
        return _UNKNOWN

    def abandon(self) -> None:
        self._state, self.overflowed = "MEAS", True
        self._values = self._values | {"UEL": "true"}

    def _set(self, name: str, value: str) -> str:
        if not re.fullmatch(_CHOICES[name], value):
            return _BAD_VALUE
        self._values = self._values | {name: value}
        return f"{name};{value}"

    def _change_state(self, command: str) -> str:
        if (self._state, command) not in _NEXT_STATE:
            return _WRONG_CONTEXT
        if command != "HLD":
            self.begin_integration()
        self._held_gy, self._held_s = self.collected_gy(), self.integration_s
        self._state = _NEXT_STATE[self._state, command]
        return command

    def _measured_values(self) -> str:
        is_live = self._state == "MEAS"
        dose_gy, seconds = (self.collected_gy(), self.integration_s) if is_live else (self._held_gy, self._held_s)
        if self._values["UEL"] == "true":
            measured = f"{_in_fields(dose_gy / _GY_PER_C)};C;{_in_fields(0)};A;"
        else:
            measured = f"{_in_fields(dose_gy)};Gy;{_in_fields(0)};Gy;min"
        flags = 0b11 if self.overflowed else 0
        return f"MV;{self._state};{measured};{1000 * seconds:.1f};ms;{self._values['HV']}.0;V;{flags:#x}"
