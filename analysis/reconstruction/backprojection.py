"""Filtering a scan's views a few at a time, and adding them to grids of voxels."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from tomobench.analysis.reconstruction import kernels
from tomobench.analysis.reconstruction.filtering import Filter, RowFilter
from tomobench.analysis.reconstruction.scan import Grid, Scan
from tomobench.analysis.reconstruction.vector_step import NATIVE_LANES, PAIR
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import core_count, thread_map

_FILTERED_BYTES = 24 * 2**20
_ROWS_AT_ONCE = 64  # their transforms stay in the cache
_TILE_VOXELS = 2**17
_TASKS_PER_CORE = 8


def fdk(
    scan: Scan,
    grids: Sequence[Grid],
    *,
    filter: Filter = "hann",
    extend_truncated: bool = True,
    portable: bool = False,
    progress: Progress = silent,
) -> list[Floats]:
    """One volume `[z, y, x]` in 1/mm for each grid. Each view is read once, and only the rows needed are filtered.

    The result is linear in the views unless `extend_truncated` finds rows that the object fills to their ends.
    `portable` leaves the CPU's vector step unused.
    """
    for grid in grids:
        check_grid(scan, grid)
    if scan.frame_shape[0] == 1:  # a sinogram's row is its slice, wherever it lay on the detector
        scan = Scan(scan.read, scan.frame_shape, scan.angles_deg, scan.geometry.model_copy(update={"row_offset_mm": 0}))
        grids = [Grid(grid.shape, grid.voxel_mm, (*grid.centre_mm[:2], 0.0)) for grid in grids]
    views = _FilteredViews(scan, grids, filter, extend_truncated)
    volumes = [_Sums(grid, views.optics(grid), bool(NATIVE_LANES) and not portable) for grid in grids]
    count = len(scan.angles_deg)
    for first in range(0, count, len(views.held)):
        indices = range(first, min(first + len(views.held), count))
        _run([partial(views.load, slot, view) for slot, view in enumerate(indices)])
        angles_rad = np.radians(scan.angles_deg[indices], dtype=float)
        _run([partial(volume.add, tile, views.held, angles_rad) for volume in volumes for tile in volume.tiles])
        progress("Reconstructing", indices.stop, count)
    del views
    return [volume.finished() for volume in volumes]


@cache
def load_kernels() -> None:
    """Compile the kernels, or fetch them from disk, so that a timing can leave that out."""
    view = np.ones((2, 8), np.float32)
    scan = Scan(lambda _: view, (2, 8), np.array([0.0, 90.0]), Geometry(sad_mm=10, sdd_mm=10, pitch_mm=1))
    fdk(scan, [scan.grid()])


def check_grid(scan: Scan, grid: Grid) -> None:
    if grid.radius_mm > 0.95 * scan.geometry.sad_mm:
        raise InputError(
            f"The volume reaches {grid.radius_mm:.4g} mm from the axis, and the source circles at "
            f"{scan.geometry.sad_mm:g} mm. Make the volume smaller, and check that all lengths are in mm."
        )
    if scan.frame_shape[1] < 2:
        raise InputError("The views are one column wide. Give them as [view, row, column].")
    if scan.frame_shape[0] == 1 and grid.shape[0] > 1:
        raise InputError(f"A sinogram of one row gives one slice. Use the shape 1,{grid.shape[1]},{grid.shape[2]}.")


class _FilteredViews:
    """A few views as `[view, column, even or odd, pair of rows]`, with zeros around so that no read needs a check."""

    def __init__(self, scan: Scan, grids: Sequence[Grid], filter: Filter, extend_truncated: bool) -> None:
        self._scan, geometry = scan, scan.geometry
        self._rows = _rows_needed(scan, grids)
        self._row_count = self._rows.stop - self._rows.start
        self._filter = RowFilter(scan, self._rows, filter, extend_truncated)
        widest_mm = max(float(_magnifications(geometry, grid).max()) * grid.voxel_mm for grid in grids)
        pairs_per_voxel = widest_mm / geometry.pitch_mm / 2
        self._margin = 2 + math.ceil(kernels.LANES * min(pairs_per_voxel, kernels.MOST_LOADS + 0.5))
        # An odd count of cache lines keeps neighbouring columns from evicting each other.
        half = 16 * (math.ceil((self._row_count / 2 + 2 * self._margin) / 16) | 1)
        # Spare columns take the reads that run past the end of the last one.
        shape = self._filter.columns + 3, 2, half
        count = max(_FILTERED_BYTES // (4 * math.prod(shape)) // core_count(), 4) * core_count()
        self.held = np.zeros((min(count, len(scan.angles_deg)), *shape), np.float32)

    def load(self, slot: int, view: int) -> None:
        image = self._scan.read(view)[self._rows]
        for first in range(0, self._row_count, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            kernels.store_rows(self.held[slot], self._filter(view, image[rows], rows), self._margin + first // 2)

    def optics(self, grid: Grid) -> kernels.Optics:
        geometry = self._scan.geometry
        pixels_per_mm, row = geometry.magnification / geometry.pitch_mm, PAIR // 2
        first_row_mm = geometry.rows_mm(self._scan.frame_shape[0])[self._rows.start]
        return kernels.Optics(
            sad_mm=float(geometry.sad_mm),
            columns_per_mm=pixels_per_mm,
            central_column=-self._filter.first_column_mm / geometry.pitch_mm,
            last_column=self._filter.columns - 1.0,
            central_position=self._margin * PAIR - float(first_row_mm) / geometry.pitch_mm * row,
            first_voxel_position=float(grid.axes_mm[0][0]) * pixels_per_mm * row,
            voxel_step=grid.voxel_mm * pixels_per_mm * row,
            lowest=self._margin * PAIR - row,
            highest=self._margin * PAIR + self._row_count * row,
        )


class _Sums:
    """A grid's voxels as `[y, x, z]`, in tiles whose sums and shadows fit in a core's cache."""

    def __init__(self, grid: Grid, optics: kernels.Optics, vector: bool) -> None:
        self._depth, height, width = grid.shape
        self._optics, self._vector = optics, vector
        padded = self._depth + (-self._depth % kernels.LANES if self._depth >= kernels.SHORTEST_RUN else 0)
        self._sums = _aligned_zeros(height * width * padded).reshape(height, width, padded)
        lines = np.arange(height * width).reshape(height, width)
        places_mm = np.array(np.meshgrid(grid.axes_mm[2], grid.axes_mm[1]), np.float32)
        tall = min(height, max(4, math.isqrt(_TILE_VOXELS // max(padded, 64))))
        wide = max(4, _TILE_VOXELS // max(padded, 64) // tall)
        windows = [np.s_[y : y + tall, x : x + wide] for y in range(0, height, tall) for x in range(0, width, wide)]
        self.tiles = [(lines[at].ravel() * padded, places_mm[:, *at].reshape(2, -1).copy()) for at in windows]

    def add(self, tile: tuple[Integers, Floats], views: Floats, angles_rad: Floats) -> None:
        kernels.add_views(self._sums.reshape(-1), *tile, self._depth, views, angles_rad, self._optics, self._vector)

    def finished(self) -> Floats:
        volume = np.empty((self._depth, *self._sums.shape[:2]), np.float32)
        _run([partial(np.copyto, volume[:, y], plane[:, : self._depth].T) for y, plane in enumerate(self._sums)])
        return volume


def _magnifications(geometry: Geometry, grid: Grid) -> Floats:
    return np.array([geometry.sdd_mm / (geometry.sad_mm + side * grid.radius_mm) for side in (1, -1)])


def _rows_needed(scan: Scan, grids: Sequence[Grid]) -> slice:
    geometry, rows = scan.geometry, scan.frame_shape[0]
    reach_mm = np.array([np.outer(_magnifications(geometry, grid), grid.axes_mm[0][[0, -1]]) for grid in grids])
    reach = (reach_mm - geometry.rows_mm(rows)[0]) / geometry.pitch_mm
    return slice(int(np.clip(np.floor(reach.min()), 0, rows - 1)), int(np.clip(np.ceil(reach.max()), 0, rows - 1)) + 1)


def _aligned_zeros(count: int) -> Floats:
    """Starting on a cache line, so that no register straddles two."""
    spacious = np.zeros(count + 16, np.float32)
    return spacious[-spacious.ctypes.data % 64 // 4 :][:count]


def _run(jobs: Sequence[Callable[[], None]]) -> None:
    """In a few batches for each core, since one job can be shorter than a hand-over between threads."""
    size = math.ceil(len(jobs) / (_TASKS_PER_CORE * core_count()))
    list(thread_map(lambda first: [job() for job in jobs[first : first + size]], range(0, len(jobs), size)))
