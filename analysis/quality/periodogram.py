"""The power spectra of regions, of any dimension: detrend, taper, transform."""

from functools import reduce

import numpy as np
from scipy import fft

from tomobench.analysis.quality.spectrum import Window
from tomobench.core.arrays import Floats

_DEGREE = 2
_TOLERATED_LEAKAGE = 0.02


class Periodogram:
    def __init__(self, shape: tuple[int, ...], window: Window) -> None:
        self._shape = shape
        self._polynomials = [_orthonormal_polynomials(size) for size in shape]
        self._in_trend = np.indices([_DEGREE + 1] * len(shape)).sum(axis=0) <= _DEGREE
        self._tapers = [_hann(size) if window == "hann" else np.ones(size, np.float32) for size in shape]
        self._taper = reduce(np.multiply.outer, self._tapers) if window == "hann" else None

    def detrended(self, regions: Floats) -> Floats:
        """Each of `[region, *shape]` less its best polynomial of the second degree."""
        coefficients = _along_each_axis(regions, [p.T for p in self._polynomials]) * self._in_trend
        trends = _along_each_axis(coefficients, self._polynomials)
        return np.subtract(regions, trends, out=trends)

    def power(self, regions: Floats) -> Floats:
        """Squared real and imaginary parts of the half spectrum, summed over the regions. Pass a mean to `density`."""
        residuals = self.detrended(regions)
        if self._taper is not None:
            residuals *= self._taper
        parts = fft.rfftn(residuals, axes=range(1, residuals.ndim)).view(np.float32)
        return np.asarray(np.einsum("i...,i...->...", parts, parts))

    def density(self, powers: Floats) -> Floats:
        """Whole two-sided spectra `[batch, *shape]` for unit spacing, from mean powers `[batch, ...]`."""
        half = powers[..., ::2] + powers[..., 1::2]
        axes = tuple(range(1, half.ndim - 1))
        mirrored = np.roll(np.flip(half, axes), 1, axes)[..., (self._shape[-1] - 1) // 2 : 0 : -1]
        whole = np.concatenate([half, mirrored], axis=-1)
        whole /= self._white_response()
        # Detrending leaves nothing at zero frequency, so that cell takes the mean of its neighbours.
        neighbours = np.ravel_multi_index(tuple(np.eye(len(self._shape), dtype=int)), self._shape)
        cells = whole.reshape(len(whole), -1)
        cells[:, 0] = cells[:, neighbours].mean(axis=1)
        return cells.reshape(whole.shape)

    def leaks(self, regions: list[Floats]) -> bool:
        """Whether the jump between opposite sides of untapered regions would add to the high frequencies.

        The transform joins those sides, so the jump counts as one more step between neighbouring pixels.
        """
        residuals = self.detrended(np.array(regions)).astype(float)
        for axis, size in enumerate(self._shape, start=1):
            step = np.mean(np.diff(residuals, axis=axis) ** 2)
            jump = np.mean((residuals.take(0, axis) - residuals.take(-1, axis)) ** 2)
            if jump - step > _TOLERATED_LEAKAGE * size * step:
                return True
        return False

    def _white_response(self) -> Floats:
        """The mean power of unit white noise in each cell. Dividing by it gives back what detrending took."""
        pairs = zip(self._polynomials, self._tapers, strict=True)
        taken = [np.abs(fft.fft(polynomials.T * taper).T) ** 2 for polynomials, taper in pairs]
        energy = np.prod([np.sum(taper**2) for taper in self._tapers])
        response: Floats = energy - _along_each_axis(self._in_trend[np.newaxis].astype(np.float32), taken)[0]
        response.flat[0] = energy
        return response


def _orthonormal_polynomials(size: int) -> Floats:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, size), _DEGREE + 1, increasing=True))[0].astype(np.float32)


def _hann(size: int) -> Floats:
    return np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size) ** 2


def _along_each_axis(stack: Floats, matrices: list[Floats]) -> Floats:
    """Multiply each axis after the first by its matrix `[new, old]`."""
    for matrix in matrices:
        last_first = stack.reshape(*stack.shape[:2], -1).swapaxes(1, 2)
        stack = (last_first @ matrix.T).reshape(len(stack), *stack.shape[2:], len(matrix))
    return stack
