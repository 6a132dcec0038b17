"""Spellman XRV. No timer or watchdog of its own is known, so a guard process owns its link."""

from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field, PositiveFloat

from tomobench.acquisition.drivers.continuous import REPLY_S, ContinuousGenerator, ContinuousSettings
from tomobench.acquisition.drivers.generators import ARC, FULL_SCALE, INTERLOCK_OPEN
from tomobench.acquisition.drivers.spellman import COUNT, dialect_for, model_flags, refusal
from tomobench.acquisition.links import Link
from tomobench.acquisition.links.guard import Guard, Orders
from tomobench.acquisition.technique import GeneratorRating
from tomobench.core.errors import ExposureSpoiled

_ON, _OFF, _STATUS = "98,1,", "98,0,", "22,"
_ANSWER = r"98,(\$|\d{1,3}),"
_MONITOR_SCALE = 1.2
_GUARD_GRACE_S = 0.4
_READY_TIMEOUT_S = 8.0
_FAULTS = (
    *("filament select", "nearly too hot", "over-voltage", "under-voltage", "over-current", "under-current"),
    *("anode too hot", "cathode too hot", "anode inverter", "cathode inverter", "filament feedback"),
    *("anode arc", "cathode arc", "anode cable", "cathode cable", "anode AC line", "cathode AC line"),
    *("anode DC rail", "cathode DC rail", "-15 V supply", "+15 V supply", "watchdog", "board too hot", "over-power"),
    *("kV difference", "mA difference", "inverter not ready"),
)


class XrvSettings(ContinuousSettings):
    max_kv: float = Field(default=160.0, gt=10, le=600)
    max_ma: float = Field(default=30.0, gt=0, le=1000)
    """The unit's own full scales must agree, so defaults are safe."""
    max_power_w: PositiveFloat = 1800.0
    focus: Literal["large", "small"] = "large"

    @cached_property
    def rating(self) -> GeneratorRating:
        return self.host_timed_rating(self.max_power_w, stops_itself=False)


class _Status(NamedTuple):
    beam_on: bool
    interlocks_closed: bool
    fault: bool
    local: bool
    ready: bool


class SpellmanXrv(ContinuousGenerator[XrvSettings]):
    settings_type = XrvSettings

    @cached_property
    def _guard(self) -> Guard:
        on, off, status = (dialect_for(self.settings).encode(one).decode() for one in (_ON, _OFF, _STATUS))
        guard = Guard(Orders(on, off, _ANSWER, status, status_if_off="\x0222,0+,"))
        self.wiring.ports.callback(guard.close)
        return guard

    def make_link(self) -> Link:
        return Link(self.settings, self.wiring, dialect_for(self.settings), self._guard.open)

    def identify(self, marker_reply: str) -> str:
        self._status()
        max_kv, max_ma, polarity = map(int, self.link.query_twice("28,", f"28,{COUNT * 3}"))
        if polarity:
            raise self.error(
                "it is a bipolar unit, for which the meaning of a kV count is not known. Use another driver."
            )
        if (max_kv, max_ma) != (self.settings.max_kv, self.settings.max_ma):
            raise self.error(f"its full scales differ. If it is the right unit, set {max_kv = } and {max_ma = }.")
        self._faults()
        (firmware,) = self.link.query_twice("23,", r"23,([ -~]+),")
        return f"Spellman XRV, {max_kv} kV, {max_ma} mA, firmware {firmware}"

    def make_ready(self) -> None:
        self.beam_off()
        self._check_status()
        self._set("set the focus", 32, int(self.settings.focus == "large"))
        self._set("set the filament supply", 70, 1)

    def set_counts(self, kv_count: int, ma_count: int) -> tuple[int, int]:
        self._set("set the voltage", 10, kv_count)
        self._set("set the current", 11, ma_count)
        return int(self.link.query_twice("14,", f"14,{COUNT}")[0]), int(self.link.query_twice("15,", f"15,{COUNT}")[0])

    def prepare(self) -> None:
        if not self.wait_until(lambda: self._check_status().ready, _READY_TIMEOUT_S):
            raise self.error("it does not become ready. Check its filament supply and its display.")

    def arm(self) -> None:
        self._guard.limit_s = self.technique.ms / 1000 + _GUARD_GRACE_S

    def command_on(self) -> None:
        (code,) = self.link.query(_ON, _ANSWER, once=True, timeout_s=REPLY_S)
        if code != "$":
            raise self.error(f"it refuses to turn the beam on (code {code}). Check its display.", ExposureSpoiled)

    def measured_kv(self) -> float:
        (count,) = self.link.query("60,", f"60,{COUNT}", once=True, timeout_s=REPLY_S)
        return int(count) / FULL_SCALE * _MONITOR_SCALE * self.settings.max_kv

    def check_exposure(self) -> None:
        if self._check_status().fault:
            raise self.error(ARC, ExposureSpoiled)

    def command_off(self) -> None:
        self.link.send_at_once(_OFF)

    def is_beam_on(self) -> bool:
        return self._status().beam_on

    def beam_off(self) -> None:
        super().beam_off()
        self._guard.stand_down()

    def _set(self, what: str, number: int, *arguments: int) -> None:
        if code := refusal(self.link, number, *arguments):
            raise self.error(f"it refuses to {what} (code {code}). Check its display and its power limits.")

    def _check_status(self) -> _Status:
        """An arc is cleared. Any other fault is for a person to look into."""
        status = self._status()
        if not status.interlocks_closed:
            raise self.error(INTERLOCK_OPEN)
        if status.local:
            raise self.error("it is in local mode. Switch it to remote control, and try again.")
        if status.fault:
            if others := [fault for fault in self._faults() if not fault.endswith("arc")]:
                raise self.error(f"it shows a fault: {', '.join(others)}. Put that right, clear it, and resume.")
            self._set("clear an arc", 31)
        return status

    def _status(self) -> _Status:
        flags = model_flags(self, 22, 17, "an XRV")
        return _Status(flags[0], flags[1] and flags[2] and flags[16], flags[4], flags[5], flags[15])

    def _faults(self) -> list[str]:
        flags = model_flags(self, 68, len(_FAULTS), "an XRV")
        return [fault for fault, is_raised in zip(_FAULTS, flags, strict=True) if is_raised]
