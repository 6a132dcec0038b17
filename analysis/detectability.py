"""What a linear observer's analysis returns, and the ratio between two systems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from tomobench.analysis.images import Images
from tomobench.analysis.statistics import Estimate, auc_from_snr, ratio_estimate, roc_curve, snr_from_auc
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError


@dataclass(frozen=True)
class HeldOutScores:
    """A trained template's scores `[signal, case]` on regions that it has not seen, and their Wilcoxon AUC."""

    absent: Floats
    present: Floats
    auc: Estimate

    @property
    def snr_auc(self) -> Estimate:
        return self.auc.mapped(snr_from_auc)


@dataclass(frozen=True)
class Detectability:
    """Each array has one entry for each signal; an interval is 95%, `[signal, (low, high)]`."""

    labels: tuple[str, ...]
    snr: Floats
    snr_ci: Floats
    estimator: str
    """The one that gave the answer, which need not be the one asked for: see `notes`."""
    templates: Floats = field(repr=False)
    """`[signal, view, row, column]`."""
    left_out: Floats = field(repr=False)
    """`[realization, signal]`: the jackknife's SNRs, each without one realization."""
    notes: tuple[str, ...] = ()
    doubt: Floats = field(default_factory=lambda: np.zeros(2), repr=False)
    """What the self-checks added below and above the jackknife's interval, as logarithms."""
    held_out: HeldOutScores | None = field(default=None, repr=False)

    @property
    def auc(self) -> Floats:
        """Wilcoxon's where regions were held out, and otherwise that of normal scores."""
        return self.held_out.auc.value if self.held_out else auc_from_snr(self.snr)

    @property
    def auc_ci(self) -> Floats:
        return self.held_out.auc.ci if self.held_out else auc_from_snr(self.snr_ci)

    @property
    def precision(self) -> Floats:
        """The interval's half-width, relative to the SNR."""
        return np.asarray(np.diff(self.snr_ci)[:, 0] / (2 * self.snr))

    def roc(self, signal: int = 0) -> tuple[Floats, Floats]:
        """False and true positive fractions: counted where regions were held out, otherwise for normal scores."""
        if self.held_out:
            return roc_curve(self.held_out.absent[signal], self.held_out.present[signal])
        false_positives = np.linspace(0, 1, 101) ** 2
        return false_positives, special.ndtr(special.ndtri(false_positives) + self.snr[signal])

    def noted(self, *notes: str) -> "Detectability":
        """With `notes` before its own."""
        return replace(self, notes=(*notes, *self.notes))

    def summary(self, signal: int | slice = slice(None)) -> dict[str, Any]:
        """The figures by name, for all signals or for one."""
        figures = {"snr": self.snr, "snr_ci": self.snr_ci, "auc": self.auc, "auc_ci": self.auc_ci}
        if self.held_out:
            figures |= {"snr_auc": self.held_out.snr_auc.value, "snr_auc_ci": self.held_out.snr_auc.ci}
        chosen = {name: values[signal] for name, values in figures.items()}
        return {**chosen, "estimator": self.estimator, "notes": self.notes}


def joined(results: Sequence[Detectability]) -> Detectability:
    """One result from those for single signals, all by the same estimator on the same images."""
    held_out = None
    if parts := [result.held_out for result in results if result.held_out]:
        auc = Estimate(*(np.concatenate([getattr(part.auc, name) for part in parts]) for name in ("value", "ci")))
        held_out = HeldOutScores(np.vstack([p.absent for p in parts]), np.vstack([p.present for p in parts]), auc)
    return replace(
        results[0],
        labels=tuple(result.labels[0] for result in results),
        snr=np.concatenate([result.snr for result in results]),
        snr_ci=np.concatenate([result.snr_ci for result in results]),
        templates=np.concatenate([result.templates for result in results]),
        left_out=np.hstack([result.left_out for result in results]),
        held_out=held_out,
    )


def snr_ratio(top: Detectability, bottom: Detectability) -> Estimate:
    """One system's SNR over another's, signal by signal. Realizations are paired where their numbers are equal."""
    if len(top.labels) != len(bottom.labels):
        raise InputError(f"A ratio needs the same signals on both sides, not {top.labels} and {bottom.labels}.")
    ratio = ratio_estimate(top.snr, top.left_out, bottom.snr, bottom.left_out)
    return Estimate(ratio.value, ratio.ci * np.exp((top.doubt + bottom.doubt[..., ::-1]) * [-1, 1]))


def series_ratios(
    results: Mapping[str, Detectability], series: Mapping[str, Images]
) -> dict[tuple[str, str], Estimate]:
    """Each series over the first one on the same phantom, by their two names."""
    firsts: dict[str | None, str] = {}
    pairs = [(name, firsts.setdefault(series[name].phantom, name)) for name in results]
    return {(name, first): snr_ratio(results[name], results[first]) for name, first in pairs if name != first}
