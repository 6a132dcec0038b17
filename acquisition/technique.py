"""An exposure's settings, and which of them a generator can deliver."""

import math
from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats


@dataclass(frozen=True)
class Technique:
    kv: float
    ma: float
    ms: float

    @property
    def mas(self) -> float:
        return self.ma * self.ms / 1000

    @property
    def energy_j(self) -> float:
        return self.kv * self.mas

    def __str__(self) -> str:
        return f"{self.kv:.4g} kV, {self.ma:.4g} mA, {self.ms:.5g} ms"


@dataclass(frozen=True, eq=False)
class GeneratorRating:
    kv: Floats
    ma: Floats
    ms: Floats
    """Every value that can be set, ascending. Where the host times the beam, `ms` starts at the minimum on-time."""
    max_power_w: float
    stops_itself: bool
    """A timer or watchdog in the generator ends the exposure even if its link is lost."""
    prepare_s: float = 0.0
    overhead_s: float = 0.1
    """The most that `fire` can take, beyond the exposure time, until the beam is off."""
    min_gap_s: float = 0.0
    """From the end of one exposure to the next `prepare`."""
    max_on_s: float = math.inf
    duty_period_s: float = 60.0
    """The beam may be on for `max_on_s` in any `duty_period_s`."""

    def window_s(self, technique: Technique) -> float:
        return technique.ms / 1000 + self.overhead_s


def evenly(low: float, high: float, step: float) -> Floats:
    """The multiples of `step` from `low` to `high`, for a rating."""
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * float(step)
