"""Detectability from the channel outputs `[case, channel]` of measured present and absent images."""

from collections.abc import Callable, Sequence

import numpy as np

from tomobench.analysis.channelized.outputs import channel_snr, two_class_discriminant
from tomobench.analysis.detectability import Detectability, HeldOutScores
from tomobench.analysis.statistics import Estimate, snr_of_scores, wilcoxon_auc
from tomobench.core.arrays import Floats

_GROUPS = 50
_LEAST_SNR = 1e-6  # ratios are taken on a logarithmic scale


def measured_detectability(absent: Floats, present: Floats, trained: Sequence[int] | None) -> Detectability:
    """The unbiased estimate; or, if only the first `trained` of each class train it, one template's own performance.

    The result's template is in the channels' space.
    """
    if trained is None:
        return _unbiased(absent, present)
    template = two_class_discriminant(absent[: trained[0]], present[: trained[1]]).template
    scores = absent[trained[0] :] @ template, present[trained[1] :] @ template
    auc = wilcoxon_auc(*scores)
    held_out = HeldOutScores(scores[0][None], scores[1][None], Estimate(auc.value[None], auc.ci[None]))
    snr, interval = np.array([_snr_t(*scores)]), snr_of_scores(*scores).ci[None]
    note = "This is the SNR of one trained template, which lies below that of the best one."
    return Detectability(
        ("measured",), snr, interval, "holdout", template, _left_out(_snr_t, *scores), (note,), held_out=held_out
    )


def _unbiased(absent: Floats, present: Floats) -> Detectability:
    snr, found = channel_snr(absent, present), two_class_discriminant(absent, present)
    with_noise = float(channel_snr(absent, present, discount_signal_noise=False).value)
    note = f"Counting the measured signal's own noise as signal, as IQmodelo's estimate does, gives {with_noise:.6f}."
    left_out = _left_out(lambda *classes: two_class_discriminant(*classes).plug_in ** 0.5, absent, present)
    # Removing the bias takes a constant from SNR^2, so the SNR varies more, in proportion, than the plug-in value.
    value = max(float(snr.value), _LEAST_SNR)
    deviations = np.clip((left_out**2 / found.plug_in - 1) * (with_noise / value) ** 2 / 2, -5, 5)
    return Detectability(
        ("measured",), snr.value[None], snr.ci[None], "sample", found.template, value * np.exp(deviations), (note,)
    )


def _snr_t(absent: Floats, present: Floats) -> float:
    """Park et al. 2010, Eq. 2.8."""
    return float((present.mean() - absent.mean()) / np.sqrt((absent.var(ddof=1) + present.var(ddof=1)) / 2))


def _left_out(statistic: Callable[[Floats, Floats], float], absent: Floats, present: Floats) -> Floats:
    """`[group, 1]`: the statistic without one group of cases from each class."""
    groups = min(len(absent), len(present), _GROUPS)
    values = [
        statistic(*(cases[np.arange(len(cases)) % groups != group] for cases in (absent, present)))
        for group in range(groups)
    ]
    return np.maximum(values, _LEAST_SNR)[:, np.newaxis]
