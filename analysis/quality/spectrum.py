"""A measured noise-power spectrum of any dimension, and the profiles and fits drawn from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from tomobench.core.arrays import Floats, Mask
from tomobench.core.errors import InputError

Window: TypeAlias = Literal["none", "hann"]

_AXIAL_LINES = 7  # on each side of an axis, as in IEC 62220-1
_FIRST_FITTED_BIN = 3  # detrending and the window distort a steep spectrum below this
_FEWEST_FITTED_BINS = 3


@dataclass(frozen=True)
class Profile:
    """The NPS against one frequency, from the first bin above zero to the Nyquist frequency."""

    frequency_per_mm: Floats
    nps: Floats
    standard_error: Floats
    """NaN where there was only one region."""


@dataclass(frozen=True)
class PowerLaw:
    """NPS = kappa / f^beta, with f in cycles/mm, between the two frequencies of `band_per_mm`."""

    kappa: float
    beta: float
    beta_standard_error: float
    band_per_mm: tuple[float, float]


@dataclass(frozen=True)
class NoiseSpectrum:
    """Two-sided and in the order of `numpy.fft.fftfreq`. The unit is (pixel value)^2 times mm for each axis."""

    batches: Floats
    """`[batch, *region]`: the spectra of separate parts of the data, whose scatter gives standard errors."""
    batch_shares: Floats
    spacing_mm: float
    regions: int
    window: Window
    common_pattern_removed: bool
    """False for a single image, where a fixed pattern cannot be told from noise."""
    error_scale: float = 1.0
    """Allows for the mean image that the batches share."""

    @cached_property
    def nps(self) -> Floats:
        return np.tensordot(self.batch_shares.astype(self.batches.dtype), self.batches, axes=1).astype(float)

    @property
    def frequencies_per_mm(self) -> tuple[Floats, ...]:
        """The frequency of each index, for each axis of `nps`."""
        return tuple(np.fft.fftfreq(size, self.spacing_mm) for size in self.batches.shape[1:])

    @property
    def variance(self) -> float:
        """The integral of the NPS."""
        return float(self.nps.mean() / self.spacing_mm**self.nps.ndim)

    def of_slices(self, axis: int) -> "NoiseSpectrum":
        """The NPS of the slices across `axis`, which is the integral along it. In `[z, y, x]`, 1 gives coronal ones."""
        return replace(self, batches=self.batches.mean(axis=1 + axis % self.nps.ndim) / self.spacing_mm)

    def radial(self) -> Profile:
        """The mean over rings, or over shells in 3D."""
        return self._profile(*self._ring_means())

    def axial(self, axis: int, *, merged_bins: int = 1) -> Profile:
        """The mean near one frequency axis: seven lines on each side, binned by their distance from the origin.

        The axis itself is left out, since line noise gathers there.
        """
        axis %= self.nps.ndim
        lines = list(np.meshgrid(*(np.abs(np.fft.fftfreq(n, 1 / n)).round() for n in self.nps.shape), indexing="ij"))
        along = lines.pop(axis)
        across = np.max(lines, axis=0)
        cells = (across >= 1) & (across <= np.minimum(_AXIAL_LINES, along))
        return self._profile(*self._ring_means(cells, merged_bins))

    def power_law(self, band_per_mm: tuple[float, float] | None = None) -> PowerLaw:
        """A straight line through the radial profile on log-log axes.

        The default band runs from the third bin to 1 cycle/mm or half the Nyquist frequency, whichever is lower,
        above which blur and quantum noise hide the anatomy.
        """
        frequency, means = self._ring_means()
        step = frequency[0]
        default_top = max(min(1.0, frequency[-1] / 2), 3 * _FIRST_FITTED_BIN * step)
        low, high = band_per_mm or (min(_FIRST_FITTED_BIN, len(frequency) // 2) * step, default_top)
        profile = self.batch_shares @ means
        fitted = (frequency > low - 1e-6 * step) & (frequency < high + 1e-6 * step) & (profile > 0)
        if fitted.sum() < _FEWEST_FITTED_BINS:
            raise InputError(
                f"The band {low:g} to {high:g} /mm holds fewer than {_FEWEST_FITTED_BINS} bins of the NPS, which "
                f"runs from {step:.3g} to {frequency[-1]:.3g} /mm. Widen the band or use larger regions."
            )
        frequency, profile = frequency[fitted], profile[fitted]
        line = np.linalg.pinv(np.vander(np.log(frequency), 2))
        slope, intercept = line @ np.log(profile)
        slope_error = self.standard_error((means[:, fitted] / profile) @ line[0])
        band = float(frequency[0]), float(frequency[-1])
        return PowerLaw(float(np.exp(intercept)), float(-slope), float(slope_error), band)

    def standard_error(self, by_batch: Floats) -> Floats:
        """The standard error of a quantity that is linear in the NPS, from its value in each batch."""
        if len(by_batch) < 2:
            return np.full(by_batch.shape[1:], np.nan)
        scatter = self.batch_shares @ (by_batch - self.batch_shares @ by_batch) ** 2
        return np.asarray(self.error_scale * np.sqrt(scatter / (len(by_batch) - 1)))

    def _profile(self, frequency: Floats, means: Floats) -> Profile:
        return Profile(frequency, self.batch_shares @ means, self.standard_error(means))

    def _ring_means(self, cells: Mask | bool = True, merged_bins: int = 1) -> tuple[Floats, Floats]:
        """The frequency of each ring that holds any of `cells`, and its mean in each batch."""
        side = min(self.nps.shape)
        step = 1 / (side * self.spacing_mm)
        radius = np.rint(np.sqrt(sum(f**2 for f in np.ix_(*self.frequencies_per_mm))) / step)
        ring = np.where(cells & (radius <= side // 2), np.ceil(radius / merged_bins), 0).astype(np.intp).ravel()
        counts = np.bincount(ring)
        used = np.flatnonzero(counts[1:]) + 1
        means = np.array([np.bincount(ring, one.ravel())[used] for one in (radius, *self.batches)]) / counts[used]
        return means[0] * step, means[1:]
