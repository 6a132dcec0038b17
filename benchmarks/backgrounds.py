"""Backgrounds for the Hotelling benchmarks: Gaussian ones with exact answers, and the stirred phantom."""

import numpy as np
from scipy import fft

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.hotelling import sphere_signals
from tomobench.analysis.images import Images
from tomobench.core.geometry import Crop
from tomobench.core.threads import thread_map
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector

BENCH = load_bench("sim-park2010")
KERMA_AT_1M_UGY = 328  # 33 mR at the phantom


def spheres(views, region=37, diameters_mm=range(1, 8)):
    """The paper's sharp signals, `[signal, view, row, column]`."""
    blank = Images("blank", (1, views, region, region), None, geometry=BENCH.frame_geometry, from_counts=True)
    return sphere_signals(blank, diameters_mm=list(diameters_mm), region=region).pixels


class Gaussian:
    """Unit white noise plus clutter of power (knee / f)^3, which correlates by 0.9 between neighbouring views."""

    def __init__(self, views, knee, grid=512):
        frequencies = np.hypot(fft.fftfreq(grid)[:, None], fft.rfftfreq(grid))
        self.power = (knee / np.maximum(frequencies, 1 / grid)) ** 3
        self.between_views = 0.9 ** np.abs(np.subtract.outer(range(views), range(views)))

    def draw(self, count, side, rng):
        views, grid = len(self.between_views), len(self.power)
        mixing, images = np.linalg.cholesky(self.between_views), np.empty((count, views, side, side), np.float32)
        for image in images:
            clutter = fft.irfft2(fft.rfft2(rng.standard_normal((views, grid, grid))) * np.sqrt(self.power))
            image[:] = np.tensordot(mixing, clutter[:, :side, :side], 1) + rng.standard_normal(image.shape)
        return images

    def covariance(self, region):
        clutter = np.kron(self.between_views, self._between_pixels(region))
        return clutter + np.eye(len(clutter))

    def exact_snr(self, signals):
        """Two small eigenbases diagonalise the covariance, so it need not be formed."""
        by_pixel, pixel_axes = np.linalg.eigh(self._between_pixels(signals.shape[-1]))
        by_view, view_axes = np.linalg.eigh(self.between_views)
        coordinates = view_axes.T @ signals.reshape(*signals.shape[:2], -1) @ pixel_axes
        return np.sqrt(np.sum(coordinates**2 / (np.outer(by_view, by_pixel) + 1), axis=(1, 2)))

    def _between_pixels(self, region):
        rows, columns = (np.subtract.outer(at, at) for at in np.indices((region, region)).reshape(2, -1))
        return fft.irfft2(self.power)[rows, columns]


def stirred(seeds, angles_deg, rows, columns):
    """Line integrals `[stir, view, row, column]` of the Table I phantom, packed afresh for each seed."""
    projector = Projector(BENCH, window=Crop(rows=rows, columns=columns).window(BENCH.panel.frame_shape))

    def scan(seed):
        rng = np.random.default_rng(seed)
        arrangement = arrange(BENCH.phantoms["variable"], rng)
        return [
            projector.line_integrals(Illumination(arrangement, at, 40, KERMA_AT_1M_UGY), rng=rng) for at in angles_deg
        ]

    return np.array(list(thread_map(scan, seeds)))
