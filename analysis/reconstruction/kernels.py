"""The backprojector's compiled loops.

The voxels of one line along z share their two detector columns and their distance weight, and land on evenly spaced
rows. So z is the inner loop, views are stored column by column, and sums are kept as `[y, x, z]`. Positions on a
column are as in `vector_step`. Indices are unsigned where it matters, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, njit, uint32, uint64

from tomobench.analysis.reconstruction.vector_step import FRACTION_BITS, NATIVE_LANES, PAIR, add_register
from tomobench.core.arrays import Floats, Integers
from tomobench.core.kernels import kernel

LANES = NATIVE_LANES or 8
MOST_LOADS = 3
SHORTEST_RUN = 4  # thinner slabs are quicker slice by slice
_WIDEST_BLENDED_STEP = 8 * PAIR
_COLUMN, _LEFT, _RIGHT, _POSITION, _STEP, _ODD_WEIGHT = range(6)
_FAR = 2.0**48  # a position beyond any detector, yet safe to multiply by a count of voxels

# A call for each line of voxels would cost as much as a short line.
_inlined = njit(forceinline=True, fastmath={"contract"}, error_model="numpy")


class Optics(NamedTuple):
    """Where voxels land. Scales hold at the rotation axis; positions count from the start of a stored column."""

    sad_mm: float
    columns_per_mm: float
    central_column: float
    last_column: float
    central_position: float
    first_voxel_position: float
    """From the central ray."""
    voxel_step: float
    lowest: int
    highest: int
    """The positions of the zeros just before the first row and just after the last."""


@kernel
def store_rows(view: Floats, lines: Floats, first_pair: int) -> None:
    """Put `lines[row, column]` in `view[column, even or odd, pair]`."""
    rows, columns, start = uint64(lines.shape[0]), uint64(lines.shape[1]), uint64(first_pair)
    # By way of a copy with an odd row length: going down a column of `lines` would hit one set of the cache.
    staged = np.zeros((rows + uint64(1), columns | uint64(17)), np.float32)
    for row in range(rows):
        for column in range(columns):
            staged[row, column] = lines[row, column]
    for column in range(columns):
        for pair in range((rows + uint64(1)) >> uint64(1)):
            view[column, 0, start + pair] = staged[pair + pair, column]
            view[column, 1, start + pair] = staged[pair + pair + uint64(1), column]


@kernel
def add_views(
    sums: Floats, starts: Integers, places_mm: Floats, depth: int, views: Floats, angles_rad: Floats, optics: Optics,
    vector: bool,
) -> None:  # fmt: skip
    """Add `views` to one tile: the lines `sums[start : start + depth]`, which stand at `places_mm[(x, y), line]`."""
    data, half = views.reshape(-1), views.shape[3]
    blended = np.empty(2 * half, np.float32)
    shadows, pairs = np.empty((6, len(starts)), np.float32), np.empty((2, len(starts)), np.uint32)
    lowest, highest = optics.lowest, optics.highest
    for view in range(len(angles_rad)):
        _cast_shadows(shadows, places_mm, angles_rad[view], optics)
        if depth < SHORTEST_RUN or optics.voxel_step > _WIDEST_BLENDED_STEP:
            _add_by_slice(sums, starts, depth, views[view], shadows, pairs, optics)
            continue
        for line in range(len(starts)):
            left, right = shadows[_LEFT, line], shadows[_RIGHT, line]
            position, step = int64(shadows[_POSITION, line]), int64(shadows[_STEP, line])
            first, stop = 0, depth
            if position < lowest or position + (depth - 1) * step > highest:
                first, stop = max(0, -((position - lowest) // step)), min(depth, (highest - position) // step + 1)
            if left + right == 0 or stop <= first:
                continue
            column = (view * views.shape[1] + int64(shadows[_COLUMN, line])) * 2 * half
            if vector and (LANES - 1) * step <= (MOST_LOADS * LANES - 1) * PAIR:
                _add_by_register(sums, starts[line], first, stop, data, column, half, position, step, left, right)
            else:
                _add_portably(sums, starts[line], first, stop, data, column, half, position, step, left, right, blended)


@kernel
def _cast_shadows(shadows: Floats, places_mm: Floats, angle_rad: float, optics: Optics) -> None:
    """For each line: its left column, the weights of that and the next, its first position and its step."""
    cos, sin, sad = float32(np.cos(angle_rad)), float32(np.sin(angle_rad)), float32(optics.sad_mm)
    for line in range(places_mm.shape[1]):
        x, y = places_mm[0, line], places_mm[1, line]
        scale = sad / (sad - x * sin + y * cos)
        landing = float32(optics.central_column) + float32(optics.columns_per_mm) * scale * (x * cos + y * sin)
        column = min(max(landing, float32(0)), float32(optics.last_column))
        weight = scale * scale if column == landing else float32(0)
        position = float32(optics.central_position) + float32(optics.first_voxel_position) * scale
        shadows[_COLUMN, line] = np.floor(column)
        shadows[_RIGHT, line] = weight * (column - np.floor(column))
        shadows[_LEFT, line] = weight - weight * (column - np.floor(column))
        shadows[_POSITION, line] = min(max(position, float32(-_FAR)), float32(_FAR))
        shadows[_STEP, line] = min(max(float32(optics.voxel_step) * scale, float32(1)), float32(_FAR))


@kernel
def _add_by_slice(
    sums: Floats, starts: Integers, depth: int, view: Floats, shadows: Floats, pairs: Integers, optics: Optics
) -> None:
    """Across the lines instead of along them, for single slices and for voxels that lie many rows apart."""
    data, half = view.reshape(-1), int32(view.shape[2])
    beside = uint64(2 * half)
    for z in range(depth):
        for line in range(len(starts)):
            position = shadows[_POSITION, line] + float32(z) * shadows[_STEP, line]
            pair = min(max(position, float32(optics.lowest)), float32(optics.highest)) * float32(1 / PAIR)
            column, nearest = int32(shadows[_COLUMN, line]) * 2 * half, int32(pair + float32(0.5))
            pairs[0, line], pairs[1, line] = column + nearest, column + half + int32(pair)
            shadows[_ODD_WEIGHT, line] = float32(2) * abs(pair - float32(nearest))
        for line in range(len(starts)):
            left, right, even, odd = shadows[_LEFT, line], shadows[_RIGHT, line], pairs[0, line], pairs[1, line]
            even_value = left * data[even] + right * data[even + beside]
            odd_value = left * data[odd] + right * data[odd + beside]
            sums[uint64(starts[line] + z)] += even_value + shadows[_ODD_WEIGHT, line] * (odd_value - even_value)


@_inlined  # type: ignore[untyped-decorator]
def _add_by_register(
    sums: Floats, at: int, first: int, stop: int, data: Floats, column: int, half: int, position: int, step: int,
    left: float, right: float,
) -> None:  # fmt: skip
    """Whole registers, so a few voxels beyond `first` and `stop` read the margin's zeros or write to padding."""
    first -= first % LANES
    if step <= PAIR:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, 1)
    elif (LANES - 1) * step <= (2 * LANES - 1) * PAIR:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, 2)
    else:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, MOST_LOADS)


@_inlined  # type: ignore[untyped-decorator]
def _add_portably(
    sums: Floats, at: int, first: int, stop: int, data: Floats, column: int, half: int, position: int, step: int,
    left: float, right: float, blended: Floats,
) -> None:  # fmt: skip
    """Blend the two columns first, in a loop that any CPU vectorises, and then interpolate between rows."""
    position += first * step
    pair = position >> FRACTION_BITS
    position -= pair * PAIR
    even, odd, beside = uint64(column + pair), uint64(column + pair + half), uint64(2 * half)
    for j in range(uint64(((position + (stop - first - 1) * step) >> FRACTION_BITS) + 2)):
        blended[j + j] = left * data[even + j] + right * data[even + beside + j]
        blended[j + j + uint64(1)] = left * data[odd + j] + right * data[odd + beside + j]
    row, rows_per_voxel = uint64(position) << uint64(33 - FRACTION_BITS), uint64(step) << uint64(33 - FRACTION_BITS)
    for z in range(uint64(at + first), uint64(at + stop)):
        below = row >> uint64(32)
        low, high = blended[below], blended[below + uint64(1)]
        sums[z] += low + float32(uint32(row)) * float32(2.0**-32) * (high - low)
        row += rows_per_voxel
