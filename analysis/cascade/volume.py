"""Stage 12 for the whole volume: the double wedge that the views fill, and the noise on a region's own FFT grid."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tomobench.analysis.cascade.chain import Chain
from tomobench.analysis.cascade.clutter import Clutter
from tomobench.analysis.cascade.grid import Grid
from tomobench.analysis.cascade.scan import Scan
from tomobench.analysis.cascade.tasks import Task
from tomobench.analysis.fourier import Band
from tomobench.core.arrays import Floats

_DIRECTIONS = 24
_BINS_PER_CELL = 16


@dataclass(frozen=True)
class Wedge:
    """Spectra `[direction, fr, fz]` up to the Nyquist frequency, with the aliases along z.

    Those in the x-y plane are left out, since the interpolation of the views has all but removed them.
    """

    grid: Grid
    angles: Floats
    spans: Floats
    """The angle that each direction stands for, its mirror image included."""
    transfer: Floats
    """T, `[fr, fz]`, before folding."""
    noise: Floats
    clutter: Floats

    @property
    def band(self) -> Band:
        f = self.grid.folded
        size = 4 * self.grid.step**2 * np.outer(self.spans, f)[..., np.newaxis]
        frequency, size = np.broadcast_arrays(np.hypot(f[:, np.newaxis], f), size)
        return Band(frequency.ravel(), size.ravel(), self.grid.voxel_mm**-3)

    @property
    def generalized_neq(self) -> Floats:
        """`[fr, fz]`, in 1/mm^2 at the axis: the wedge's angle times fr T^2 over all the noise, clutter included."""
        transfer = self.transfer[:, : self.grid.cells]
        by_direction = self.grid.folded[:, np.newaxis] * transfer**2 / (self.noise + self.clutter)
        return np.tensordot(self.spans, by_direction, axes=1)

    def signal(self, task: Task) -> Floats:
        """T |W|, as the RMS over a direction and its mirror images."""
        fr = self.grid.folded
        fx, fy = np.outer(np.cos(self.angles), fr), np.multiply.outer(np.outer([1, -1], np.sin(self.angles)), fr)
        parts: dict[tuple[int, int], Floats] = {}
        for term in task.terms:
            table = self.grid.fold(self.transfer * term.upright(fr[:, np.newaxis], self.grid.unfolded), term.parity[1])
            across = term.across(fx, fy) if term.across else np.ones((1, 1, 1))
            parts[term.parity] = parts.get(term.parity, 0) + across[..., np.newaxis] * table
        return np.broadcast_to(np.sqrt(sum(np.mean(part**2, axis=0) for part in parts.values())), self.noise.shape)


def wedge_spectra(chain: Chain, grid: Grid, scan: Scan, clutter: Clutter, overlap_mm: Floats) -> Wedge:
    """The views averaged over angle, as in Eqs. 1 to 7 of Gang et al. `overlap_mm` is at the grid's `folded`."""
    covered = np.cumsum(scan.paired_weights)
    views, spans = np.arange(scan.half), scan.paired_weights
    if scan.half > _DIRECTIONS:
        spans = np.full(_DIRECTIONS, covered[-1] / _DIRECTIONS)
        views = np.searchsorted(covered, np.cumsum(spans) - spans / 2)
    fr, fz = grid.folded, grid.unfolded
    radius = fr[:, np.newaxis]
    transfer = chain.signal(fr, fz) / radius
    share = scan.weights[views] / scan.step  # the opposed view, if there is one, has the rest
    noise = np.multiply.outer(scan.step * (share**2 + (1 - share) ** 2), grid.fold(chain.noise(fr, fz)) / radius)
    aliasing = np.maximum(overlap_mm[:, views] * radius, 1).T[..., np.newaxis]
    background = aliasing * grid.fold(transfer**2 * clutter(np.hypot(radius, fz)))
    return Wedge(grid, scan.angles[views], spans, transfer, noise, background)


def region_nps(chain: Chain, grid: Grid, scan: Scan, side: int) -> Floats:
    """The quantum and electronic NPS of a cube of `side` voxels, `[fz, fy, fx]` in the order of `fftn`."""
    step = 1 / (side * grid.voxel_mm)
    fr = (np.arange(side * grid.periods * _BINS_PER_CELL) + 0.5) * step / _BINS_PER_CELL
    fz = fft.fftfreq(side, grid.voxel_mm)
    table = np.sum([chain.noise(fr, fz + copy / grid.voxel_mm) for copy in range(-grid.periods, grid.periods + 1)], 0)
    power = np.zeros((side, side, len(fr)))
    y, x = np.rint(np.multiply.outer([np.sin(scan.angles), np.cos(scan.angles)], fr / step)).astype(int)
    for sign in (1, -1):
        np.add.at(power, (sign * y % side, sign * x % side, np.arange(len(fr))), scan.weights[:, np.newaxis] ** 2)
    return np.asarray(np.moveaxis(power @ table, -1, 0) / (step * _BINS_PER_CELL))
