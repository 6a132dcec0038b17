"""The frequency cells of a reconstruction, and stage 13: sampling on voxels, which folds them into the Nyquist band."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tomobench.core.arrays import Floats


@dataclass(frozen=True)
class Grid:
    """Positive frequencies only, at the centres of cells."""

    voxel_mm: float
    cells: int
    """Up to the Nyquist frequency."""
    periods: int
    """How many multiples of the voxels' sampling frequency lie on the grid before folding."""

    @property
    def step(self) -> float:
        return 1 / (2 * self.voxel_mm * self.cells)

    @cached_property
    def unfolded(self) -> Floats:
        return (np.arange(2 * self.cells * self.periods) + 0.5) * self.step

    @property
    def folded(self) -> Floats:
        return self.unfolded[: self.cells]

    @cached_property
    def along_vane(self) -> Floats:
        """As `unfolded`, in bins of half the width, so that each projects onto at most two cells."""
        return (np.arange(2 * len(self.unfolded)) + 0.5) * self.step / 2

    def fold(self, spectrum: Floats, parity: int = 1) -> Floats:
        """Add up the aliases along the last axis, for a spectrum that is even (1) or odd (-1) in that frequency."""
        period = spectrum
        if self.periods > 1:
            period = spectrum.reshape(*spectrum.shape[:-1], self.periods, -1).sum(axis=-2)
        combine = np.add if parity == 1 else np.subtract
        return np.asarray(combine(period[..., : self.cells], period[..., : self.cells - 1 : -1]))
