"""The Hotelling observer on channel outputs `[case, channel]`."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tomobench.analysis.statistics import Estimate, snr_of_known_signal, snr_of_measured_signal
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_SPARE_DOF = 4
_DEPENDENT = 1e-9  # a singular value below this share of the largest is rounding
_CHANCE = 1e-5


@dataclass(frozen=True)
class Discriminant:
    template: Floats
    plug_in: float
    """s' S^-1 s, which reads high."""
    unknowns: int
    """The channels that are not combinations of the others."""


def discriminant(deviations: Floats, dof: int, difference: Floats) -> Discriminant:
    """From outputs less their class's mean. Smooth channels are nearly dependent, so S is never formed."""
    if dof < deviations.shape[1] + _SPARE_DOF:
        raise InputError(
            f"{deviations.shape[1]} channel outputs need {deviations.shape[1] + _SPARE_DOF} degrees of freedom, "
            f"and the training images give {dof}. Use more images, fewer channels, or --combine summed."
        )
    scales = np.linalg.norm(deviations, axis=0)
    scales[scales == 0] = 1.0
    _, strengths, axes = np.linalg.svd(np.linalg.qr(deviations / scales, mode="r"))
    kept, along = strengths > _DEPENDENT * strengths[0], axes @ (difference / scales)
    if not np.linalg.norm(along[~kept]) < 1e-4 * np.linalg.norm(along):
        raise InputError(
            "The channels see no signal, or see it where the images have no noise. Check that the signal lies in the "
            "middle of the region, and that each image is a new exposure."
        )
    template = dof * (along[kept] / strengths[kept] ** 2) @ axes[kept] / scales
    return Discriminant(template, float(template @ difference), int(kept.sum()))


def two_class_discriminant(absent: Floats, present: Floats) -> Discriminant:
    deviations = np.concatenate([absent - absent.mean(axis=0), present - present.mean(axis=0)])
    return discriminant(deviations, len(deviations) - 2, present.mean(axis=0) - absent.mean(axis=0))


def channel_snr(
    absent: Floats, present: Floats, *, difference: Floats | None = None, discount_signal_noise: bool = True
) -> Estimate:
    """The unbiased SNR of independent channel outputs and its exact interval. `difference` is the known mean one.

    A measured difference holds noise, which passes for signal unless it is discounted. IQmodelo's estimate keeps it.
    """
    shapes = {absent.shape[1:], present.shape[1:], absent.shape[1:] if difference is None else difference.shape}
    if absent.ndim != 2 or len(shapes) > 1 or not all(x.size and np.isfinite(x).all() for x in (absent, present)):
        raise InputError("Give finite outputs [case, channel] for each class, with the same channels in all.")
    refuse_shared_backgrounds(absent, present)
    if difference is None:
        found = two_class_discriminant(absent, present)
        snr = snr_of_measured_signal(found.plug_in, absent=len(absent), present=len(present), unknowns=found.unknowns)
        kept = np.sqrt(found.plug_in * (1 - (found.unknowns + 1) / (len(absent) + len(present) - 2)))
        return snr if discount_signal_noise else Estimate(kept, snr.ci)
    pooled = np.concatenate([absent, present - difference])
    found = discriminant(pooled - pooled.mean(axis=0), len(pooled) - 1, difference)
    return snr_of_known_signal(np.asarray(found.plug_in), dof=len(pooled) - 1, unknowns=found.unknowns)


def refuse_shared_backgrounds(absent: Floats, present: Floats) -> None:
    """Pairs with one background hold half the evidence about the noise, and far more about the signal."""
    count = min(len(absent), len(present))
    first, second = (outputs[:count] - outputs[:count].mean(axis=0) for outputs in (absent, present))
    scale = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    correlation = np.max(np.sum(first * second, axis=0) / np.where(scale > 0, scale, 1))
    shape = count / 2 - 1
    if count > 2 and special.betainc(shape, shape, max(1 - correlation, 0) / 2) < _CHANCE / absent.shape[1]:
        raise InputError(
            "The present and the absent images share their backgrounds, so they are not independent. Give the absent "
            "ones alone, with the mean difference as --signal; or use different backgrounds for the two classes."
        )
