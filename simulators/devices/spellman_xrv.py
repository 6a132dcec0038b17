"""Spellman XRV. It has no timer: a beam that is on stays on."""

from collections.abc import Sequence
from functools import cached_property

from tomobench.simulators.devices.generators import FULL_SCALE, GENERATOR_FAULTS, ContinuousGenerator
from tomobench.simulators.devices.spellman import DONE, SpellmanDevice, flags
from tomobench.simulators.devices.wire import LINK_FAULTS

_OUT_OF_RANGE, _NOT_READY = (1,), (2,)  # the real codes are not known
_KV, _MA, _FOCUS, _FILAMENT = 10, 11, 32, 70
_READ_BACK = {14: _KV, 15: _MA, 16: 12, 17: 13}


class SimulatedXrv(ContinuousGenerator, SpellmanDevice):
    faults = (*LINK_FAULTS, *GENERATOR_FAULTS)
    is_local = False
    other_fault: int | None = None
    """A number in the manual's list of faults. It stays until this is set to None."""

    @cached_property
    def _set_points(self) -> dict[int, int]:
        return dict.fromkeys((*_READ_BACK.values(), _FOCUS, _FILAMENT), 0)

    def carry_out(self, number: int, arguments: list[int]) -> Sequence[int | str] | None:
        match number, arguments:
            case 98, [0]:
                self.switch_off()
            case 98, [1]:
                if not self._is_ready:
                    return _NOT_READY
                self.switch_on(self._set_points[_KV], self._set_points[_MA])
            case 31, []:
                self.clear_arc()
            case _, [count] if number in self._set_points:
                if count > FULL_SCALE:
                    return _OUT_OF_RANGE
                self._set_points[number] = int(self.rounded(count, 8)) if number == _MA else count
            case _:
                return None if arguments else self._readings().get(number)
        return DONE

    @property
    def _has_fault(self) -> bool:
        return self.has_arced or self.other_fault is not None

    @property
    def _is_ready(self) -> bool:
        return self.interlock_closed and not (self._has_fault or self.is_local)

    def _readings(self) -> dict[int, Sequence[int | str]]:
        kv, ma = (round(self._set_points[number] * self.share_reached / 1.2) for number in (_KV, _MA))
        is_large = bool(self._set_points[_FOCUS])
        status = {1: self.world.tube.is_on, 2: self.interlock_closed, 3: True, 5: self._has_fault, 6: self.is_local}
        status |= {7: bool(self._set_points[_FILAMENT]), 8: is_large, 10: is_large, 11: not is_large}
        return {
            **{query: (self._set_points[setter],) for query, setter in _READ_BACK.items()},
            19: (kv, ma, 0, 0, 0, 0, 0, 0),
            22: flags(17, status | {16: self._is_ready, 17: True}),
            23: ("SWM9999-999", 56234),
            28: (self.settings["max_kv"], self.settings["max_ma"], 0),
            60: (kv,),
            68: flags(27, {13: self.has_arced, self.other_fault or 0: True}),
        }
