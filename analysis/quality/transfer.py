"""A measured MTF, and the step from scattered samples of an edge's profile to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tomobench.core.arrays import Floats

CYCLES_PER_PIXEL = np.linspace(0, 1, 129)
"""Up to twice the Nyquist frequency."""

_BINS_PER_PIXEL = 8
_KEPT_CYCLES = 4
_FADED_SHARE = 0.3


@dataclass(frozen=True)
class TransferFunction:
    mtf: Floats
    pitch_mm: float
    target: str
    """What was found in the images, in words."""
    direction: str
    """Along which the MTF holds."""
    profile: "BinnedProfile"
    """Across the target."""

    @property
    def frequency_per_mm(self) -> Floats:
        return CYCLES_PER_PIXEL[: len(self.mtf)] / self.pitch_mm

    @property
    def nyquist_per_mm(self) -> float:
        return 0.5 / self.pitch_mm

    def at(self, frequency_per_mm: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(frequency_per_mm), self.frequency_per_mm, self.mtf))

    def frequency_at(self, level: float) -> float:
        """Where the MTF first falls to `level`; NaN if it never does."""
        below = np.flatnonzero(self.mtf[1:] <= level)
        if not len(below):
            return np.nan
        pair = [below[0] + 1, below[0]]
        return float(np.interp(level, self.mtf[pair], self.frequency_per_mm[pair]))


@dataclass(frozen=True)
class BinnedProfile:
    """Samples averaged in narrow bins of their distance from a target, in pixels. Empty bins are left out."""

    distance: Floats
    value: Floats
    smear: float
    """The variance of the distances within a bin."""

    @classmethod
    def of(cls, distance: Floats, value: Floats) -> "BinnedProfile":
        index = ((distance - distance.min()) * _BINS_PER_PIXEL).astype(np.intp)
        counts = np.bincount(index)
        centres, means = (np.bincount(index, samples) / np.maximum(counts, 1) for samples in (distance, value))
        return cls(centres[counts > 0], means[counts > 0], float(np.mean((distance - centres[index]) ** 2)))

    @classmethod
    def without_outliers(cls, distance: Floats, value: Floats) -> "BinnedProfile":
        """Leaves out dead and hot pixels: those far from the profile by both its height and the noise."""
        kept = np.ones(len(value), bool)
        for _ in range(2):  # the first profile is itself bent by them
            rough = cls.of(distance[kept], value[kept])
            misses = np.abs(value - np.interp(distance, rough.distance, rough.value))
            misses -= np.interp(distance, rough.midpoints, np.abs(np.diff(rough.value)))  # what binning explains
            kept = misses <= max(0.1 * np.ptp(np.percentile(value, [10, 90])), 6 * np.percentile(misses, 90))
        return cls.of(distance[kept], value[kept])

    @property
    def midpoints(self) -> Floats:
        return (self.distance[1:] + self.distance[:-1]) / 2

    def edge_mtf(self, weights: Floats | float = 1.0) -> Floats:
        """The transform of the profile's derivative (times `weights`), less the blur of binning and differencing.

        The far tails shape only the lowest frequencies, but add noise to all. So each frequency keeps a few of its
        own cycles on either side of the edge, and fades out over as many again. The profile's ends fade too, so that
        the two levels that set the scale are averages and not single bins.
        """
        frequency = CYCLES_PER_PIXEL[:, np.newaxis]
        cycles = frequency * self.midpoints
        kept = np.sin(np.pi / 2 * np.clip(2 - np.abs(cycles) / _KEPT_CYCLES, 0, 1)) ** 2
        outward = self.midpoints / np.where(self.midpoints < 0, self.distance[0], self.distance[-1])
        kept *= np.clip((1 - outward) / _FADED_SHARE, 0, 1)
        differencing = np.sinc(np.minimum(frequency * np.diff(self.distance), 0.5))
        transform = np.abs((kept / differencing * np.exp(-2j * np.pi * cycles)) @ (np.diff(self.value) * weights))
        return np.asarray(transform / transform[0] * np.exp(2 * (np.pi * CYCLES_PER_PIXEL) ** 2 * self.smear))
