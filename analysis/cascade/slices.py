"""Stage 12 for the coronal slice. Each view fills one vane of frequency space, so the integral over fy is exact:
a matrix lays the vanes onto fx, and multiplies a table over (fr, fz) that does not depend on the scan."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.cascade.chain import Chain
from tomobench.analysis.cascade.clutter import Clutter, vane_overlap_mm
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

    def spectra(self, scan: Scan, length_mm: float) -> SliceSpectra:
        """`length_mm` is the clutter's extent along the rays."""
        grid, weights, angles = self._grid, scan.paired_weights, scan.angles[: scan.half]
        fr, cosines = grid.along_vane, np.abs(np.cos(angles))

        def laid_on_fx(values: Floats, parity: int = 1) -> Floats:
            cells = np.zeros((len(fr), len(grid.unfolded) + 1))
            _spread(cosines, np.atleast_2d(values * weights), cells)
            return grid.fold(cells[:, :-1], parity).T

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
        clutter = laid_on_fx(vane_overlap_mm(scan, length_mm, fr)) @ self._clutter
        return SliceSpectra(grid.folded, signals, noise, clutter)


@kernel
def _spread(cosines: Floats, weights: Floats, cells: Floats) -> None:
    """Share each bin of each vane between the cells of fx that it covers. `weights[bin, view]` may have one row."""
    for radial in range(len(cells)):
        row, values = cells[radial], weights[min(radial, len(weights) - 1)]
        for view in range(len(cosines)):
            width = 0.5 * cosines[view] + 1e-300
            cell = np.uint32(radial * width)
            beyond = max(radial + 1 - (cell + 1) / width, 0.0)
            row[cell] += 0.5 * values[view] * (1 - beyond)
            row[cell + np.uint32(1)] += 0.5 * values[view] * beyond
