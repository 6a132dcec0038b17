"""Finding where the rotation axis lands on the detector."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tomobench.analysis.reconstruction.scan import Scan
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.threads import thread_map

_MOST_VIEWS = 180
_CENTRAL_ROWS = 4
_LEAST_OVERLAP = 0.1  # of the detector's width
_LEAST_CONTRAST = 0.001  # of the largest variance in any overlap


@dataclass(frozen=True)
class AxisEstimate:
    column_offset_mm: float
    """The value for the geometry: where the image's centre lies, seen from the axis."""
    correlation: float
    """Between rays and their opposites at that offset. Near 1 for a sound estimate."""
    reversed_correlation: float
    """The same, had the stage turned the other way."""


def estimate_axis(scan: Scan) -> AxisEstimate:
    """A full turn measures each ray of the central plane twice, from opposite ends. Find the offset that pairs them."""
    if not scan.orbit.full_turn:
        raise InputError("Finding the rotation axis needs a full turn. Scan one, and give its offset for shorter arcs.")
    order = np.argsort(scan.angles_deg % 360)
    scan = scan.subset(order[:: -(-len(order) // _MOST_VIEWS)])
    rows = np.argsort(np.abs(scan.geometry.rows_mm(scan.frame_shape[0])))[:_CENTRAL_ROWS]
    sinogram = np.array(list(thread_map(lambda view: scan.read(view)[rows].mean(axis=0), range(len(scan.angles_deg)))))
    sinogram = sinogram.astype(float) - sinogram.mean(dtype=float)
    angles_deg, columns = scan.angles_deg % 360, scan.frame_shape[1]

    def paired(geometry: Geometry, direction: int) -> tuple[float, float]:
        fan_deg = direction * np.degrees(np.arctan(geometry.columns_mm(columns) / geometry.sdd_mm))
        later = [
            np.interp(angles_deg + 180 + 2 * fan, angles_deg, column, period=360)
            for fan, column in zip(fan_deg, sinogram.T, strict=True)
        ]
        index_sum, correlation = _best_mirror(sinogram, np.transpose(later))
        return (columns - 1 - index_sum) / 2 * geometry.pitch_mm, correlation

    for _ in range(3):  # each ray's fan angle depends a little on the offset sought
        offset_mm, correlation = paired(scan.geometry, 1)
        scan = scan.with_column_offset(offset_mm)
    return AxisEstimate(offset_mm, correlation, paired(scan.geometry, -1)[1])


def _best_mirror(first: Floats, second: Floats) -> tuple[float, float]:
    """The k for which `first[:, j]` is most like `second[:, k - j]`, and their correlation where they overlap."""
    columns = first.shape[1]
    length = 2 * columns - 1

    def summed(a: Floats, b: Floats) -> Floats:
        return np.asarray(fft.irfft((fft.rfft(a, 2 * columns) * fft.rfft(b, 2 * columns)).mean(axis=0))[:length])

    ones = np.ones((1, columns))
    overlap = summed(ones, ones)
    means = [summed(one.mean(axis=0, keepdims=True), ones) / overlap for one in (first, second)]
    squares = [summed(np.mean(one**2, axis=0, keepdims=True), ones) / overlap for one in (first, second)]
    variance = (squares[0] + squares[1]) / 2 - ((means[0] + means[1]) / 2) ** 2
    mismatch = (squares[0] + squares[1]) / 2 - summed(first, second) / overlap
    usable = (overlap >= _LEAST_OVERLAP * columns) & (variance > _LEAST_CONTRAST * variance.max()) & (variance > 0)
    score = np.divide(mismatch, variance, out=np.ones(length), where=usable)
    best = int(np.argmin(score))
    if not 0 < best < length - 1 or not usable[best - 1 : best + 2].all():
        return columns - 1.0, 0.0
    before, at, after = score[best - 1 : best + 2]
    return best + float((before - after) / (2 * (before - 2 * at + after))), float(1 - at)
