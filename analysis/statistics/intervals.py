"""The jackknife over realizations, for positive figures of merit and their ratios."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from tomobench.core.arrays import Floats

TAIL = 0.025
"""The probability beyond each end of an interval."""
LEAVES_OUT = "Intervals are 95% and cover sampling only: they leave out error in dose and calibration."


@dataclass(frozen=True)
class Estimate:
    """A value of any shape, and its 95% interval `[..., (low, high)]`."""

    value: Floats
    ci: Floats

    def mapped(self, increasing: Callable[[Floats], Floats]) -> "Estimate":
        return Estimate(increasing(self.value), increasing(self.ci))


def auc_from_snr(snr: ArrayLike) -> Floats:
    """The area under the ROC curve of normally distributed scores."""
    return np.asarray(special.ndtr(np.divide(snr, np.sqrt(2))))


def snr_from_auc(auc: ArrayLike) -> Floats:
    """SNR_AUC (Park et al. 2010, Eq. 2.7), which is infinite at an AUC of 1."""
    return np.asarray(np.sqrt(2) * special.ndtri(auc))


def t_quantile(dof: ArrayLike) -> Floats:
    """The half-width of a 95% interval, in standard errors."""
    return np.asarray(special.stdtrit(dof, 1 - TAIL))


def left_out_variances(squares: Floats) -> tuple[Floats, Floats]:
    """The unbiased variance, and what it would be without each realization (three or more).

    `squares[realization, ...]` is that realization's mean squared deviation from the mean of all realizations.
    """
    count, total = len(squares), squares.sum(axis=0)
    remaining = np.maximum(total - squares * count / (count - 1), total * 1e-12)
    return total / (count - 1), remaining / (count - 2)


def jackknife_variance(left_out: Floats) -> Floats:
    """The variance of a statistic, from its values `[realization, ...]` with each realization left out in turn."""
    return np.asarray((len(left_out) - 1) * left_out.var(axis=0))


def jackknife_estimate(value: Floats, left_out: Floats) -> Estimate:
    """Student's interval for a positive statistic, on the logarithmic scale."""
    return _spread(value, jackknife_variance(np.log(left_out)), len(left_out) - 1)


def ratio_estimate(top: Floats, top_left_out: Floats, bottom: Floats, bottom_left_out: Floats) -> Estimate:
    """The ratio of two positive statistics.

    Equal numbers of realizations are paired in order, which gains precision where they are shared and is still valid
    where they are not. Unequal numbers are taken as independent (Welch).
    """
    if len(top_left_out) == len(bottom_left_out):
        return jackknife_estimate(top / bottom, top_left_out / bottom_left_out)
    parts = [(jackknife_variance(np.log(values)), len(values) - 1) for values in (top_left_out, bottom_left_out)]
    variance = parts[0][0] + parts[1][0]
    return _spread(top / bottom, variance, variance**2 / sum(part**2 / dof for part, dof in parts))


def _spread(value: Floats, log_variance: Floats, dof: ArrayLike) -> Estimate:
    half_width = t_quantile(dof) * np.sqrt(log_variance)
    return Estimate(value, value[..., np.newaxis] * np.exp(np.multiply.outer(half_width, [-1, 1])))
