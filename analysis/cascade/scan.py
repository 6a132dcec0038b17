"""A scan as the model sees it: evenly spaced views about the y axis, and the weight that FDK gives each."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from tomobench.analysis.reconstruction.orbit import Orbit
from tomobench.core.arrays import Floats
from tomobench.core.settings import Settings

MAX_VIEWS = 10_000


class Scan(Settings):
    arc_deg: float = Field(ge=0.01, le=360)
    views: int = Field(ge=1, le=MAX_VIEWS)
    """The step is `arc_deg / views`, and each view lies in the middle of its step."""
    redundancy: Literal["parker", "half"] = "parker"
    """For directions that an arc beyond 180 degrees sees twice: FDK's smooth weights, or one half for both views."""

    @property
    def step(self) -> float:
        """In radians."""
        return float(np.radians(self.arc_deg)) / self.views

    @property
    def half(self) -> int:
        """The number of views up to the middle one, which the others mirror."""
        return (self.views + 1) // 2

    @cached_property
    def angles(self) -> Floats:
        """In radians."""
        return (np.arange(self.views) - (self.views - 1) / 2) * self.step

    @cached_property
    def weights(self) -> Floats:
        """c, in radians, on the central ray. They add up to the arc, or to pi if that is less."""
        if self.arc_deg <= 180 or self.views == 1:
            return np.full(self.views, min(self.step, np.pi))
        if self.redundancy == "parker" or self.arc_deg == 360:
            return Orbit.from_angles(np.degrees(self.angles)).weights()
        seen_once = np.pi - np.radians(self.arc_deg) / 2  # to either side of the middle
        seen_twice = np.clip((np.abs(self.angles) - seen_once) / self.step + 0.5, 0, 1)
        return np.asarray((1 - seen_twice / 2) * self.step)

    @cached_property
    def paired_weights(self) -> Floats:
        """For each view of the first half: its weight plus that of its mirror image."""
        return self.weights[: self.half] * np.where(self.angles[: self.half] < 0, 2, 1)
