"""What simulated generators share: the interlock, arcs, rounding, and the two ways of being fired."""

import math
from abc import ABC, abstractmethod
from typing import Any

from tomobench.simulators.devices.wire import CabledDevice

FULL_SCALE = 4095
GENERATOR_FAULTS = ("arc", "open interlock", "rounds the technique", "left on")


class SimulatedGenerator(CabledDevice):
    """Each exposure is a chance for an arc or for the interlock to open, part of the way through."""

    _arc_s = _interlock_opens_s = math.inf
    _rounds = False

    @property
    def has_arced(self) -> bool:
        return self.clock.now() >= self._arc_s

    @property
    def interlock_closed(self) -> bool:
        return self.clock.now() < self._interlock_opens_s

    def open_interlock(self) -> None:
        self._interlock_opens_s = self.clock.now()
        self.world.tube.switch_off()

    def close_interlock(self) -> None:
        self._interlock_opens_s = math.inf

    def clear_arc(self) -> None:
        self._arc_s = math.inf

    def rounded(self, value: float, step: float) -> float:
        """Each setting is a chance to start rounding down, which then goes on."""
        self._rounds = self.strikes("rounds the technique") or self._rounds
        return max(value // step, 1) * step if self._rounds else value

    def mishap_after(self, seconds: float) -> bool:
        """Take this exposure's chances: is it cut off after `seconds`?"""
        arcs, opens = self.strikes("arc"), self.strikes("open interlock")
        if arcs:
            self._arc_s = self.clock.now() + seconds
        if opens:
            self._interlock_opens_s = self.clock.now() + seconds
        return arcs or opens


class ContinuousGenerator(SimulatedGenerator):
    """On and off each take effect after a delay that varies, and the output ramps up."""

    _RAMP_S = 0.15
    _ON_DELAY_S, _OFF_DELAY_S, _JITTER_S = 0.03, 0.01, 0.002
    _MISHAP_S = 0.2
    _until_s = math.inf

    @property
    def share_reached(self) -> float:
        """Of the set points, as the monitors show it."""
        tube = self.world.tube
        return min(max(self.clock.now() - tube.pulses[-1].start_s, 0) / self._RAMP_S, 1) if tube.is_on else 0

    def switch_on(self, kv_count: int, ma_count: int) -> None:
        if self.interlock_closed and not (self.has_arced or self.world.tube.is_on):
            kv, ma = self.settings["max_kv"] * kv_count / FULL_SCALE, self.settings["max_ma"] * ma_count / FULL_SCALE
            self._until_s = self.clock.now() + self._MISHAP_S if self.mishap_after(self._MISHAP_S) else math.inf
            self.world.tube.switch_on(kv, ma, delay_s=self._jittered(self._ON_DELAY_S), ramp_s=self._RAMP_S)
            self.hold_for(math.inf)

    def hold_for(self, seconds: float) -> None:
        """Keep the beam on for this long from now, unless it is going off sooner."""
        self.world.tube.end_after(min(seconds, self._until_s - self.clock.now()))

    def switch_off(self) -> None:
        if self.world.tube.is_on:
            self.world.tube.switch_off(delay_s=self._jittered(self._OFF_DELAY_S))
            self._until_s = self.world.tube.pulses[-1].end_s

    def abandon(self) -> None:
        self.switch_on(round(FULL_SCALE * min(40 / self.settings["max_kv"], 1)), FULL_SCALE // 10)

    def _jittered(self, delay_s: float) -> float:
        """In tenths of a millisecond, so that no pulse's length depends on the rounding of the time of day."""
        return round(max(self.world.draws.generator("latency").normal(delay_s, self._JITTER_S), 0.0), 4)


class PulsedGenerator(SimulatedGenerator, ABC):
    """Fires one timed pulse when Expose rises while it is ready. Dropping either line ends the pulse."""

    rotor_s = 2.0
    _DELAY_S = 0.01
    _PREP_LIMIT_S = 30.0
    _prep_since_s: float | None = None
    _expose = False

    @abstractmethod
    def technique(self) -> tuple[float, ...] | None:
        """kV, mA and ms, or None if it cannot expose."""

    def enter_prep(self) -> None:
        """Called as Prep rises."""

    def leave_prep(self) -> None:
        self.clear_arc()

    @property
    def in_prep(self) -> bool:
        return self._prep_since_s is not None and self.clock.now() - self._prep_since_s < self._PREP_LIMIT_S

    @property
    def is_ready(self) -> bool:
        is_up = self._prep_since_s is not None and self.clock.now() - self._prep_since_s >= self.rotor_s - 1e-4
        return is_up and self.in_prep and self.interlock_closed and not self.has_arced and self.technique() is not None

    def set_lines(self, prep: bool, expose: bool) -> None:
        if not (prep and expose):
            self.world.tube.switch_off()
        if prep and self._prep_since_s is None:
            self._prep_since_s = self.clock.now()
            self.enter_prep()
        elif not prep and self._prep_since_s is not None:
            self._prep_since_s = None
            self.leave_prep()
        if expose and not self._expose and self.is_ready and (technique := self.technique()):
            self.fire(*technique)
        self._expose = expose

    def fire(self, kv: float, ma: float, ms: float) -> None:
        duration_s = ms / 2000 if self.mishap_after(self._DELAY_S + ms / 2000) else ms / 1000
        self.world.tube.switch_on(kv, ma, delay_s=self._DELAY_S, duration_s=duration_s)

    def abandon(self) -> None:
        self._prep_since_s, self._expose = self.clock.now() - self.rotor_s, True
        self.fire(40, 20, 4000)

    def stand_in(self, kind: str) -> Any:
        return _SimulatedLines(self) if kind == "lines" else super().stand_in(kind)


class _SimulatedLines:
    def __init__(self, generator: PulsedGenerator) -> None:
        self._generator = generator
        self._check_cable = generator.connection()

    def set(self, prep: bool, expose: bool) -> None:
        self._check_cable()
        self._generator.set_lines(prep, expose)
        self._generator.risk_the_cable()

    def sense(self) -> tuple[bool, bool]:
        self._check_cable()
        return self._generator.is_ready, self._generator.world.tube.is_on

    def close(self) -> None:
        self._generator.set_lines(False, False)
