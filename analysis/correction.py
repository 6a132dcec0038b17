"""From a panel's counts to line integrals: darks, gain, dead pixels and the logarithm."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tomobench.core.arrays import Floats, Mask, Pixels
from tomobench.core.errors import InputError

_LEAST_COUNTS = 0.5  # stands in for a pixel that no photon reached
_GAIN_RANGE = (0.6, 1.5)  # of the neighbourhood's mean
_UNLIT = 0.01  # of the median
_NEIGHBOURHOOD = 7
_FILL_REACH = 2


class Frame(NamedTuple):
    """Counts, with when they were read and the dose behind them, where those are known."""

    counts: Pixels
    time_s: float = math.nan
    air_kerma_ugy: float = math.nan


class Correction:
    """Built from darks and flats, one frame at a time. Without darks the offset is taken as zero."""

    def __init__(self, darks: Iterable[Frame], flats: Iterable[Frame], *, saturation_counts: float = math.inf) -> None:
        total: Floats = np.zeros(())
        times_s, levels = [], []
        for dark in darks:
            total = total + dark.counts
            times_s.append(dark.time_s)
            levels.append(dark.counts.mean(dtype=np.float64))
        # All darks give the pattern. Only its level follows time, so that their noise stays the same in every frame.
        self._times_s, self._drift = np.array(times_s), np.array(levels) - np.mean(levels or 0)
        self._dark = np.asarray(total / max(len(levels), 1), dtype=np.float32)
        flat, saturated = self._mean_flat(flats, saturation_counts)
        self.dead: Mask = _outliers(flat) | saturated
        """The pixels that are replaced by the mean of their nearest sound neighbours."""
        if self.dead.all():
            raise InputError("The flats are saturated, or no brighter than the darks. Are the two swapped?")
        self._log_flat = np.log(np.where(self.dead, 1, flat), dtype=np.float32)
        self._holes, self._neighbours, self._weights = _fill_plan(self.dead)

    def line_integrals(self, frame: Frame) -> Floats:
        """-ln(transmission). The frame is scaled to the flats' dose, which takes out the tube's jitter."""
        image = self._above_dark(frame)
        np.log(np.maximum(image, _LEAST_COUNTS, out=image), out=image)
        np.subtract(self._log_flat, image, out=image)
        if (dose_ratio := frame.air_kerma_ugy / self._flat_kerma_ugy) > 0:
            image += math.log(dose_ratio)
        pixels = image.reshape(-1)
        pixels[self._holes] = (pixels[self._neighbours] * self._weights).sum(axis=1)
        return image

    def _above_dark(self, frame: Frame) -> Floats:
        image: Floats = np.subtract(frame.counts, self._dark, dtype=np.float32, order="C")
        if self._times_s.size and np.isfinite([frame.time_s, *self._times_s[[0, -1]]]).all():
            image -= float(np.interp(frame.time_s, self._times_s, self._drift))
        return image

    def _mean_flat(self, flats: Iterable[Frame], saturation_counts: float) -> tuple[Floats, Mask]:
        total: Floats = np.zeros(())
        saturated: Mask = np.zeros((), bool)
        kermas_ugy = []
        for flat in flats:
            total = total + self._above_dark(flat)
            saturated = saturated | (flat.counts >= saturation_counts)
            kermas_ugy.append(flat.air_kerma_ugy)
        if not kermas_ugy:
            raise InputError("There are no flats, so counts cannot become line integrals. Import them with --flats.")
        self._flat_kerma_ugy = float(np.mean(kermas_ugy)) or math.nan
        return np.asarray(total / len(kermas_ugy), dtype=np.float32), saturated


def _outliers(flat: Floats) -> Mask:
    from scipy.ndimage import uniform_filter

    flat = np.nan_to_num(flat, posinf=0, neginf=0)
    local = uniform_filter(flat, _NEIGHBOURHOOD)
    least = max(_UNLIT * float(np.median(flat[::3, ::3])), 0.0)
    outliers: Mask = (flat <= least) | (flat < _GAIN_RANGE[0] * local) | (flat > _GAIN_RANGE[1] * local)
    return outliers


def _fill_plan(dead: Mask) -> tuple[Pixels, Pixels, Floats]:
    """Each dead pixel's place, its neighbours' places, and their weights. With no sound neighbour it becomes 0."""
    reach = np.arange(-_FILL_REACH, _FILL_REACH + 1)
    down, across = (offsets.ravel() for offsets in np.meshgrid(reach, reach, indexing="ij"))
    rows, columns = np.nonzero(dead)
    neighbours = np.ravel_multi_index((rows[:, None] + down, columns[:, None] + across), dead.shape, mode="clip")
    distance = np.where(dead.ravel()[neighbours], np.inf, np.hypot(down, across))
    nearest = np.isfinite(distance) & (distance == distance.min(axis=1, keepdims=True))
    weights = nearest / np.maximum(nearest.sum(axis=1, keepdims=True), 1)
    return np.flatnonzero(dead), neighbours, weights.astype(np.float32)
