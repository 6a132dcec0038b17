"""Tapered spectra of a background, and its cross-spectra between views. A pattern common to all images drops out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from tomobench.analysis.images import Images
from tomobench.core.arrays import Complexes, Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import thread_map

MAX_SPECTRA_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Taper:
    """A Tukey window over a whole field, padded so that no lag within a region wraps around."""

    field: tuple[int, int]
    region: tuple[int, int] = (1, 1)
    alpha: float = 0.25
    """The tapered share of each side: 1 is Hann's window."""

    @cached_property
    def profiles(self) -> list[Floats]:
        """The window along the rows and along the columns, each of unit energy."""
        from_edge = [np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.5 for size in self.field]
        ramps = [np.sin(np.pi * np.minimum(pixels / (self.alpha * len(pixels)), 0.5)) ** 2 for pixels in from_edge]
        return [ramp / np.linalg.norm(ramp) for ramp in ramps]

    @cached_property
    def window(self) -> Floats:
        return np.outer(*self.profiles).astype(np.float32)

    @cached_property
    def fft_shape(self) -> tuple[int, int]:
        rows, columns = (
            fft.next_fast_len(size + lag - 1, True) for size, lag in zip(self.field, self.region, strict=True)
        )
        return rows, columns

    @property
    def effective_pixels(self) -> float:
        """How many equally weighted pixels would give the same precision."""
        return float(1 / np.prod([np.sum(profile**4) for profile in self.profiles]))

    @cached_property
    def lag_window(self) -> Floats:
        """The factor by which tapering scales the covariance at each lag within a region, with lag 0 in the middle."""
        by_axis = [
            np.correlate(np.pad(profile, side - 1), profile)
            for profile, side in zip(self.profiles, self.region, strict=True)
        ]
        return np.outer(*by_axis)

    def blur_again(self, spectrum: Complexes) -> Complexes:
        """A spectrum in the layout of `rfft2`, blurred once more as the window has blurred it."""
        rows, columns = (
            fft.ifft(np.abs(fft.fft(profile, size)) ** 2).real
            for profile, size in zip(self.profiles, self.fft_shape, strict=True)
        )
        return np.asarray(fft.rfft2(fft.irfft2(spectrum, self.fft_shape) * rows[:, np.newaxis] * columns))

    def levels(self, views: Floats) -> Floats:
        """The weighted mean grey level of each of `[view, row, column]`."""
        return np.asarray(np.einsum("vrc,rc->v", views, self.window) / self.window.sum())

    def transform(self, views: Floats) -> Complexes:
        """The `rfft2` of tapered `[view, row, column]`, less their levels, which would leak into other frequencies.

        Its squared magnitude averages to the pixel variance; times the pixel area, it is a noise power spectrum.
        """
        tapered = views - self.levels(views)[:, np.newaxis, np.newaxis]
        tapered *= self.window
        return np.asarray(fft.rfft2(tapered, self.fft_shape))


class RunningMean:
    """The mean `[view, row, column]` of the realizations so far."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.realizations = 0
        self.mean: Floats = np.zeros(shape, np.float32)

    def contrasts(self, images: Images, progress: Progress = silent) -> Iterator[Floats]:
        """Take in the further realizations of `images`, and yield each against the mean of those before it.

        These (Helmert's) contrasts are uncorrelated, and have the covariance of one realization and a mean of zero.
        """
        for views in thread_map(images.realization, range(self.realizations, images.shape[0])):
            self.realizations += 1
            views -= self.mean
            self.mean += views / self.realizations
            if self.realizations > 1:
                views *= (1 - 1 / self.realizations) ** 0.5
                yield views
            progress(f"{images.name}: covariance", self.realizations, images.shape[0])


class CrossSpectra(RunningMean):
    """The mean image and the cross-spectra of the realizations so far, in memory that does not grow with them."""

    def __init__(self, taper: Taper, views: int) -> None:
        rows, columns = taper.fft_shape[0], taper.fft_shape[1] // 2 + 1
        if 8 * views * (views + 1) * rows * columns > MAX_SPECTRA_BYTES:
            raise InputError(
                f"The cross-spectra of {views} views of {taper.field[0]} x {taper.field[1]} pixels would take over "
                f"{MAX_SPECTRA_BYTES // 2**30} GB. Crop the images to the phantom, or use fewer views."
            )
        super().__init__((views, *taper.field))
        self.taper = taper
        # Double precision: the noise is the small difference between views that share strong clutter.
        self._sums = [np.zeros((view + 1, rows, columns), complex) for view in range(views)]
        self._level_sums = np.zeros((views, views))

    def extend(self, images: Images, progress: Progress = silent) -> "CrossSpectra":
        """Take in those realizations of `images` that follow the ones already taken."""
        for levels, spectra in thread_map(self._transformed, self.contrasts(images, progress)):
            self._level_sums += np.outer(levels, levels)
            conjugates, product = spectra.conj(), np.empty_like(spectra[0])
            for view, sums in enumerate(self._sums):
                for other, total in enumerate(sums):
                    total += np.multiply(spectra[view], conjugates[other], out=product)
        return self

    def between(self, view: int, other: int) -> Complexes:
        """The unbiased mean of `transform(view) * conj(transform(other))`, in the layout of `rfft2`."""
        sums = self._sums[view][other] if other <= view else self._sums[other][view].conj()
        return np.asarray(sums / (self.realizations - 1))

    @property
    def level_covariance(self) -> Floats:
        """`[view, view]`, of the grey levels that the spectra leave out."""
        return self._level_sums / (self.realizations - 1)

    def _transformed(self, views: Floats) -> tuple[Floats, Complexes]:
        return self.taper.levels(views).astype(float), self.taper.transform(views).astype(complex)
