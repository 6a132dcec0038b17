"""Sources with no exposure timer: the computer turns the beam on, waits, and turns it off."""

from abc import abstractmethod
from typing import TypeVar

from pydantic import Field

from tomobench.acquisition.drivers.generators import FULL_SCALE, LinkedGenerator, LinkedGeneratorSettings, exposing
from tomobench.acquisition.technique import GeneratorRating, Technique, evenly
from tomobench.core.errors import ExposureSpoiled

REPLY_S = 0.25
"""The longest wait for a reply around an exposure. No question is asked twice there, so none can lengthen it."""

_LEAST_KV = 10.0
_LEAST_COUNTS = 20  # below this, one count is over 5% of the current
_LONGEST_MS = 60_000
_LATE_S = REPLY_S + 0.05
_FALL_S = 0.1
_KV_TOLERANCE = 0.05


class ContinuousSettings(LinkedGeneratorSettings):
    max_kv: float = Field(gt=_LEAST_KV, le=600)
    max_ma: float = Field(gt=0, le=1000)
    """The model's full scales."""
    min_on_ms: float = Field(default=1000.0, ge=2000 * REPLY_S, le=_LONGEST_MS / 3)

    def host_timed_rating(self, max_power_w: float, *, stops_itself: bool) -> GeneratorRating:
        ma_step = self.max_ma / FULL_SCALE
        return GeneratorRating(
            kv=evenly(_LEAST_KV, self.max_kv, self.max_kv / FULL_SCALE),
            ma=evenly(_LEAST_COUNTS * ma_step, self.max_ma, ma_step),
            ms=evenly(self.min_on_ms, _LONGEST_MS, 2),
            max_power_w=max_power_w,
            stops_itself=stops_itself,
            overhead_s=_LATE_S + _FALL_S,
        )


_Settings = TypeVar("_Settings", bound=ContinuousSettings)


class ContinuousGenerator(LinkedGenerator[_Settings]):
    technique: Technique

    @abstractmethod
    def set_counts(self, kv_count: int, ma_count: int) -> tuple[int, int]:
        """Return the counts in force."""

    @abstractmethod
    def arm(self) -> None:
        """See that the beam will go off without this process."""

    @abstractmethod
    def command_on(self) -> None:
        """Sent once, whatever happens."""

    @abstractmethod
    def measured_kv(self) -> float: ...

    @abstractmethod
    def check_exposure(self) -> None:
        """With the beam off again, raise whatever went wrong."""

    def keep_on_until(self, time_s: float) -> None:
        self.clock.sleep(time_s - self.clock.now())

    def set_technique(self, technique: Technique) -> Technique:
        kv_step, ma_step = self.settings.max_kv / FULL_SCALE, self.settings.max_ma / FULL_SCALE
        counts = round(technique.kv / kv_step), round(technique.ma / ma_step)
        if not (all(0 < count <= FULL_SCALE for count in counts) and 0 < technique.ms <= _LONGEST_MS):
            raise self.error(f"{technique} is beyond its range. Choose from the values in its rating.")
        kv_count, ma_count = self.set_counts(*counts)
        self.check_set_points(kv_count, ma_count)
        self.technique = Technique(kv_count * kv_step, ma_count * ma_step, technique.ms)
        return self.technique

    def fire(self) -> None:
        on_s, called_s = self.technique.ms / 1000, self.clock.now()
        with exposing(self):
            self.arm()
            end_s = self.clock.now() + on_s
            self.command_on()
            self.keep_on_until(end_s - REPLY_S)
            kv = self.measured_kv()
            self.keep_on_until(end_s)
            self.command_off()
            late_s = self.clock.now() - called_s - on_s
        self.check_exposure()
        if late_s > _LATE_S:
            raise self.error(f"the exposure ended {late_s:.2g} s late. Close other programs.", ExposureSpoiled)
        if abs(kv / self.technique.kv - 1) > _KV_TOLERANCE:
            raise self.error(
                f"it measured {kv:.1f} kV near the end of {self.technique}. If its ramp is slow, raise min_on_ms.",
                ExposureSpoiled,
            )
