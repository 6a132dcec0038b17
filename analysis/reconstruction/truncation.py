"""Continuing rows past the detector's sides, where an object is wider than the beam.

A row that stops short has a step at its end, which the ramp filter turns into a bright rim and a raised level. The
row is continued by the water cylinder that meets its value and slope. A cylinder's squared line integral is a
parabola, whose curvature depends only on the attenuation.
"""

import math
from functools import cache

import numpy as np

from tomobench.analysis.reconstruction.orbit import smooth_rise
from tomobench.core.arrays import Floats
from tomobench.core.kernels import kernel

_TRUNCATED_ABOVE = 0.05  # the line integral at the end of a row: 2.5 mm of water
_END_PIXELS = 4
_WATER_PER_MM = 0.02


def continuation(lines: Floats, pixel_mm: float) -> Floats:
    """What lies beyond the first column of `lines[row, column]`, going outward: at most as many columns again."""
    columns = lines.shape[1]
    if columns < 2 * _END_PIXELS or lines[:, 0].max() <= _TRUNCATED_ABOVE:
        return lines[:, :0]
    ends = np.array(lines[:, : 2 * max(_END_PIXELS, columns // 32)], np.float32, order="C")
    return _cylinders(ends, (2 * _WATER_PER_MM * pixel_mm) ** 2, _fade(columns))


@cache
def _fade(columns: int) -> Floats:
    return smooth_rise(np.arange(columns)[::-1], columns / 2).astype(np.float32)


@kernel
def _cylinders(ends: Floats, curvature: float, fade: Floats) -> Floats:
    """The slope comes from the mean squares of the two halves of `ends`."""
    rows, span = ends.shape[0], ends.shape[1] // 2
    heights, falls, reach = np.zeros(rows, np.float32), np.zeros(rows, np.float32), 0.0
    for row in range(rows):
        end = gain = 0.0
        for column in range(span):
            end += ends[row, column] / _END_PIXELS if column < _END_PIXELS else 0.0
            gain += ends[row, span + column] ** 2 - ends[row, column] ** 2
        if min(end, ends[row, 0]) > _TRUNCATED_ABOVE:
            fall = max(gain / span**2 + curvature * (2 * span - 1), 0.0)
            height = max(end**2 - fall * (_END_PIXELS - 1) / 2, 0.0)
            heights[row], falls[row] = height, fall
            reach = max(reach, (math.sqrt(fall**2 + 4 * curvature * height) - fall) / (2 * curvature))
    beyond = np.empty((rows, int(min(reach, len(fade)))), np.float32)
    for row in range(rows):
        for column in range(beyond.shape[1]):
            outward = np.float32(np.int32(column + 1))
            squared = heights[row] - outward * (falls[row] + np.float32(curvature) * outward)
            beyond[row, column] = fade[column] * np.sqrt(max(squared, np.float32(0)))
    return beyond
