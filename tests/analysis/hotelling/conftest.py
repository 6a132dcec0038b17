import numpy as np
import pytest
from scipy import fft


class Layers:
    """Unit white noise plus three layers of Gaussian clutter, which slide past each other from view to view."""

    def __init__(self, views, power, grid=128):
        self.grid, columns = grid, fft.rfftfreq(grid)
        self.power = power(np.maximum(np.hypot(fft.fftfreq(grid)[:, None], columns), 1 / grid))
        self.shifts = np.exp(2j * np.pi * np.multiply.outer(np.outer(range(views), (-1, 0, 2)), columns)) / np.sqrt(3)

    def draw(self, count, side, seed=0):
        rng = np.random.default_rng(seed)
        layers = fft.rfft2(rng.standard_normal((count, 3, self.grid, self.grid))) * np.sqrt(self.power)
        clutter = fft.irfft2(np.einsum("vlx,klyx->kvyx", self.shifts, layers))[..., :side, :side]
        return clutter + rng.standard_normal(clutter.shape)

    def covariance(self, region):
        lags = fft.irfft2(np.einsum("vlx,wlx,yx->vwyx", self.shifts, self.shifts.conj(), self.power))
        view, row, column = np.indices((len(lags), region, region)).reshape(3, -1)
        return lags[view[:, None], view, row[:, None] - row, column[:, None] - column] + np.eye(len(view))

    def exact_snr(self, signals):
        flat = signals.reshape(len(signals), -1).T
        return np.sqrt(np.sum(flat * np.linalg.solve(self.covariance(signals.shape[-1]), flat), axis=0))


@pytest.fixture
def layers():
    return Layers


@pytest.fixture
def power_law():
    """Clutter of exponent 3 that equals the noise at the frequency `knee`."""
    return lambda views, knee, grid=128: Layers(views, lambda f: (knee / f) ** 3, grid)


@pytest.fixture
def discs():
    """A small and a large sphere's shadow, `[signal, view, row, column]`."""

    def make(views, region):
        radius = np.hypot(*(np.indices((region, region)) - (region - 1) / 2))
        shadows = [np.sqrt(np.maximum(1 - (radius / (share * region)) ** 2, 0)) for share in (0.15, 0.35)]
        return np.repeat(np.array(shadows)[:, None], views, axis=1)

    return make
