"""From a scan to a finished volume: alignment, binning, slabs, units and the file."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tomobench.analysis.images import ImageSource
from tomobench.analysis.reconstruction.alignment import AxisEstimate, estimate_axis
from tomobench.analysis.reconstruction.backprojection import check_grid, fdk, load_kernels
from tomobench.analysis.reconstruction.filtering import Filter
from tomobench.analysis.reconstruction.scan import Grid, Scan, load_scan
from tomobench.analysis.reconstruction.volume_files import write_volume
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent

SLAB_VOXELS = 2**27
_MOST_VOXELS_IN_MEMORY = 2**31
_TRUSTED_CORRELATION = 0.95
_HARMLESS_OFFSET_PIXELS = 0.5
_DARKEST_LINE_INTEGRAL = 30.0


@dataclass(frozen=True)
class Reconstruction:
    volume: Floats | None
    """`[z, y, x]`, or None if it went to a file."""
    units: str
    grid: Grid
    scan: Scan
    """As used: binned, and with the column offset that was applied."""
    axis: AxisEstimate | None
    """What a full turn showed of the rotation axis, if that was clear."""
    central_slices: tuple[Floats, Floats, Floats]
    """Axial `[y, x]`, coronal `[z, x]` and sagittal `[z, y]`."""
    reconstruct_s: float
    """Reading, filtering and backprojecting the views."""
    notes: tuple[str, ...]


def reconstruct(
    scan: Scan | ImageSource,
    *,
    shape: tuple[int, int, int] | None = None,
    voxel_mm: float | None = None,
    centre_mm: tuple[float, float, float] | None = None,
    filter: Filter = "hann",
    binning: int = 1,
    extend_truncated: bool = True,
    find_axis: bool = True,
    water_per_mm: float | None = None,
    out: str | Path | None = None,
    progress: Progress = silent,
) -> Reconstruction:
    """FDK in 1/mm, or in HU if `water_per_mm` is given. `shape` is (z, y, x) and `centre_mm` is (x, y, z).

    Images that do not carry their geometry go through `load_scan` first. With `find_axis`, a full turn that clearly
    shows the axis over half a pixel from where the geometry puts it is reconstructed about the axis that it shows.
    With `out`, the volume goes slab by slab to a .npy, .tif or .h5 file.
    """
    if water_per_mm is not None and not 0.001 <= water_per_mm <= 2:
        raise InputError(f"Water does not attenuate {water_per_mm} per mm. At 60 keV the value is 0.0206.")
    scan = scan if isinstance(scan, Scan) else load_scan(scan)
    axis = estimate_axis(scan) if find_axis and scan.orbit.full_turn else None
    notes = tuple(_doubts(scan, axis))
    axis = axis if axis and axis.correlation >= _TRUSTED_CORRELATION else None
    geometry = scan.geometry
    if axis and abs(axis.column_offset_mm - geometry.column_offset_mm) > _HARMLESS_OFFSET_PIXELS * geometry.pitch_mm:
        scan = scan.with_column_offset(axis.column_offset_mm)
    scan = scan.binned(binning)
    grid = scan.grid(shape=shape, voxel_mm=voxel_mm, centre_mm=centre_mm)
    check_grid(scan, grid)
    if out is None and math.prod(grid.shape) > _MOST_VOXELS_IN_MEMORY:
        raise InputError(f"A volume of {grid.shape} voxels is too large to return. Give a file to write it to.")

    slabs = _Slabs(grid, partial(fdk, scan, filter=filter, extend_truncated=extend_truncated), water_per_mm, progress)
    units, volume = "1/mm" if water_per_mm is None else "HU", None
    if out is None:
        volume = slabs.joined()
    else:
        write_volume(Path(out), slabs.slices(), grid, units)
    return Reconstruction(volume, units, grid, scan, axis, slabs.central_slices, slabs.seconds, notes)


def _doubts(scan: Scan, axis: AxisEstimate | None) -> Iterator[str]:
    # `load_scan` refuses what is surely counts. This is for dim ones, and for a scan made by other means.
    if scan.read(0).mean() > _DARKEST_LINE_INTEGRAL:
        yield "These look like counts, not line integrals. Bring them in with tomobench import, with darks and flats."
    if axis and axis.reversed_correlation > max(_TRUSTED_CORRELATION, 0.001 + (2 + axis.correlation) / 3):
        yield "Opposed rays agree better if the stage turned the other way. Try the angles with their signs changed."


class _Slabs:
    """Reconstructs a grid a range of z at a time, and keeps its three central slices."""

    def __init__(
        self, grid: Grid, solve: Callable[..., list[Floats]], water_per_mm: float | None, progress: Progress
    ) -> None:
        self._grid, self._solve, self._water_per_mm, self._progress = grid, solve, water_per_mm, progress
        depth, height, width = grid.shape
        count = min(depth, math.ceil(depth * height * width / SLAB_VOXELS))
        self._ranges = [slice(depth * i // count, depth * (i + 1) // count) for i in range(count)]
        empty = partial(np.empty, dtype=np.float32)
        self.central_slices = empty((height, width)), empty((depth, width)), empty((depth, height))
        self.seconds = 0.0

    def slices(self) -> Iterator[Floats]:
        for index in range(len(self._ranges)):
            # Copies, so that a writer which holds on to its last slice does not hold a whole slab.
            yield from map(np.copy, self._slab(index))

    def joined(self) -> Floats:
        if len(self._ranges) == 1:
            return self._slab(0)
        return np.fromiter(self.slices(), np.dtype((np.float32, self._grid.shape[1:])), self._grid.shape[0])

    def _slab(self, index: int) -> Floats:
        def progress(label: str, done: int, total: int) -> None:
            self._progress(label, index * total + done, len(self._ranges) * total)

        span = self._ranges[index]
        load_kernels()
        start_s = time.perf_counter()
        (slab,) = self._solve([self._grid.slab(span)], progress=progress)
        self.seconds += time.perf_counter() - start_s
        if self._water_per_mm is not None:
            slab *= 1000 / self._water_per_mm
            slab -= 1000
        z, y, x = (side // 2 for side in self._grid.shape)
        axial, coronal, sagittal = self.central_slices
        coronal[span], sagittal[span] = slab[:, y], slab[:, :, x]
        if span.start <= z < span.stop:
            axial[:] = slab[z - span.start]
        return slab
