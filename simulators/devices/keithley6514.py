"""Keithley 6514 with the ion chamber that the bench file describes."""

import re
from collections import deque
from functools import cached_property, lru_cache

from tomobench.simulators.devices.probes import SimulatedProbe

_RANGES_C = (20e-9, 200e-9, 2e-6, 20e-6)
_RELEASE_JUMP_C = 3e-13
_FUNCTIONS = ("VOLT:DC", "CURR:DC", "RES", "CHAR")
_NO_EFFECT = ("CHAR:RANG:AUTO", "CHAR:ADIS:STAT", "CHAR:ADIS:LEV", "FORM:ELEM", "SYST:REM", "SYST:LOC")


@lru_cache(maxsize=64)
def _short_form(header: str) -> str:
    """SCPI's rule: four letters, or three if the fourth is a vowel; optional nodes are left out."""
    words = header.upper().lstrip(":").removesuffix("?").split(":")
    short = [word if len(word) <= 4 else word[: 3 if word[3] in "AEIOU" else 4] for word in words]
    return ":".join(word for word in short if word not in ("SENS", "UPP")) + "?" * header.endswith("?")


class SimulatedKeithley6514(SimulatedProbe):
    _function, _zero_check, _range_c = "VOLT:DC", True, _RANGES_C[1]
    _reading: str | None = None

    @cached_property
    def _errors(self) -> deque[str]:
        return deque(maxlen=10)

    def answer(self, command: str) -> str | None:
        header, _, value = command.partition(" ")
        name = _short_form(header)
        if name.endswith("?"):
            return self._report(name)
        self._set(name, value.strip().strip("'\"").upper())
        return None

    def abandon(self) -> None:
        self._function, self._zero_check, self.overflowed = "CHAR", False, True
        self._errors.append('-113,"Undefined header"')

    def _report(self, name: str) -> str | None:
        match name:
            case "*IDN?":
                return "KEITHLEY INSTRUMENTS INC.,MODEL 6514,SIMULATED,A13   Aug 30 2011 15:09:19/B01  /H"
            case "READ?":
                self._reading = self._measure()
                return self._reading
            case "FETC?" | "DATA?" if self._reading:
                return self._reading
            case "FETC?" | "DATA?":
                self._errors.append('-230,"Data corrupt or stale"')
            case "SYST:ERR?":
                return self._errors.popleft() if self._errors else '0,"No error"'
            case "SYST:ZCH?":
                return str(int(self._zero_check))
            case "FUNC?":
                return f'"{self._function}"'
            case "CHAR:RANG?":
                return f"{1.05 * self._range_c:.2E}"
            case _:
                self._errors.append('-113,"Undefined header"')
        return None

    def _set(self, name: str, value: str) -> None:
        match name:
            case "*RST":
                self._function, self._zero_check, self._range_c, self._reading = "VOLT:DC", True, _RANGES_C[1], None
            case "*CLS":
                self._errors.clear()
            case "SYST:ZCH" if value in ("ON", "1", "OFF", "0"):
                if self._zero_check:
                    self.begin_integration()
                self._zero_check = value in ("ON", "1")
            case "FUNC" if named := [one for one in _FUNCTIONS if _short_form(value) in (one, one[:4])]:
                self._function = named[0]
            case "CHAR:RANG" if re.fullmatch(r"[0-9]+\.?[0-9]*(E[-+]?[0-9]+)?", value) and float(value) <= 21e-6:
                self._range_c = next(limit for limit in _RANGES_C if float(value) <= 1.05 * limit + 1e-18)
            case "SYST:ZCH" | "FUNC" | "CHAR:RANG":
                self._errors.append('-222,"Parameter data out of range"')
            case _ if name not in _NO_EFFECT:
                self._errors.append('-113,"Undefined header"')

    def _measure(self) -> str:
        status = _FUNCTIONS.index(self._function) << 7 | self._zero_check << 9
        value = self._charge_c() if self._function == "CHAR" and not self._zero_check else 0.0
        if self.overflowed or abs(value) > 1.05 * self._range_c:
            value, status = 9.9e37, status | 1
        return f"{value:+.6E},{self.clock.now() % 100_000:+.6E},{status:+.6E}"

    def _charge_c(self) -> float:
        chamber = self.settings
        air_density = (chamber["pressure_kpa"] / 101.325) * (
            (273.15 + chamber["reference_temperature_c"]) / (273.15 + chamber["temperature_c"])
        )
        ionisation_c = self.collected_gy() / chamber["chamber_gy_per_c"] * air_density
        return float(_RELEASE_JUMP_C + 1e-15 * chamber["leakage_fa"] * self.integration_s + ionisation_c)
