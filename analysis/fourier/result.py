"""What the observers find on measured spectra."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tomobench.analysis.fourier.performance import az_from_dprime
from tomobench.analysis.statistics import Estimate, jackknife_estimate
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_DOUBT = 0.025  # the correction for optimism, half of it in d', is itself good to about 5%


@dataclass(frozen=True)
class FourierDetectability:
    labels: tuple[str, ...]
    """Of the signals."""
    dprime: dict[str, Estimate]
    """By observer: a `value[signal]` and its 95% interval `ci[signal, (low, high)]`."""
    notes: tuple[str, ...] = ()

    def summary(self, tag: str = "") -> dict[str, Any]:
        """The figures by name (which ends in `tag`), then by signal, then by observer."""
        az = {name: estimate.mapped(az_from_dprime) for name, estimate in self.dprime.items()}
        figures: dict[str, Any] = {}
        for key, estimates in (("dprime", self.dprime), ("az", az)):
            for suffix, part in (("", "value"), ("_ci", "ci")):
                figures[key + tag + suffix] = {
                    label: {name: getattr(estimate, part)[index] for name, estimate in estimates.items()}
                    for index, label in enumerate(self.labels)
                }
        return {**figures, "notes": self.notes}


def with_interval(dprime: Floats, left_out: Floats, optimism: Floats | float) -> Estimate:
    """From the d' of a fixed template with each part of the data left out, `[part, signal]`."""
    if not (np.isfinite(left_out).all() and left_out.min() > 0):
        raise InputError(
            "The images have no noise at the signal's frequencies, so d' has no finite value. Give separate exposures."
        )
    # A fixed template's jackknife misses the variance that fitting the template adds.
    estimate = jackknife_estimate(dprime, dprime * (left_out / dprime) ** ((1 - optimism) ** -0.75))
    return Estimate(estimate.value, estimate.ci * np.exp(np.multiply.outer(optimism, [-_DOUBT, _DOUBT])))
