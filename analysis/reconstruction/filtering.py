"""Weighting and ramp-filtering the rows of a view."""

from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft

from tomobench.analysis.reconstruction.orbit import smooth_rise
from tomobench.analysis.reconstruction.scan import Scan
from tomobench.analysis.reconstruction.truncation import continuation
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

Filter: TypeAlias = Literal["hann", "ramp"]

_HALF_FAN_OFFSET = 0.1  # of the detector's width


class RowFilter:
    """Filters rows of a scan's views so that backprojecting them gives 1/mm."""

    def __init__(self, scan: Scan, rows: slice, filter: Filter, extend_truncated: bool) -> None:
        if filter not in ("hann", "ramp"):
            raise InputError(f"There is no filter {filter}. Choose from: hann, ramp.")
        geometry = scan.geometry
        across_mm = geometry.columns_mm(scan.frame_shape[1])
        along_mm = geometry.rows_mm(scan.frame_shape[0])[rows, np.newaxis]
        self._filter, self._extend_truncated = filter, extend_truncated
        self._pixel_mm = geometry.pitch_mm / geometry.magnification
        self._cosines = (geometry.sdd_mm / np.sqrt(geometry.sdd_mm**2 + across_mm**2 + along_mm**2)).astype(np.float32)
        weights = scan.orbit.weights(np.arctan(across_mm / geometry.sdd_mm)) / self._pixel_mm

        # A detector set to one side sees the outer rays once a turn, and its filtered rows reach as far on the other.
        self._added = (0, 0)
        left_mm, right_mm = -across_mm[0], across_mm[-1]
        displaced = abs(geometry.column_offset_mm) > _HALF_FAN_OFFSET * (left_mm + right_mm)
        if scan.orbit.full_turn and displaced and min(left_mm, right_mm) > 0:
            from_near_side_mm = across_mm + left_mm if right_mm > left_mm else right_mm - across_mm
            weights *= 2 * smooth_rise(from_near_side_mm, 2 * min(left_mm, right_mm))  # opposed rays add up to 2
            added = round(abs(right_mm - left_mm) / geometry.pitch_mm)
            self._added = (added, 0) if right_mm > left_mm else (0, added)
        self._weights = weights.astype(np.float32)
        self.columns = len(across_mm) + sum(self._added)
        self.first_column_mm = float(across_mm[0] - self._added[0] * geometry.pitch_mm)

    def __call__(self, view: int, lines: Floats, rows: slice) -> Floats:
        """Filter `lines`, which are `rows` counted from the first row given to the constructor."""
        count, columns = lines.shape
        before = after = lines[:, :0]
        if self._extend_truncated:
            before, after = continuation(lines, self._pixel_mm), continuation(lines[:, ::-1], self._pixel_mm)
        reach = max(before.shape[1], after.shape[1], *self._added)
        padded = np.zeros((count, fft.next_fast_len(2 * (columns + reach), real=True)), np.float32)
        weights = self._cosines[rows] * self._weights[view]
        np.multiply(lines, weights, out=padded[:, :columns])
        if reach:
            padded[:, columns : columns + after.shape[1]] = after * weights[:, -1:]
            padded[:, ::-1][:, : before.shape[1]] = before * weights[:, :1]
        spectrum = fft.rfft(padded, overwrite_x=True)
        spectrum.view(np.float32)[:] *= _response(padded.shape[1], self._filter)
        filtered: Floats = fft.irfft(spectrum, padded.shape[1], overwrite_x=True)
        return (np.roll(filtered, self._added[0], axis=1) if self._added[0] else filtered)[:, : self.columns]


@lru_cache(maxsize=64)
def _response(length: int, filter: Filter) -> Floats:
    """For unit pitch, each value twice: for the real and the imaginary part.

    The ramp is built in space, because sampling |f| itself would shift the reconstruction's level.
    """
    lag = np.minimum(np.arange(length), length - np.arange(length))
    ramp = np.where(lag % 2, -1 / (np.pi * np.maximum(lag, 1)) ** 2, 0.25 * (lag == 0))
    window = np.cos(np.pi * fft.rfftfreq(length)) ** 2 if filter == "hann" else 1.0
    return np.repeat(fft.rfft(ramp).real * window, 2).astype(np.float32)
