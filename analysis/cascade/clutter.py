"""Anatomical clutter: its power spectrum, and how much of it neighbouring views share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.special import sici

from tomobench.analysis.cascade.scan import Scan
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.kernels import kernel
from tomobench.core.settings import Settings
from tomobench.core.tables import read_table


class PowerLaw(Settings):
    """kappa / (f^2 + f0^2)^(beta / 2), in (1/mm)^2 mm^3. The defaults are those that Gang et al. print."""

    kappa: NonNegativeFloat = 3.72e-7
    beta: float = Field(default=2.76, ge=0, le=8)
    f0_per_mm: PositiveFloat = 0.01
    """About one over the object's size. Without it the clutter's variance would depend on the grid."""

    def __call__(self, frequency_per_mm: Floats) -> Floats:
        return self.kappa * (frequency_per_mm**2 + self.f0_per_mm**2) ** (-self.beta / 2)


@dataclass(frozen=True)
class MeasuredClutter:
    """The radial 3D spectrum of the object itself, in (1/mm)^2 mm^3. It is level below its first frequency, and
    beyond its last it falls as f^-4, as that of any object with sharp surfaces does."""

    frequency_per_mm: Floats
    power: Floats

    def __post_init__(self) -> None:
        frequency, power = np.asarray(self.frequency_per_mm), np.asarray(self.power)
        paired = frequency.ndim == 1 and frequency.size > 1 and frequency.shape == power.shape
        if not (paired and np.isfinite([frequency, power]).all() and (np.diff(frequency, prepend=0) > 0).all()):
            raise InputError("A clutter spectrum needs two or more rising frequencies above 0, each with a power.")
        if power.min() <= 0:
            raise InputError("A clutter spectrum must be above 0 at every frequency. Remove the empty bins.")

    def __call__(self, frequency_per_mm: Floats) -> Floats:
        known = np.log(self.frequency_per_mm)
        wanted = np.log(np.maximum(frequency_per_mm, self.frequency_per_mm[0]))
        return np.asarray(np.exp(np.interp(wanted, known, np.log(self.power)) - 4 * np.maximum(wanted - known[-1], 0)))


Clutter: TypeAlias = PowerLaw | MeasuredClutter


def read_clutter(path: Path) -> MeasuredClutter:
    """From a table with the columns frequency_per_mm and nps."""
    table = read_table(path, ("frequency_per_mm", "nps"))
    return MeasuredClutter(table.numbers("frequency_per_mm"), table.numbers("nps"))


def path_length_mm(scan: Scan, width_mm: float, depth_mm: float) -> float:
    """L: the mean extent of a box along the central rays. Its inverse is the thickness of a view's vane."""
    per_mm = np.maximum(np.abs(np.sin(scan.angles)) / width_mm, np.abs(np.cos(scan.angles)) / depth_mm)
    return float(np.average(1 / per_mm, weights=scan.weights))


def vane_overlap_mm(scan: Scan, length_mm: float, fr: Floats, fan: float = 0.0) -> Floats:
    """K `[fr, view]`, for the views of the scan's first half; the second half mirrors them.

    Dense views give 1 / fr. Above fr = 2 / (L step) it is 3, 5, ... times that: streaks from distant clutter.
    A ray at an angle to the central one meets its opposite at twice that angle more. K is the mean over rays
    up to `fan` radians to either side.
    """
    turn = np.arange(scan.views) * scan.step
    apart = np.abs((turn + np.pi / 2) % np.pi - np.pi / 2).astype(np.float32) + np.float32(1e-12)
    rate = (np.pi * length_mm * fr).astype(np.float32)
    # The kernel divides by the phase, which makes these sines the sinc function by view lag.
    sines = np.outer(rate, apart)
    np.sin(sines, out=sines)
    if fan:
        opposed = np.cos(turn) < 0
        phase, reach = np.outer(rate, apart[opposed]).astype(float), 2 * fan * rate[:, np.newaxis].astype(float)
        sines[:, opposed] = phase * (sici(phase + reach)[0] - sici(phase - reach)[0]) / (2 * reach)
    changes = np.diff(scan.weights, prepend=0, append=0)
    places = np.flatnonzero(np.abs(changes) > 1e-9 * scan.step)
    overlap = np.zeros((len(fr), scan.half), np.float32)
    _convolve(sines, 1 / rate, 1 / apart, places, length_mm * changes[places], overlap)
    return overlap


@kernel
def _convolve(sines: Floats, by_row: Floats, by_lag: Floats, places: Integers, changes: Floats, out: Floats) -> None:
    """Convolve each row, which is even in the lag, with weights that change only at `places`: most scans have few."""
    views, half = sines.shape[1], out.shape[1]
    running, total = np.empty(2 * views), np.empty(half)
    for row in range(len(out)):
        partial = -0.5 * sines[row, 0] * by_lag[0]
        for lag in range(views):
            partial += np.float64(sines[row, lag] * by_lag[lag])
            running[views + lag], running[views - 1 - lag] = partial, -partial
        total[:] = 0
        for index in range(len(places)):
            change, shifted = changes[index], running[views - places[index] :]
            for view in range(half):
                total[view] += change * shifted[view]
        for view in range(half):
            out[row, view] = max(total[view] * by_row[row], 0.0)
