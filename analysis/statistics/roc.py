"""ROC curves and the Wilcoxon area under them. Higher scores mean "present", and a tie counts half."""

import numpy as np
from scipy import special

from tomobench.analysis.statistics.intervals import TAIL, Estimate, t_quantile
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError


def placements(absent: Floats, present: Floats) -> tuple[Floats, Floats]:
    """For each absent and each present score, the share of the other class with which it is in the right order."""

    def share_below(scores: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (
            2 * len(others)
        )

    return 1 - share_below(absent, present), share_below(present, absent)


def delong(absent: Floats, present: Floats) -> tuple[float, float]:
    """The Wilcoxon AUC of independent scores, and its variance (DeLong et al. 1988)."""
    if min(len(absent), len(present)) < 2:
        raise InputError(f"An AUC needs two or more scores of each class, not {len(absent)} and {len(present)}.")
    shares = placements(absent, present)
    return float(shares[1].mean()), float(sum(share.var(ddof=1) / len(share) for share in shares))


def auc_interval(auc: float, variance: float, *, cases: int) -> Estimate:
    """A logit interval, which stays inside 0 to 1. `cases` is the size of the smaller class.

    Scores that separate completely have no variance. So many disjoint pairs were then all in order, which has
    probability AUC^cases, and that bounds the AUC.
    """
    if auc in (0.0, 1.0):
        bound = TAIL ** (1 / cases)
        return Estimate(np.asarray(auc), np.array([bound, 1.0] if auc else [0.0, 1 - bound]))
    reach = special.ndtri([TAIL, 1 - TAIL]) * np.sqrt(variance) / (auc * (1 - auc))
    return Estimate(np.asarray(auc), special.expit(special.logit(auc) + reach))


def wilcoxon_auc(absent: Floats, present: Floats) -> Estimate:
    """The AUC of independent scores, with DeLong's interval."""
    return auc_interval(*delong(absent, present), cases=min(len(absent), len(present)))


def clustered_auc(absent: Floats, present: Floats, absent_owners: Integers, present_owners: Integers) -> Estimate:
    """The AUC where scores with one owner, numbered from 0, may be correlated (Obuchowski 1997).

    With an owner for each score, the variance is DeLong's.
    """
    shares = placements(absent, present)
    auc, owners = float(shares[1].mean()), int(max(absent_owners.max(), present_owners.max())) + 1
    influence = np.zeros(owners)
    for share, owner in zip(shares, (absent_owners, present_owners), strict=True):
        clusters = len(np.unique(owner))
        influence += np.bincount(owner, share - auc, owners) / len(share) * np.sqrt(clusters / (clusters - 1))
    widening = t_quantile(owners - 1) / special.ndtri(1 - TAIL)
    return auc_interval(auc, float(np.sum((influence * widening) ** 2)), cases=min(len(absent), len(present)))


def roc_curve(absent: Floats, present: Floats) -> tuple[Floats, Floats]:
    """The false and the true positive fraction at every threshold, from (0, 0) to (1, 1)."""
    thresholds = np.append(np.inf, np.unique(np.concatenate([absent, present]))[::-1])

    def share_at_or_above(scores: Floats) -> Floats:
        return 1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)

    return share_at_or_above(absent), share_at_or_above(present)
