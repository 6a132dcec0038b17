"""Keithley 6514 electrometer, collecting the charge of a vented ion chamber."""

from typing import Literal

from pydantic import Field, PositiveFloat

from tomobench.acquisition.links import NUMBER, Dialect, LinkedDevice, LinkSettings
from tomobench.acquisition.roles import Probe
from tomobench.core.errors import ExposureSpoiled

_ZERO_C_K = 273.15
_REFERENCE_KPA = 101.325
_SETTLE_S = 0.2
_OVERFLOW_C = 9e37
_OVERFLOW_BIT = 1
_COULOMBS = 0b11 << 7
_ZERO_CHECK_BIT = 1 << 9


class KeithleySettings(LinkSettings):
    timeout_s: float = Field(default=2.0, ge=0.05, le=60)
    chamber_gy_per_c: PositiveFloat
    """The certificate's air kerma factor, times its correction for this beam's quality."""
    reference_temperature_c: float = Field(ge=15, le=25)
    """The certificate's, usually 20 or 22."""
    temperature_c: float = Field(ge=5, le=45)
    pressure_kpa: float = Field(ge=55, le=110)
    leakage_fa: float = 0.0
    """The current that the electrometer shows with no beam, with its sign."""
    range_nc: Literal[20, 200, 2000, 20000] = 20

    @property
    def ugy_per_c(self) -> float:
        warmth = (_ZERO_C_K + self.temperature_c) / (_ZERO_C_K + self.reference_temperature_c)
        return 1e6 * self.chamber_gy_per_c * warmth * _REFERENCE_KPA / self.pressure_kpa


class Keithley6514(LinkedDevice[KeithleySettings], Probe[KeithleySettings]):
    settings_type = KeithleySettings
    dialect = Dialect("*IDN?", r"KEITHLEY INSTRUMENTS[ -~]*,MODEL 6514,[ -~]+")
    _start_c = _start_s = 0.0

    def make_ready(self) -> None:
        for command in (
            "*RST",
            "*CLS",
            "SYST:ZCH ON",
            "FUNC 'CHAR'",
            "CHAR:RANG:AUTO OFF",
            f"CHAR:RANG {self.settings.range_nc}e-9",
            "CHAR:ADIS:STAT OFF",
            "FORM:ELEM READ,TIME,STAT",
        ):
            self.link.send(command)
        code, text = self.link.query("SYST:ERR?", r'([-+]?\d{1,5}), *"([ -~]*)"')
        if int(code) != 0 and text.lower() != "no error":
            raise self.error(f"it refuses its set-up: {text} ({code}). Switch it off and on, and try again.")

    def stop(self) -> None:
        self.link.send_at_once("SYST:ZCH ON")

    def start(self) -> None:
        # Zero check empties the integrator. Releasing it leaves a little charge, which is read and subtracted.
        self.link.send("SYST:ZCH ON")
        self.link.send("SYST:ZCH OFF")
        self.clock.sleep(_SETTLE_S)
        self._start_c, self._start_s = self._charge_c(), self.clock.now()

    def read_ugy(self) -> float:
        charge_c = self._charge_c() - self._start_c
        leaked_c = 1e-15 * self.settings.leakage_fa * (self.clock.now() - self._start_s)
        return abs(charge_c - leaked_c) * self.settings.ugy_per_c  # the sign is that of the chamber's bias

    def _charge_c(self) -> float:
        reading, word = self.link.query_twice("READ?", f"({NUMBER}),{NUMBER},({NUMBER})", again="FETC?")
        charge_c, status = float(reading), int(float(word))
        if status & (_COULOMBS | _ZERO_CHECK_BIT) != _COULOMBS:
            raise self.error("it is not measuring charge. Leave its front panel alone during a run, and resume.")
        if abs(charge_c) > _OVERFLOW_C or status & _OVERFLOW_BIT:
            raise self.error(f"the {self.settings.range_nc} nC range overflowed. Raise range_nc.", ExposureSpoiled)
        return charge_c
