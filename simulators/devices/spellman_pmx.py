"""Spellman PMX, with its duty rules and its 5 kW limit. Its faults clear when Prep is released."""

from collections.abc import Sequence

from tomobench.simulators.devices.generators import FULL_SCALE, GENERATOR_FAULTS, PulsedGenerator
from tomobench.simulators.devices.spellman import DONE, SpellmanDevice, flags
from tomobench.simulators.devices.wire import LINK_FAULTS

_OUT_OF_RANGE, _BEAM_IS_ON, _BAD_COMBINATION, _WRONG_MODE = (3,), (9,), (10,), (11,)


class SimulatedPmx(PulsedGenerator, SpellmanDevice):
    faults = (*LINK_FAULTS, *GENERATOR_FAULTS)

    _mode = 1
    _ms, _kv_count, _ma_count, _focus = 100, 2293, 1024, 1
    _measured_kv = 0.0
    _over_duty = False

    def carry_out(self, number: int, arguments: list[int]) -> Sequence[int | str] | None:
        match number, arguments:
            case 22, []:
                return self._status()
            case 51, []:
                return self._ms, self._kv_count, self._ma_count, self._focus
            case 15, []:
                return (self._ma_count,)
            case 53, []:
                return (self._focus,)
            case 60, []:
                return (round(self._measured_kv / 53.476 * FULL_SCALE),)
            case 55, [0 | 1 | 2 as mode]:
                self._mode = mode
                return DONE
            case 50, [ms, kv_count, ma_count, focus]:
                return self._set(ms, kv_count, ma_count, focus) if self._mode == 0 else _WRONG_MODE
            case 11, [ma_count]:
                return self._set(self._ms, self._kv_count, ma_count, self._focus)
        return None

    def technique(self) -> tuple[float, ...] | None:
        return None if self._over_duty or self._is_over_power else (self._kv, self._ma, self._ms)

    def enter_prep(self) -> None:
        now_s, self._measured_kv = self.clock.now(), 0.0
        recent = list(self.world.tube.pulses_between(now_s - 120, now_s))
        too_soon = bool(recent) and now_s - recent[0].end_s < 20 - 1e-4
        self._over_duty = too_soon or sum(pulse.duration_s for pulse in recent) > 5 + 1e-4

    def leave_prep(self) -> None:
        super().leave_prep()
        self._over_duty = False

    def fire(self, kv: float, ma: float, ms: float) -> None:
        super().fire(kv, ma, ms)
        self._measured_kv = kv

    @property
    def _kv(self) -> float:
        return 50 * self._kv_count / FULL_SCALE

    @property
    def _ma(self) -> float:
        return 200 * self._ma_count / FULL_SCALE

    @property
    def _is_over_power(self) -> bool:
        return self._kv * self._ma > 5000 + 1e-6

    def _set(self, ms: int, kv_count: int, ma_count: int, focus: int) -> Sequence[int | str]:
        if self.world.tube.is_on:
            return _BEAM_IS_ON
        if not (5 <= ms <= 12000 and max(kv_count, ma_count) <= FULL_SCALE and focus <= 1):
            return _OUT_OF_RANGE
        self._ms, self._kv_count, self._ma_count, self._focus = ms, kv_count, int(self.rounded(ma_count, 50)), focus
        return _BAD_COMBINATION if self._is_over_power else DONE

    def _status(self) -> list[bool]:
        raised = {
            1: self.world.tube.is_on,
            2: self.interlock_closed,
            3: self.has_arced or self._over_duty,
            4: self.in_prep,
            13: self.is_ready,
            14: self._is_over_power,
        }
        return flags(26, raised)
