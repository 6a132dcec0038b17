"""What the bench may be asked to do, and how long the tube must rest before it does."""

import math
from collections import deque

from pydantic import Field, PositiveFloat

from tomobench.acquisition.technique import GeneratorRating, Technique
from tomobench.core.errors import LimitError
from tomobench.core.settings import Settings

_MARGIN_S = 0.25  # our clock and the generator's do not start an interval at quite the same moment
_KV_ROUNDING = 1.001


class Limits(Settings):
    """A bench's `[limits]`. The tube's own have no default: they come from its data sheet."""

    max_kv: PositiveFloat
    max_power_w: PositiveFloat
    max_heat_j: PositiveFloat
    cooling_w: PositiveFloat
    """The cooling rate at `max_heat_j`. It falls in proportion as the tube cools."""
    max_duty: float = Field(default=1.0, gt=0, le=1)
    duty_period_s: PositiveFloat = 60.0
    min_angle_deg: float = -360.0
    max_angle_deg: float = 360.0
    """As the stage reads them."""
    max_total_air_kerma_ugy: PositiveFloat | None = None
    """At the entrance, for one session, lost frames included."""
    backup_timer_s: PositiveFloat | None = None
    """Declares a hardware timer that cuts the beam after this long, whatever the computer does."""

    def check_technique(self, technique: Technique) -> None:
        _at_most(technique.kv / _KV_ROUNDING, self.max_kv, "max_kv", str(technique))
        _at_most(technique.kv * technique.ma, self.max_power_w, "max_power_w", str(technique))
        _at_most(technique.ms / 1000, self.backup_timer_s, "backup_timer_s", str(technique))
        _at_most(technique.energy_j, self.max_heat_j, "max_heat_j", str(technique))

    def check_angle(self, stage_deg: float) -> None:
        if not self.min_angle_deg <= stage_deg <= self.max_angle_deg:
            raise LimitError(
                f"a stage angle of {stage_deg:g} degrees is outside the bench's limits.min_angle_deg and "
                f"max_angle_deg ({self.min_angle_deg:g} to {self.max_angle_deg:g}). Change the angles or the limits."
            )

    def check_total(self, air_kerma_ugy: float) -> None:
        what = f"a total of {air_kerma_ugy:,.0f} uGy"
        _at_most(air_kerma_ugy, self.max_total_air_kerma_ugy, "max_total_air_kerma_ugy", what)

    def longest_exposure_s(self, rating: GeneratorRating) -> float:
        return min(rating.max_on_s, self.max_duty * self.duty_period_s, self.backup_timer_s or math.inf)


class TubeLoad:
    """Heat and duty. Planning and running use the same one, so a plan's waits are the run's."""

    def __init__(self, limits: Limits, rating: GeneratorRating, now_s: float) -> None:
        self._limits, self._gap_s = limits, rating.min_gap_s
        rules = (rating.max_on_s, rating.duty_period_s), (limits.max_duty * limits.duty_period_s, limits.duty_period_s)
        self._duty_rules = [(max_on_s, period_s) for max_on_s, period_s in rules if max_on_s < period_s]
        self._recent: deque[tuple[float, float]] = deque()
        self._heat_j, self._heated_s = 0.0, -math.inf
        self._rested_since_s = now_s  # another program may have fired just now

    def heat_j(self, now_s: float) -> float:
        return self._heat_j * math.exp(-max(now_s - self._heated_s, 0) / self._cooling_time_s)

    def add(self, end_s: float, technique: Technique) -> None:
        self._heat_j, self._heated_s = self.heat_j(end_s) + technique.energy_j, end_s
        self._rested_since_s = max(self._rested_since_s, end_s)
        self._recent.append((end_s, technique.ms / 1000))
        longest_period_s = max((period_s for _, period_s in self._duty_rules), default=0)
        while self._recent[0][0] < end_s - longest_period_s:
            self._recent.popleft()

    def wait_s(self, now_s: float, technique: Technique) -> float:
        """How long until `technique` may be prepared."""
        ready_s = [now_s, self._rested_since_s + self._gap_s + _MARGIN_S * (self._gap_s > 0)]
        room_j = max(self._limits.max_heat_j - technique.energy_j, 1e-3 * self._limits.max_heat_j)
        if self._heat_j > room_j:
            ready_s.append(self._heated_s + self._cooling_time_s * math.log(self._heat_j / room_j))
        for max_on_s, period_s in self._duty_rules:
            on_s = technique.ms / 1000
            for end_s, duration_s in reversed(self._recent):
                on_s += duration_s
                if on_s > max_on_s:
                    ready_s.append(end_s + period_s + _MARGIN_S)
                    break
        return max(ready_s) - now_s

    @property
    def _cooling_time_s(self) -> float:
        return self._limits.max_heat_j / self._limits.cooling_w


def _at_most(value: float, limit: float | None, key: str, what: str) -> None:
    if limit is not None and value > limit * (1 + 1e-9):
        raise LimitError(f"{what} is beyond the bench's limits.{key} of {limit:g}. Ask for less, or raise that limit.")
