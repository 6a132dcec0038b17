"""Anatomical clutter: its power spectrum, and how much of it neighbouring views share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy import fft

from tomobench.analysis.cascade.scan import Scan
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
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


def vane_overlap_mm(scan: Scan, length_mm: float, fr: Floats) -> Floats:
    """K `[fr, view]`, for the views of the scan's first half; the second half mirrors them.

    Dense views give 1 / fr. Above fr = 2 / (L step) it is 3, 5, ... times that: streaks from distant clutter.
    """
    views, half = scan.views, scan.half
    apart = (np.arange(views) * scan.step + np.pi / 2) % np.pi - np.pi / 2
    phase = np.outer((np.pi * length_mm * fr).astype(np.float32), np.abs(apart).astype(np.float32)) + np.float32(1e-9)
    # A convolution over the view index, with just the lags from -(views - 1) to half - 1.
    size = fft.next_fast_len(views + half, real=True)
    lags = np.zeros((len(fr), size), np.float32)
    sinc = np.sin(phase) / phase
    lags[:, :half] = sinc[:, :half]
    lags[:, size - views + 1 :] = sinc[:, :0:-1]
    weights = fft.rfft((length_mm * scan.weights).astype(np.float32), size)
    return np.asarray(np.maximum(fft.irfft(fft.rfft(lags) * weights, size)[:, :half], 0))
