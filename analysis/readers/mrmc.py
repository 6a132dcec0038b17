"""Multi-reader multi-case AUC and its U-statistic variance, for any design (Gallas and Brown 2008).

A success is 1, 1/2 or 0 for a reader, an absent case and a present case, and an AUC is the mean success. The product
of two successes that share neither reader nor case is an unbiased estimate of the product of their expectations, so a
covariance is the product of two AUCs less the mean of all such products. Inclusion and exclusion over what is shared
give that mean from a few marginal sums.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tomobench.analysis.readers.ratings import Ratings
from tomobench.analysis.statistics import placements, t_quantile
from tomobench.core.arrays import Floats, Integers, Mask
from tomobench.core.errors import InputError

MAX_COMPARISONS = 2 * 10**10
_BLOCK = 2**21
_FACTORS = "rap"  # reader, absent case, present case

_Sums: TypeAlias = Mapping[str, float]
"""Sums over the pairs of observations that share (at least) the factors in the key."""


@dataclass(frozen=True)
class ReaderAuc:
    """An AUC, or a difference of two. Where the variance estimate is not positive, what follows from it is NaN."""

    value: float
    variance: float
    dof: float
    p_value: float
    """Two-sided, against an AUC of one half or a difference of zero."""
    ci: tuple[float, float]

    @property
    def se(self) -> float:
        return math.sqrt(self.variance) if self.variance >= 0 else math.nan


@dataclass(frozen=True)
class ReaderStudyResult:
    auc: dict[str, ReaderAuc]
    """By modality. With one reader, the variance is over cases alone."""
    differences: dict[tuple[str, str], ReaderAuc]
    """First minus second, for each pair of modalities."""
    by_reader: dict[str, dict[str, float]]
    """AUC by modality and reader."""
    cases: dict[str, tuple[int, int]]
    """The absent and the present cases read in each modality."""
    fully_crossed: bool


@dataclass(frozen=True)
class _Covariance:
    value: float
    components: Floats
    """The variance that each factor brings by itself, by plain moments. They serve only for the degrees of freedom."""
    dof: Floats


def reader_study_auc(ratings: Ratings) -> ReaderStudyResult:
    """Each reader counts in proportion to the pairs of cases that they read, as in iMRMC."""
    absent, present = ratings.scores[..., ~ratings.truth], ratings.scores[..., ratings.truth]
    _check_size(absent, present)
    names = ratings.modalities
    by_reader, cases, means = {}, {}, []
    for name, low, high in zip(names, absent, present, strict=True):
        pairs = _pairs_read(name, ratings.readers, np.isfinite(low), np.isfinite(high))
        cases[name] = int(np.isfinite(low).any(axis=0).sum()), int(np.isfinite(high).any(axis=0).sum())
        if min(cases[name]) < 2:
            raise InputError(
                f"Modality {name} needs two or more absent and two or more present cases; it has {cases[name][0]} and "
                f"{cases[name][1]}. Check its spelling, the truth column and the selection."
            )
        by_reader[name] = {ratings.readers[r]: _auc(low[r], high[r]) for r in np.flatnonzero(pairs).tolist()}
        means.append(float(np.average(list(by_reader[name].values()), weights=pairs[pairs > 0])))
    covariances = {
        (i, j): _covariance(absent[[i, j]], present[[i, j]])
        for i, j in combinations_with_replacement(range(len(names)), 2)
    }
    return ReaderStudyResult(
        auc={name: _inferred(means[i], [(1, covariances[i, i])], limits=(0, 1)) for i, name in enumerate(names)},
        differences={
            (names[i], names[j]): _inferred(
                means[i] - means[j],
                [(1, covariances[i, i]), (1, covariances[j, j]), (-2, covariances[i, j])],
                limits=(-1, 1),
            )
            for i, j in combinations(range(len(names)), 2)
        },
        by_reader=by_reader,
        cases=cases,
        fully_crossed=bool(np.isfinite(ratings.scores).all()),
    )


def _check_size(absent: Floats, present: Floats) -> None:
    modalities, readers, _ = absent.shape
    if (
        modalities > 50
        or readers > 2000
        or math.comb(modalities + 1, 2) * absent[0].size * present.shape[-1] > MAX_COMPARISONS
    ):
        raise InputError(
            f"{modalities} modalities, {readers} readers and {absent.shape[-1] + present.shape[-1]} cases are past the "
            f"limits (50, 2,000, and {MAX_COMPARISONS:.0e} comparisons). Check the columns, or select fewer rows."
        )


def _pairs_read(modality: str, readers: Sequence[str], absent: Mask, present: Mask) -> Integers:
    for reader in np.flatnonzero(absent.any(axis=1) != present.any(axis=1))[:1]:
        raise InputError(
            f"Reader {readers[reader]} rated only {'absent' if absent[reader].any() else 'present'} cases in modality "
            f"{modality}, which gives no AUC. Check the spelling of both names, or delete those rows."
        )
    return np.asarray(absent.sum(axis=1) * present.sum(axis=1))


def _auc(absent: Floats, present: Floats) -> float:
    return float(placements(absent[np.isfinite(absent)], present[np.isfinite(present)])[1].mean())


def _covariance(absent: Floats, present: Floats) -> _Covariance:
    """Of the AUCs of two modalities, from their scores `[modality, reader, case]`."""
    products, counts = _product_sums(absent, present), _product_counts(absent, present)
    moments = {shared: products[shared] / count for shared, count in counts.items() if count}
    # A lone reader cannot stand for readers in general.
    factors = _FACTORS if counts["r"] < counts[""] else "ap"
    unshared = _sharing_none(counts, factors)
    value = moments[""] - _sharing_none(products, factors) / unshared if unshared else math.nan
    components = np.array([moments.get(factor, moments[""]) - moments[""] for factor in _FACTORS])
    dof = [round(counts[""] / counts[factor] - 1) if counts[factor] else 0 for factor in _FACTORS]
    return _Covariance(value, components, np.array(dof, dtype=float))


def _sharing_none(sums: _Sums, factors: str) -> float:
    return float(sum((-1) ** len(shared) * total for shared, total in sums.items() if set(shared) <= set(factors)))


def _product_sums(absent: Floats, present: Floats) -> _Sums:
    """A block of absent cases at a time. Successes are doubled meanwhile, so that they fit in bytes."""
    sums: Counter[str] = Counter()
    by_present = np.zeros(present.shape)
    step, high = max(1, _BLOCK // present.size), present[:, :, np.newaxis, :]
    for start in range(0, absent.shape[-1], step):
        low = absent[:, :, start : start + step, np.newaxis]
        block = (high > low).view(np.uint8) + (high >= low).view(np.uint8)
        by_absent = block.sum(axis=3, dtype=np.uint32)
        by_present += block.sum(axis=2, dtype=np.uint32)
        sums["rap"] += int((block[0] * block[1]).sum(dtype=np.uint32))
        sums.update(_dots(ap=block.sum(axis=1, dtype=np.uint16), ra=by_absent, a=by_absent.sum(axis=1)))
    by_reader = by_present.sum(axis=2)
    sums.update(_dots(rp=by_present, p=by_present.sum(axis=1), r=by_reader, **{"": by_reader.sum(axis=1)}))
    return {shared: total / 4 for shared, total in sums.items()}


def _product_counts(absent: Floats, present: Floats) -> _Sums:
    """The number of terms in each sum, from the pairs of cases that each two readers have."""

    def pairs(scores: Floats, factor: str) -> dict[str, Floats]:
        first, second = np.isfinite(scores).astype(float)
        return {factor: first @ second.T, "": np.outer(first.sum(axis=1), second.sum(axis=1))}

    counts: dict[str, float] = {}
    for (a, of_absent), (p, of_present) in product(pairs(absent, "a").items(), pairs(present, "p").items()):
        both = of_absent * of_present
        counts |= {a + p: float(both.sum()), "r" + a + p: float(both.trace())}
    return counts


def _dots(**marginals: NDArray[Any]) -> dict[str, float]:
    return {shared: float(np.vdot(*both.astype(float))) for shared, both in marginals.items()}


def _inferred(value: float, terms: list[tuple[int, _Covariance]], *, limits: tuple[int, int]) -> ReaderAuc:
    """Student's interval, with Satterthwaite's degrees of freedom over readers and both kinds of case."""
    variance = sum(weight * term.value for weight, term in terms)
    if not variance > 1e-14:
        return ReaderAuc(value, round(variance, 14), math.nan, math.nan, (math.nan, math.nan))
    components = np.sum([weight * term.components for weight, term in terms], axis=0)
    levels = np.min([term.dof for weight, term in terms if weight > 0], axis=0)
    random = levels > 0
    spread = np.sum(components[random] ** 2 / levels[random] ** 3)
    dof = max(variance**2 / max(spread, 1e-300), min(levels[random], default=1.0))
    reach = float(t_quantile(dof)) * math.sqrt(variance)
    p_value = 2 * special.stdtr(dof, -abs(value - sum(limits) / 2) / math.sqrt(variance))
    return ReaderAuc(value, variance, dof, p_value, (max(value - reach, limits[0]), min(value + reach, limits[1])))
