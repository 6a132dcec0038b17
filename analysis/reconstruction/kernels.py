"""The backprojector's compiled loops.

The voxels of one line along z share their two detector columns and their distance weight, and land on evenly spaced
rows. So z is the inner loop, views are stored column by column, and sums are kept as `[y, x, z]`. Positions on a
column are as in `vector_step`. Indices are unsigned where it matters, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, uint64

from tomobench.analysis.reconstruction.vector_step import FRACTION_BITS, NATIVE_LANES, PAIR, add_register
from tomobench.core.arrays import Floats
from tomobench.core.kernels import kernel

LANES = NATIVE_LANES or 8
MOST_LOADS = 3
SHORTEST_RUN = 3  # fewer voxels along z than this are quicker one by one
_WIDEST_BLENDED_STEP = 8 * PAIR
_FAR = 2.0**48  # a position beyond any detector, yet safe to multiply by a count of voxels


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
    pairs, start = lines.shape[0] // 2, uint64(first_pair)
    for column in range(lines.shape[1]):
        for pair in range(pairs):
            view[column, 0, start + uint64(pair)] = lines[2 * pair, column]
            view[column, 1, start + uint64(pair)] = lines[2 * pair + 1, column]
        if lines.shape[0] % 2:
            view[column, 0, start + uint64(pairs)] = lines[2 * pairs, column]


@kernel
def add_views(
    sums: Floats, starts: Floats, places_mm: Floats, depth: int, views: Floats, angles_rad: Floats, optics: Optics,
    vector: bool,
) -> None:  # fmt: skip
    """Add `views` to one tile: the lines `sums[start : start + depth]`, which stand at `places_mm[(x, y), line]`."""
    data, half = views.reshape(-1), views.shape[3]
    blended = np.empty(2 * half, np.float32)
    shadows = np.empty((5, len(starts)), np.float32)
    lowest, highest = optics.lowest, optics.highest
    for view in range(len(angles_rad)):
        _cast_shadows(shadows, places_mm, angles_rad[view], optics)
        for line in range(len(starts)):
            left, right = shadows[1, line], shadows[2, line]
            if left + right == 0:
                continue
            column = (view * views.shape[1] + int64(shadows[0, line])) * 2 * half
            position, step = int64(shadows[3, line]), int64(shadows[4, line])
            first, stop = 0, depth
            if position < lowest or position + (depth - 1) * step > highest:
                first, stop = max(0, -((position - lowest) // step)), min(depth, (highest - position) // step + 1)
            if stop - first < SHORTEST_RUN or step > _WIDEST_BLENDED_STEP:
                _add_singly(sums, starts[line], first, stop, data, column, half, position, step, left, right)
            elif vector and (LANES - 1) * step <= (MOST_LOADS * LANES - 1) * PAIR:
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
        column = float32(optics.central_column) + float32(optics.columns_per_mm) * scale * (x * cos + y * sin)
        weight = scale * scale if (column >= 0) & (column <= float32(optics.last_column)) else float32(0)
        position = float32(optics.central_position) + float32(optics.first_voxel_position) * scale
        shadows[0, line] = np.floor(column)
        shadows[2, line] = weight * (column - np.floor(column))
        shadows[1, line] = weight - weight * (column - np.floor(column))
        shadows[3, line] = min(max(position, float32(-_FAR)), float32(_FAR))
        shadows[4, line] = min(max(float32(optics.voxel_step) * scale, float32(1)), float32(_FAR))


@kernel
def _add_by_register(
    sums: Floats, at: int, first: int, stop: int, data: Floats, column: int, half: int, position: int, step: int,
    left: float, right: float,
) -> None:  # fmt: skip
    """Whole registers, so a few voxels beyond `first` and `stop` read the margin's zeros or write to padding."""
    first -= first % LANES
    if (LANES - 1) * step <= (LANES - 1) * PAIR:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, 1)
    elif (LANES - 1) * step <= (2 * LANES - 1) * PAIR:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, 2)
    else:
        for z in range(first, stop, LANES):
            add_register(sums, at + z, data, column, half, position + z * step, step, left, right, LANES, MOST_LOADS)


@kernel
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
    row, rows_per_voxel = float32(position * (2 / PAIR)), float32(step * (2 / PAIR))
    for z in range(int32(stop - first)):
        here = row + float32(int32(z)) * rows_per_voxel
        below = np.uint32(int32(here))
        low = blended[below]
        sums[uint64(at + first + z)] += low + (here - float32(int32(here))) * (blended[below + uint64(1)] - low)


@kernel
def _add_singly(
    sums: Floats, at: int, first: int, stop: int, data: Floats, column: int, half: int, position: int, step: int,
    left: float, right: float,
) -> None:  # fmt: skip
    for z in range(first, stop):
        here, beside = position + z * step, uint64(2 * half)
        even = uint64(column + ((here + PAIR // 2) >> FRACTION_BITS))
        odd = uint64(column + half + (here >> FRACTION_BITS))
        even_value = left * data[even] + right * data[even + beside]
        odd_value = left * data[odd] + right * data[odd + beside]
        weight = abs(float32(int32(here << (32 - FRACTION_BITS)))) * float32(2.0**-31)
        sums[uint64(at + z)] += even_value + weight * (odd_value - even_value)
