"""The covariance of a stationary background's regions, which is block Toeplitz, and solving with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, linalg

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.core.arrays import Complexes, Floats
from tomobench.core.threads import core_count, thread_map

_DENSE_UP_TO = 1500  # unknowns, below which Cholesky is the faster
_THREADED_FROM = 20_000  # values
_MAX_ITERATIONS = 3000
_RECENT = 10
_TOLERANCE = 2e-4  # the share of SNR^2 that the recent iterations may still have gained


@dataclass(frozen=True)
class StationaryCovariance:
    lags: Floats
    """`[view, other, row lag, column lag]`, with lag zero in the middle: pixel p + lag of view with p of other."""
    levels: Floats | float = 0.0
    """`[view, other, 1, 1]`: the part of `lags` that is the same at every lag, and that no taper has touched."""

    @classmethod
    def of(cls, spectra: CrossSpectra) -> "StationaryCovariance":
        views, (rows, columns) = len(spectra.mean), spectra.taper.region
        row_lags, column_lags = np.arange(1 - rows, rows), np.arange(1 - columns, columns)

        near_zero = _notch_weights(spectra.taper)

        def lags_of(pair: tuple[int, int]) -> tuple[Floats, float]:
            spectrum = spectra.between(*pair)
            notch = np.einsum("rc,rc->", spectrum.real, near_zero)
            by_row = fft.ifft(spectrum, axis=0, overwrite_x=True)[row_lags]
            return fft.irfft(by_row, spectra.taper.fft_shape[1])[:, column_lags], notch

        pairs = [(view, other) for view in range(views) for other in range(view + 1)]
        lags, notches = np.empty((views, views, len(row_lags), len(column_lags))), np.empty((views, views))
        for (view, other), (block, notch) in zip(pairs, thread_map(lags_of, pairs), strict=True):
            lags[view, other], lags[other, view] = block, block[::-1, ::-1]
            notches[view, other] = notches[other, view] = notch
        # Removing the grey levels cut a notch around frequency 0. Fill it, and count only the rest as levels.
        strengths, axes = np.linalg.eigh(spectra.level_covariance - notches)
        levels = ((axes * np.maximum(strengths, 0)) @ axes.T)[:, :, np.newaxis, np.newaxis]
        return cls(lags + np.multiply.outer(notches, spectra.taper.lag_window) + levels, levels)

    def leaking_again(self, taper: Taper) -> "StationaryCovariance":
        """What the estimate would be, on average, if this were the truth."""
        return StationaryCovariance((self.lags - self.levels) * taper.lag_window + self.levels, self.levels)

    def of_view(self, view: int, region: Sequence[int]) -> "StationaryCovariance":
        """For one view, and a region that is no larger."""
        rows, columns = (slice(side - part, side + part - 1) for side, part in zip(self.shape[1:], region, strict=True))
        return StationaryCovariance(self.lags[view : view + 1, view : view + 1, rows, columns])

    @property
    def shape(self) -> tuple[int, int, int]:
        """(views, rows, columns) of a region."""
        return len(self.lags), (self.lags.shape[2] + 1) // 2, (self.lags.shape[3] + 1) // 2

    def dense(self) -> Floats:
        """The whole matrix, for regions flattened in the order view, row, column."""
        windows = np.lib.stride_tricks.sliding_window_view(self.lags, self.shape[1:], axis=(2, 3))
        return windows[..., ::-1, ::-1].transpose(0, 2, 3, 1, 4, 5).reshape(np.prod(self.shape), -1)

    def times(self, regions: Floats) -> Floats:
        """The product with each of `[signal, view, row, column]`."""
        return _filtered(regions, self._spectrum, self._grid)

    def solve(self, signals: Floats, start: Floats | None = None) -> Floats:
        """The Hotelling template of each signal. Raises `LinAlgError` where the covariance is singular."""
        if signals[0].size > _DENSE_UP_TO:
            return self._conjugate_gradients(signals, np.zeros_like(signals) if start is None else start.copy())
        factor = linalg.cho_factor(self.dense(), check_finite=False)
        return np.asarray(linalg.cho_solve(factor, signals.reshape(len(signals), -1).T).T.reshape(signals.shape))

    def _conjugate_gradients(self, signals: Floats, templates: Floats) -> Floats:
        residuals = signals - self.times(templates)
        directions = np.zeros_like(signals)
        previous: Floats = np.ones(len(signals))
        gains = []
        for _ in range(_MAX_ITERATIONS):
            preconditioned = _filtered(residuals, self._preconditioner, self._grid)
            alignment = dots(residuals, preconditioned)
            directions = preconditioned + _scaled(alignment / previous, directions)
            products = self.times(directions)
            curvature = dots(directions, products)
            if not (curvature > 0).all():
                break
            templates += _scaled(alignment / curvature, directions)
            residuals -= _scaled(alignment / curvature, products)
            previous = alignment
            gains.append(alignment**2 / curvature)
            if (np.sum(gains[-_RECENT:], axis=0) < _TOLERANCE * dots(templates, signals)).all():
                return templates
        raise np.linalg.LinAlgError("The covariance is singular, or nearly so.")

    @property
    def _grid(self) -> tuple[int, int]:
        return fft.next_fast_len(self.lags.shape[2], True), fft.next_fast_len(self.lags.shape[3], True)

    @cached_property
    def _spectrum(self) -> Complexes:
        return _matrices_by_frequency(self.lags, self._grid)

    @cached_property
    def _preconditioner(self) -> Complexes:
        """The inverse spectrum. Bohman's lag window keeps it positive, and leaks less than T. Chan's triangle."""
        reaches = [np.pi * np.abs(np.arange(1 - size, size)) / size for size in self.shape[1:]]
        windows = [(1 - reach / np.pi) * np.cos(reach) + np.sin(reach) / np.pi for reach in reaches]
        return np.linalg.inv(_matrices_by_frequency(self.lags * np.outer(*windows), self._grid))


def dots(first: Floats, second: Floats) -> Floats:
    """The inner product of each pair of `[signal, view, row, column]`."""
    return np.asarray(np.einsum("svrc,svrc->s", first, second))


def _notch_weights(taper: Taper) -> Floats:
    """Weights that turn a spectrum near frequency 0 into the variance of the levels, if it were flat there."""
    power = np.abs(fft.rfft2(taper.window.astype(float), taper.fft_shape)) ** 2
    kept = 1 - power / power[0, 0]
    weights = power * kept
    weights[:, 1:] *= 2
    return np.asarray(weights / max(np.sum(weights * kept) * power[0, 0], 1e-300))


def _scaled(factors: Floats, regions: Floats) -> Floats:
    return factors[:, np.newaxis, np.newaxis, np.newaxis] * regions


def _matrices_by_frequency(lags: Floats, grid: tuple[int, int]) -> Complexes:
    """`[row frequency, column frequency, view, other]` of the lags wrapped around a grid."""
    rows, columns = (
        np.exp(-2j * np.pi * np.outer(frequencies, np.arange(count) - count // 2))
        for frequencies, count in zip((fft.fftfreq(grid[0]), fft.rfftfreq(grid[1])), lags.shape[2:], strict=True)
    )
    return np.ascontiguousarray((rows @ lags @ columns.T).transpose(2, 3, 0, 1))


def _filtered(regions: Floats, matrices: Complexes, grid: tuple[int, int]) -> Floats:
    """Mix the views frequency by frequency. Transforming one axis at a time skips the rows of padding."""
    rows, columns = regions.shape[2:]
    with fft.set_workers(core_count() if regions.size > _THREADED_FROM else 1):
        spectra = fft.fft(fft.rfft(regions, grid[1]).transpose(2, 3, 1, 0), grid[0], axis=0)
        mixed = fft.ifft(matrices @ spectra, axis=0, overwrite_x=True)[:rows]
        return np.asarray(fft.irfft(mixed.transpose(3, 2, 0, 1), grid[1])[..., :columns])
