"""Exact intervals for the SNR of Gaussian data (Wunderlich, Noo, Gallas and Heilbrun 2015, and their earlier work)."""

from collections.abc import Callable

import numpy as np
from scipy import special

from tomobench.analysis.statistics.intervals import TAIL, Estimate
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_BISECTIONS = 60


def snr_of_known_signal(plug_in: Floats, *, dof: int, unknowns: int) -> Estimate:
    """From `plug_in` = s' S^-1 s, where the covariance S has `dof` degrees of freedom. The SNR is unbiased."""
    chi_squared = special.chdtri(dof - unknowns + 1, [1 - TAIL, TAIL])
    return Estimate(
        np.sqrt(plug_in) * _unbiasing(dof, unknowns), np.sqrt(np.multiply.outer(plug_in, chi_squared) / dof)
    )


def snr_of_measured_signal(plug_in: float, *, absent: int, present: int, unknowns: int) -> Estimate:
    """Where s is the difference of two class means and S is pooled over them (noncentral F). SNR^2 is unbiased."""
    dof, noise = absent + present - 2, 1 / absent + 1 / present
    denominator_dof = dof - unknowns + 1
    f_statistic = plug_in / noise * denominator_dof / (dof * unknowns)

    def cdf(snr: float) -> float:
        return float(special.ncfdtr(unknowns, denominator_dof, snr**2 / noise, f_statistic))

    unbiased = plug_in * (dof - unknowns - 1) / dof - unknowns * noise
    return Estimate(np.sqrt(max(unbiased, 0.0)), _inverted(cdf, 0.0, 4 * np.sqrt(plug_in) + 10))


def snr_of_scores(absent: Floats, present: Floats) -> Estimate:
    """The unbiased SNR of a fixed template, from its independent scores on each class (noncentral t)."""
    dof, noise = len(absent) + len(present) - 2, np.sqrt(1 / len(absent) + 1 / len(present))
    squares = len(absent) * absent.var() + len(present) * present.var()
    if dof < 2 or not squares > 0:
        raise InputError("An SNR needs at least four scores, which must vary within a class.")
    plain = (present.mean() - absent.mean()) / np.sqrt(squares / dof)

    def cdf(snr: float) -> float:
        return float(special.nctdtr(dof, snr / noise, plain / noise))

    reach = 4 * abs(plain) + 10
    return Estimate(plain * _unbiasing(dof, 1), _inverted(cdf, -reach, reach))


def _unbiasing(dof: int, unknowns: int) -> float:
    """One over the mean of sqrt(dof / chi-squared), with dof - unknowns + 1 degrees of freedom."""
    return float(np.sqrt(2 / dof) * special.poch((dof - unknowns) / 2, 0.5))


def _inverted(cdf: Callable[[float], float], lowest: float, highest: float) -> Floats:
    """The parameters at which the observation lies in either tail. `cdf` falls as the parameter rises."""
    ends = []
    for probability in (1 - TAIL, TAIL):
        low, high = lowest, highest
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if cdf(middle) > probability else (low, middle)
        ends.append(low)
    return np.array(ends)
