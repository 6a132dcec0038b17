"""Conversions among d', the area under the ROC curve and the proportion correct (Gang et al. 2011, Eqs. 26-28).

All assume normal decision variables of equal variance, and take numbers or arrays.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from tomobench.analysis.statistics import auc_from_snr, snr_from_auc
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_WIDEST_DPRIME = 16.0  # beyond it, a proportion correct rounds to 0 or 1
_BISECTIONS = 48

az_from_dprime = auc_from_snr


def dprime_from_az(az: ArrayLike) -> Floats:
    """Infinite at an A_z of 0 or 1."""
    return snr_from_auc(_probability(az, "A_z"))


def proportion_correct_from_dprime(dprime: ArrayLike, alternatives: int) -> Floats:
    """The chance that the signal outscores all the other alternatives of a forced choice."""
    if alternatives < 2:
        raise InputError(f"A forced choice needs at least 2 alternatives, not {alternatives}.")
    nodes, weights = _normal_quadrature()
    scores = np.asarray(dprime, dtype=float)[..., np.newaxis] + nodes
    return np.asarray(np.minimum(np.exp((alternatives - 1) * log_ndtr(scores)) @ weights, 1.0))


def dprime_from_proportion_correct(proportion: ArrayLike, alternatives: int) -> Floats:
    """Negative below chance, and infinite where every answer is right or every answer is wrong."""
    target = _probability(proportion, "A proportion correct")
    dprime = np.zeros_like(target)
    for step in _WIDEST_DPRIME / 2.0 ** np.arange(1, _BISECTIONS):
        dprime = dprime + step * np.sign(target - proportion_correct_from_dprime(dprime, alternatives))
    return np.select([target == 0, target == 1], [-np.inf, np.inf], dprime)


def _probability(value: ArrayLike, name: str) -> Floats:
    probability = np.asarray(value, dtype=float)
    if not np.all((probability >= 0) & (probability <= 1)):
        raise InputError(f"{name} lies between 0 and 1, not {probability}. Give a fraction, not a percentage.")
    return probability


@cache
def _normal_quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(96)
    return nodes, weights / weights.sum()
