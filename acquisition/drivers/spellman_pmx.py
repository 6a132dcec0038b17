"""Spellman PMX: the technique is set over the link, the pulse is fired through control lines and timed by the unit."""

from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field

from tomobench.acquisition.drivers.generators import (
    ARC,
    FULL_SCALE,
    INTERLOCK_OPEN,
    LinkedGenerator,
    LinkedGeneratorSettings,
    exposing,
    spoiled_if_link_drops,
)
from tomobench.acquisition.drivers.spellman import COUNT, dialect_for, model_flags, refusal
from tomobench.acquisition.links import ControlLines, LinesSettings, Link
from tomobench.acquisition.links.lines import START_S
from tomobench.acquisition.technique import GeneratorRating, Technique, evenly
from tomobench.core.errors import ExposureSpoiled

_KV_PER_COUNT = 50 / FULL_SCALE
_MA_PER_COUNT = 200 / FULL_SCALE
_MONITOR_KV_PER_COUNT = 53.476 / FULL_SCALE
_KV_TOLERANCE = 0.1
_ROTOR_S = 2.0
_READY_TIMEOUT_S = 8.0
_GAP_S = 20.0
_FAULT = "it shows a fault. Read and clear it at the generator, let it cool if need be, and resume."


class PmxSettings(LinesSettings, LinkedGeneratorSettings):
    focus: Literal["large", "small"] = "large"
    min_ma: float = Field(default=10.0, gt=0, le=200)
    """The least current in the tube's table."""

    @cached_property
    def rating(self) -> GeneratorRating:
        return GeneratorRating(
            kv=evenly(20, 50, _KV_PER_COUNT),
            ma=evenly(self.min_ma, 200, _MA_PER_COUNT),
            ms=evenly(5, 5000, 1),
            max_power_w=5000,
            stops_itself=True,
            prepare_s=_ROTOR_S,
            min_gap_s=_GAP_S,
            max_on_s=5,
            duty_period_s=120,
        )


class _Status(NamedTuple):
    beam_on: bool
    interlock_closed: bool
    fault: bool
    ready: bool
    setup_invalid: bool


class SpellmanPmx(LinkedGenerator[PmxSettings]):
    settings_type = PmxSettings
    _technique: Technique

    @cached_property
    def _lines(self) -> ControlLines:
        return ControlLines(self.settings, self.wiring)

    def make_link(self) -> Link:
        return Link(self.settings, self.wiring, dialect_for(self.settings))

    def identify(self, marker_reply: str) -> str:
        self._status()
        self._lines.sense()
        return "Spellman PMX"

    def make_ready(self) -> None:
        self.beam_off()
        if code := refusal(self.link, 55, 0):
            raise self.error(f"it refuses the kV, mA and ms mode (code {code}). Switch it off and on, and try again.")

    def set_technique(self, technique: Technique) -> Technique:
        counts = (round(technique.ms), round(technique.kv / _KV_PER_COUNT), round(technique.ma / _MA_PER_COUNT))
        focus = int(self.settings.focus == "large")
        if code := refusal(self.link, 50, *counts, focus):
            raise self.error(f"it refuses {technique} (code {code}). Narrow the bench's limits to the tube's table.")
        ms, kv_count, ma_count = map(int, self.link.query_twice("51,", f"51,{COUNT * 3}0*{focus},"))
        self.check_set_points(kv_count, ma_count)
        self._technique = Technique(kv_count * _KV_PER_COUNT, ma_count * _MA_PER_COUNT, ms)
        return self._technique

    def prepare(self) -> None:
        if self._checked_status().fault:
            raise self.error(_FAULT)
        if self._run_up():
            return
        # Another process may have exposed a moment ago, and the unit then refuses Prep.
        self.clock.sleep(_GAP_S)
        if not self._run_up():
            raise self.error(_FAULT)

    def fire(self) -> None:
        with exposing(self):
            self._lines.expose()
            self.clock.sleep(self._technique.ms / 1000 + START_S)
            ended = self._status()
        if ended.fault or not ended.interlock_closed:
            if self._checked_status().fault:
                raise self.error(_FAULT)
            raise self.error(ARC, ExposureSpoiled)
        if ended.beam_on:
            raise self.error("the pulse had not ended on time. Check the relay on the Expose line.", ExposureSpoiled)
        kv = int(self.link.query_twice("60,", f"60,{COUNT}")[0]) * _MONITOR_KV_PER_COUNT
        if abs(kv / self._technique.kv - 1) > _KV_TOLERANCE:
            raise self.error(f"it measured {kv:.1f} kV for {self._technique}. Check the Expose line.", ExposureSpoiled)

    def command_off(self) -> None:
        self._lines.release()

    def is_beam_on(self) -> bool:
        return self._status().beam_on

    def _run_up(self) -> bool:
        """Raise Prep and wait until the unit is ready. If it faults instead, release Prep."""
        with spoiled_if_link_drops(self):
            self._lines.prep()
        self.clock.sleep(_ROTOR_S)
        status = self._checked_status()

        def has_answered() -> bool:
            nonlocal status
            status = self._checked_status()
            return status.ready or status.fault

        if not (status.ready or self.wait_until(has_answered, _READY_TIMEOUT_S)):
            raise self.error("it does not become ready. Check the Prep line and the rotor.")
        if status.fault:
            self._lines.release()
        return not status.fault

    def _checked_status(self) -> _Status:
        status = self._status()
        if not status.interlock_closed:
            raise self.error(INTERLOCK_OPEN)
        if status.setup_invalid:
            raise self.error(f"the tube cannot take {self._technique}. Narrow the bench's limits to the tube's table.")
        return status

    def _status(self) -> _Status:
        flags = model_flags(self, 22, 26, "a PMX")
        return _Status(*flags[:3], *flags[12:14])
