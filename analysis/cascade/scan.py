"""A scan as the model sees it: evenly spaced views about the y axis, and the weight that FDK gives each."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from tomobench.core.arrays import Floats
from tomobench.core.settings import Settings

MAX_VIEWS = 20_000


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
        arc = np.radians(self.arc_deg)
        from_end, excess = arc / 2 - np.abs(self.angles), arc - np.pi
        if self.redundancy == "half" or self.arc_deg == 360:
            return np.where(from_end <= excess, 0.5, 1.0) * self.step
        return np.sin(np.pi / 2 * np.minimum(from_end / max(excess, 1e-12), 1)) ** 2 * self.step

    @cached_property
    def paired_weights(self) -> Floats:
        """For each view of the first half: its weight plus that of its mirror image."""
        return self.weights[: self.half] * np.where(self.angles[: self.half] < 0, 2, 1)
