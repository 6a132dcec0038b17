"""Proportion correct, d' and A_z from forced choices, with intervals that allow for shared readers and regions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from tomobench.analysis.fourier import az_from_dprime, dprime_from_proportion_correct
from tomobench.analysis.statistics import Estimate, t_quantile
from tomobench.analysis.statistics.intervals import TAIL
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError


@dataclass(frozen=True)
class ChoicePerformance:
    correct: int
    answers: int
    readers: int
    effective_answers: float
    """The number of independent answers that would be as informative."""
    proportion_correct: Estimate
    dprime: Estimate
    az: Estimate


def forced_choice_performance(
    correct: Floats, *, alternatives: int, regions: Integers | None = None, binomial: bool = False
) -> ChoicePerformance:
    """From `correct[reader, trial]`: 1, 0, or NaN where there is no answer.

    `regions[trial, alternative]` numbers the regions shown, the present one first. `binomial` takes all
    answers as independent, as Gang et al. did. Otherwise the Clopper-Pearson interval is taken at an effective number
    of answers (Korn and Graubard 1998), from the U-statistic variance over readers and regions.
    """
    answered = np.isfinite(correct)
    if correct.ndim != 2 or not answered.any() or not np.isin(correct[answered], (0, 1)).all():
        raise InputError("Forced choices must be [reader, trial] of 1, 0 or NaN, with at least one answer.")
    readers, trials = answered.any(axis=1), answered.any(axis=0)
    shown = np.arange(trials.sum())[:, np.newaxis] if regions is None else regions[trials]
    right, count = int(np.nansum(correct)), int(answered.sum())
    effective = count if binomial else _effective_answers(correct[readers][:, trials], shown)
    proportion = _clopper_pearson(right / count, effective)
    dprime = proportion.mapped(partial(dprime_from_proportion_correct, alternatives=alternatives))
    return ChoicePerformance(
        right, count, int(readers.sum()), effective, proportion, dprime, dprime.mapped(az_from_dprime)
    )


def _clopper_pearson(proportion: float, count: float) -> Estimate:
    right, wrong = proportion * count, (1 - proportion) * count
    low = special.betaincinv(right, wrong + 1, TAIL) if right else 0.0
    high = special.betaincinv(right + 1, wrong, 1 - TAIL) if wrong else 1.0
    return Estimate(np.asarray(proportion), np.array([low, high]))


def _effective_answers(correct: Floats, regions: Integers) -> float:
    answered = np.isfinite(correct)
    readers, trials = correct.shape
    count, proportion = int(answered.sum()), float(np.nanmean(correct))
    separate_trials = min(len(np.unique(part)) / len(part.T) for part in (regions[:, :1], regions[:, 1:]) if part.size)
    if readers == 1 and separate_trials == trials:
        return count
    overlap = _overlap(regions)
    pairs = _unrelated_products(answered.astype(float), overlap)
    if not pairs.all() or proportion in (0, 1) or separate_trials < 2:
        return separate_trials  # no spread to learn from, so suppose that answers on the same regions always agree
    for_these_readers, for_any_readers = -_unrelated_products(np.nan_to_num(correct - proportion), overlap) / pairs
    independent = proportion * (1 - proportion) / count
    # What regions and readers add to the variance is itself uncertain, as it rests on few of them.
    added = np.maximum([for_these_readers - independent, for_any_readers - for_these_readers], 0)
    widening = (t_quantile([separate_trials - 1, max(readers - 1, 1)]) / t_quantile(count - 1)) ** 2
    return max(1.0, float(count * independent / (independent + added @ widening)))


def _overlap(regions: Integers) -> Any:
    """Which pairs of trials have a region in common, as a sparse matrix."""
    from scipy import sparse

    trial = np.repeat(np.arange(len(regions)), regions.shape[1])
    shows = sparse.csr_array((np.ones(regions.size), (trial, regions.ravel())))
    return (shows @ shows.T) > 0


def _unrelated_products(values: Floats, overlap: Any) -> Floats:
    """Sums of products of two values with no region in common: of any two readers, and of two different readers."""

    def over_separate_trials(rows: Floats) -> float:
        return float(np.sum(rows.sum(axis=1) ** 2) - np.sum(rows * (rows @ overlap)))

    total = over_separate_trials(values.sum(axis=0, keepdims=True))
    return np.array([total, total - over_separate_trials(values) if len(values) > 1 else total])
