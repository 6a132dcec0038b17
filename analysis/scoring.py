"""From a linear template's outputs `[realization, region, signal]` on signal-absent regions to its detectability.

Regions of one realization are not independent, so an interval is exact only with one region in each. Otherwise it is
a jackknife over realizations.
"""

import numpy as np
from scipy import special

from tomobench.analysis.detectability import Detectability, HeldOutScores
from tomobench.analysis.images import Images
from tomobench.analysis.signals import Signals
from tomobench.analysis.statistics import (
    Estimate,
    clustered_auc,
    jackknife_estimate,
    left_out_variances,
    snr_of_known_signal,
)
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

MIN_REALIZATIONS = 3
_CHANCE = 1e-3
_MEMORY_SIGMAS, _MAX_MEMORY = 5.0, 0.1
_LEAST_CHANGE = 1e-15  # squares of less underflow in single precision


def check_background(images: Images) -> None:
    """Refuse images that cannot give a variance and its interval."""
    if images.shape[0] < MIN_REALIZATIONS:
        raise InputError(
            f"{images.name} has {images.shape[0]} realization(s), and telling noise from a fixed pattern, with an "
            f"interval, takes at least {MIN_REALIZATIONS}. An array is [realization, (view,) row, column]."
        )
    change = np.abs(images.realization(1) - images.realization(0)).max()
    if change == 0:
        raise InputError(
            f"{images.name}: realizations 0 and 1 are the same, so there is no noise to measure. Each must be a new "
            "exposure; remove the copies."
        )
    if change < _LEAST_CHANGE:
        raise InputError(
            f"{images.name}: pixels that vary by {change:.0e} are out of range. Rescale images and signal."
        )


def refuse_repeats(name: str, fingerprints: Floats) -> None:
    """Copies of an image would pass for independent evidence, and shrink the covariance."""
    seen: dict[bytes, int] = {}
    for index, fingerprint in enumerate(fingerprints):
        if (first := seen.setdefault(fingerprint.tobytes(), index)) != index:
            raise InputError(
                f"{name}: realizations {first} and {index} are the same. Remove the copies: each must be new."
            )


def refuse_memory(outputs: Floats) -> None:
    """Realizations that resemble the one before hide some of their variance in the mean image.

    `outputs` is `[realization, region]`. Differences between the two halves of the series are free of that mean and,
    if the realizations are independent, of each other.
    """
    half = len(outputs) // 2
    differences = outputs[:half] - outputs[half : 2 * half]
    products = differences[1:] * differences[:-1]
    if products.sum() > _MEMORY_SIGMAS * np.linalg.norm(products):
        correlation = products.mean() / np.mean(differences**2)
        if correlation > _MAX_MEMORY:
            raise InputError(
                f"Each realization resembles the one before it (correlation {min(correlation, 1):.1f}), so they are "
                "not independent. Stir for longer, or keep only realizations or slices that lie further apart."
            )


def training_count(images: Images, test_realizations: int | None) -> int:
    """How many realizations train a hold-out's template. By default a tenth of them are kept to test it."""
    fewest = MIN_REALIZATIONS + 1
    tested = max(fewest, images.shape[0] // 10) if test_realizations is None else test_realizations
    if not fewest <= tested <= images.shape[0] - 2:
        raise InputError(
            f"{images.name}: the hold-out needs {fewest} or more realizations to test on and 2 or more to train on, "
            f"not {tested} of {images.shape[0]}. Use more images, or another estimator."
        )
    return images.shape[0] - tested


def trained_detectability(signals: Signals, templates: Floats, outputs: Floats, *, unknowns: int) -> Detectability:
    """The unbiased SNR, from the outputs on the very regions from which `unknowns` weights were learnt."""
    count, regions, _ = outputs.shape
    dof = (count - 1) * regions
    refuse_memory(outputs[..., 0])
    deviations = outputs - outputs.mean(axis=0)
    variance, left_out_variance = left_out_variances(np.mean(deviations**2, axis=1))
    exact = snr_of_known_signal(_responses(signals, templates) ** 2 / variance, dof=dof, unknowns=unknowns)
    # A fixed template's jackknife misses the variance that training adds, which the chi-squared law gives.
    left_out = exact.value * (variance / left_out_variance) ** (0.5 * np.sqrt(dof / (dof - unknowns + 1)))
    is_exact = regions == 1 and not _is_heavy_tailed(deviations[:, 0])
    interval = exact.ci if is_exact else jackknife_estimate(exact.value, left_out).ci
    return Detectability(signals.labels, exact.value, interval, "sample", templates, left_out)


def held_out_detectability(signals: Signals, templates: Floats, outputs: Floats, *, trained: int) -> Detectability:
    """SNR_t and the Wilcoxon AUC on unseen regions, less the mean of `trained` other realizations.

    As in Park et al. 2010, the signal is added to every other region. Places take turns, since the noise of the mean
    image is the same in every realization, and would otherwise favour one class.
    """
    count, regions, _ = outputs.shape
    responses = _responses(signals, templates)
    scores = (outputs * np.sqrt(trained / (trained + 1))).reshape(count * regions, -1).T
    owners, places = np.divmod(np.arange(count * regions), regions)
    gets_signal = (owners + places) % 2 == 1
    absent, present = scores[:, ~gets_signal], scores[:, gets_signal] + responses[:, np.newaxis]
    by_class = owners[~gets_signal], owners[gets_signal]
    areas = [clustered_auc(*pair, *by_class) for pair in zip(absent, present, strict=True)]
    auc = Estimate(np.array([area.value for area in areas]), np.array([area.ci for area in areas]))
    fixed = trained_detectability(signals, templates, outputs, unknowns=1)
    held_out = HeldOutScores(absent, present, auc)
    return Detectability(
        signals.labels, fixed.snr, fixed.snr_ci, "holdout", templates, fixed.left_out, held_out=held_out
    )


def _responses(signals: Signals, templates: Floats) -> Floats:
    return np.asarray(np.sum(signals.pixels * templates, axis=(1, 2, 3)))


def _is_heavy_tailed(deviations: Floats) -> bool:
    """Whether the kurtosis rules out the normal law, on which the exact interval rests."""
    kurtosis = np.mean(deviations**4, axis=0) / np.mean(deviations**2, axis=0) ** 2
    return bool((kurtosis > 3 - special.ndtri(_CHANCE) * np.sqrt(24 / len(deviations))).any())
