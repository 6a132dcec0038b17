"""Stage 12 for the coronal slice. Each view fills one vane of frequency space, so the integral over fy is exact:
a matrix lays the vanes onto fx, and multiplies a table over (fr, fz) that does not depend on the scan."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.cascade.chain import Chain
from tomobench.analysis.cascade.clutter import Clutter
from tomobench.analysis.cascade.grid import Grid
from tomobench.analysis.cascade.scan import Scan
from tomobench.analysis.cascade.tasks import Task
from tomobench.core.arrays import Floats
from tomobench.core.kernels import kernel


@dataclass(frozen=True)
class SliceSpectra:
    """One quadrant, `[fx, fz]`."""

    frequency_per_mm: Floats
    """The centres of the cells, along either axis."""
    signals: dict[str, Floats]
    """By task, in mm. For an asymmetric object, the RMS over the four quadrants."""
    noise: Floats
    """Quantum and electronic, in (1/mm)^2 mm^2."""
    clutter: Floats

    @property
    def cell_area(self) -> float:
        """With its three mirror images."""
        return float(16 * self.frequency_per_mm[0] ** 2)

    def integral(self, spectrum: Floats) -> float:
        return self.cell_area * float(spectrum.sum())


class SliceTables:
    def __init__(self, chain: Chain, grid: Grid, tasks: Mapping[str, Task], clutter: Clutter) -> None:
        self._grid, self._tasks = grid, tasks
        fr, fz = grid.along_vane, grid.unfolded
        gain = chain.signal(fr, fz)
        self._noise = grid.fold(chain.noise(fr, fz))
        self._clutter = grid.fold(gain**2 * clutter(np.hypot(fr[:, np.newaxis], fz)))
        self._signals = {
            name: [grid.fold(gain * term.upright(fr[:, np.newaxis], fz), term.parity[1]) for term in task.terms]
            for name, task in tasks.items()
        }

    def spectra(self, scan: Scan, overlap_mm: Floats) -> SliceSpectra:
        """`overlap_mm` is `vane_overlap_mm` at the grid's `along_vane`."""
        grid, weights, angles = self._grid, scan.paired_weights, scan.angles[: scan.half]
        fr, cosines = grid.along_vane, np.abs(np.cos(angles))

        def laid_on_fx(values: Floats, parity: int = 1) -> Floats:
            cells = np.zeros((len(fr), grid.cells))
            _spread(cosines, weights, np.ascontiguousarray(np.atleast_2d(values), np.float32), parity, cells)
            return cells.T

        plain, signals = laid_on_fx(np.ones(scan.half)), {}
        for name, task in self._tasks.items():
            parts: dict[tuple[int, int], Floats] = {}
            for term, table in zip(task.terms, self._signals[name], strict=True):
                matrix = plain
                if term.across:
                    fy = np.multiply.outer([fr, -fr], np.sin(angles))
                    matrix = laid_on_fx(term.across(np.outer(fr, cosines), fy).mean(axis=0), term.parity[0])
                parts[term.parity] = parts.get(term.parity, 0) + matrix @ table
            first, *others = parts.values()
            signals[name] = np.sqrt(sum((part**2 for part in others), first**2)) if others else first
        noise = laid_on_fx(scan.weights[: scan.half]) @ self._noise
        clutter = laid_on_fx(overlap_mm) @ self._clutter
        return SliceSpectra(grid.folded, signals, noise, clutter)


@kernel
def _spread(cosines: Floats, weights: Floats, values: Floats, parity: int, folded: Floats) -> None:
    """Share each bin of each vane between the two cells of fx that it may cover, and fold those as `Grid.fold` does.

    `values[bin, view]` may have one row for all bins.
    """
    bins, cells = folded.shape
    widths = 0.5 * cosines + 1e-300
    bins_per_cell, unfolded = 1 / widths, np.empty(bins // 2 + 1)
    firsts, within, beyond = np.empty(len(widths), np.uint32), np.empty(len(widths)), np.empty(len(widths))
    for radial in range(bins):
        row = values[min(radial, len(values) - 1)]
        for view in range(len(widths)):
            first = np.floor(radial * widths[view])
            firsts[view] = np.int32(first)
            amount = 0.5 * weights[view] * row[view]
            beyond[view] = amount * max(radial + 1 - (first + 1) * bins_per_cell[view], 0.0)
            within[view] = amount - beyond[view]
        unfolded[:] = 0
        for view in range(len(widths)):
            unfolded[firsts[view]] += within[view]
            if beyond[view]:
                unfolded[firsts[view] + 1] += beyond[view]
        for start in range(0, bins // 2, 2 * cells):
            for cell in range(cells):
                folded[radial, cell] += unfolded[start + cell] + parity * unfolded[start + 2 * cells - 1 - cell]
