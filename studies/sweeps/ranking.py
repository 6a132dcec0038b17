"""Ranking scores, and telling which differences are more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tomobench.analysis.statistics import jackknife_variance
from tomobench.analysis.statistics.intervals import TAIL
from tomobench.core.arrays import Floats
from tomobench.studies.sweeps.designs import Design
from tomobench.studies.sweeps.trials import Score


@dataclass(frozen=True)
class RankedDesign:
    design: Design
    value: float
    ci: tuple[float, float]
    """95%, of sampling alone. The cascaded model has none, so both ends are the value."""
    ratio_to_best: float
    ratio_ci: tuple[float, float]
    """Paired by stir, and widened because the best was picked from many."""
    notes: tuple[str, ...]

    @property
    def could_be_best(self) -> bool:
        """Whether it cannot be told apart from the first."""
        return self.ratio_ci[1] >= 1

    def summary(self) -> dict[str, Any]:
        figures = {key: getattr(self, key) for key in ("value", "ci", "ratio_to_best", "ratio_ci", "could_be_best")}
        costs = {key: getattr(self.design, key) for key in ("air_kerma_ugy", "inside_air_kerma_ugy", "duration_s")}
        return {"parameters": self.design.parameters, **figures, **costs, "notes": self.notes}


def ranked(designs: Sequence[Design], scores: Sequence[Score]) -> list[RankedDesign]:
    """The best first.

    The truly best design is left out of `could_be_best` only if one of its rivals seems to beat it. Sharing the
    interval's upper tail among those rivals (Bonferroni) keeps the chance of that below 2.5%.
    """
    order = sorted(zip(designs, scores, strict=True), key=lambda pair: -pair[1].value)
    best, rivals = order[0][1], max(len(order) - 1, 1)
    ranking = []
    for design, score in order:
        ratio = score.value / best.value
        doubt = np.add(score.doubt, best.doubt[::-1]) * (score != best)
        ci = _interval(score.value, np.array(score.left_out), np.array(score.doubt), TAIL)
        ratio_ci = _interval(ratio, np.divide(score.left_out, best.left_out), doubt, TAIL / rivals)
        ranking.append(RankedDesign(design, score.value, ci, ratio, ratio_ci, score.notes))
    return ranking


def _interval(value: float, left_out: Floats, doubt: Floats, tail: float) -> tuple[float, float]:
    if not left_out.size:
        return value, value
    below, above = doubt + special.stdtrit(left_out.size - 1, 1 - tail) * np.sqrt(jackknife_variance(np.log(left_out)))
    return value * float(np.exp(-below)), value * float(np.exp(above))
