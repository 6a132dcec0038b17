"""The stationary estimator: a template from the cross-spectra, and its SNR as measured on the images."""

import math
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.analysis.detectability import Detectability
from tomobench.analysis.hotelling.checks import AssumptionError, misfit, unevenness
from tomobench.analysis.hotelling.outputs import SlidingTemplates, tiled_outputs
from tomobench.analysis.hotelling.toeplitz import StationaryCovariance, dots
from tomobench.analysis.images import Images
from tomobench.analysis.scoring import refuse_memory, refuse_repeats
from tomobench.analysis.signals import Signals
from tomobench.analysis.statistics import jackknife_estimate, left_out_variances
from tomobench.core.arrays import Floats
from tomobench.core.progress import Progress

_MAX_LOAD = 0.25  # unknowns for each independent sample; the bias correction was checked up to here
_MAX_UNEVENNESS, _MAX_CROPPED_UNEVENNESS = 0.05, 0.12
_MAX_SHORTFALL = (0.2, 0.35)  # the more, the wider the interval is anyway
_NEGLIGIBLE = 0.005
_WORTH_A_NOTE = 0.02
_MOST_HELD_OUT = 8
_MEMORY_PIXELS = 10**6  # enough to see whether each realization remembers the last
# How far leakage's cost exceeded that of a second dose of it, on power-law and lumpy spectra with known answers.
# The factor grows with the cost, because what is already lost cannot be lost again.
_LEAK_FACTOR, _SMALL_FIELD_LEAK_FACTOR = 2.0, 5.0
_NOTES = (
    "The SNR is the average over the field. It changes with place by {:.0%} RMS.",
    "Held-out realizations did not score as predicted, which widens the interval by up to {:.0%}.",
    "The images are small for this background, so the template may fall short of the best by up to {:.0%}. "
    "The interval allows for that; larger images would narrow it.",
)


@dataclass(frozen=True)
class _Fit:
    templates: Floats
    mean: Floats
    shortfall: Floats
    """The logarithm of the SNR that the templates may be losing."""
    early_templates: Floats
    """From the first `early_count` realizations, whose mean is `early_mean`."""
    early_mean: Floats
    early_count: int


class UnevenFieldError(AssumptionError):
    """The SNR depends on where the signal lies."""


def is_small(images: Images, signals: Signals) -> bool:
    """Whether the images are little more than one region, so that different places cannot be compared."""
    return images.shape[2] * images.shape[3] < 4 * math.prod(signals.region)


def stationary_estimate(images: Images, signals: Signals, progress: Progress, *, is_cropped: bool) -> Detectability:
    """Raises `AssumptionError` where the checks find that the answer would be wrong.

    A field that `is_cropped` from an uneven one gets no benefit of the doubt, and its unevenness widens the
    interval, since it stands for its middle.
    """
    count, taper = images.shape[0], _taper_for(images, signals)
    try:
        fit = _fit(images, signals, taper, progress)
    except np.linalg.LinAlgError:
        raise AssumptionError("the covariance is singular, as when views repeat or the images have no noise") from None
    sliding = SlidingTemplates(_normalised(fit.templates, signals.pixels), taper.field)
    by_block = sliding.mean_squares(images, fit.mean, range(count), progress)
    refuse_repeats(images.name, by_block)
    enough_regions = images.first(_MEMORY_PIXELS // math.prod(taper.field) + _MOST_HELD_OUT)
    refuse_memory(tiled_outputs(enough_regions, fit.mean, fit.templates[:1])[..., 0])
    load = _load(taper, signals, count)
    # Places that trained the template most look quietest, by a share that follows the load.
    uneven = max(unevenness(squares, suspected=is_cropped) for squares in by_block.transpose(1, 0, 2))
    uneven = uneven if is_cropped else max(uneven - load / 2, 0)
    if uneven > (_MAX_CROPPED_UNEVENNESS if is_cropped else _MAX_UNEVENNESS):
        raise UnevenFieldError(f"the background is not stationary (the SNR changes with place by {uneven:.0%} RMS)")

    variance, left_out_variance = left_out_variances(by_block @ sliding.block_shares)
    optimism = math.exp(load * (2 * _overlap(taper) - 1))
    snr = (optimism * variance) ** -0.5
    # A fixed template's jackknife misses the variance that training the template adds.
    left_out = snr * (variance / left_out_variance) ** (0.5 / math.sqrt(1 - load))
    interval = jackknife_estimate(snr, left_out).ci
    half_width = np.log(interval[:, 1] / snr)
    if not (fit.shortfall <= np.clip(half_width, *_MAX_SHORTFALL)).all():
        raise AssumptionError("the background is not stationary, or its clutter is too strong for images this small")

    expected = optimism * math.exp(_load(taper, signals, fit.early_count))
    surprise = _surprise(images, signals, fit, expected, variance, half_width / 2)
    doubt = surprise + np.outer(fit.shortfall, [0, 1]) + (3 * uneven if is_cropped else 0)
    notes = tuple(
        text.format(size)
        for text, size in zip(_NOTES, (uneven, surprise, float(fit.shortfall.max())), strict=True)
        if size > _WORTH_A_NOTE
    )
    interval *= np.exp(doubt * [-1, 1])
    return Detectability(signals.labels, snr, interval, "stationary", fit.templates, left_out, notes, doubt)


def _fit(images: Images, signals: Signals, taper: Taper, progress: Progress) -> _Fit:
    early_count = images.shape[0] - int(np.clip(images.shape[0] // 4, 1, _MOST_HELD_OUT))
    spectra = CrossSpectra(taper, images.shape[1]).extend(images.first(early_count), progress)
    early, early_mean = StationaryCovariance.of(spectra).solve(signals.pixels[_checked(signals)]), spectra.mean.copy()
    covariance = StationaryCovariance.of(spectra.extend(images, progress))
    templates = covariance.solve(signals.pixels)
    # What the taper's leakage has cost shows in what a second dose of it would cost.
    leakier = covariance.leaking_again(taper).solve(signals.pixels, templates)
    best, other = (dots(w, covariance.times(w)) / dots(w, signals.pixels) ** 2 for w in (templates, leakier))
    cost = np.maximum(np.log(other / best) / 2, 0)
    if is_small(images, signals):
        unexplained, uneven = misfit(images, covariance)
        if uneven > _MAX_UNEVENNESS:
            raise AssumptionError(
                f"the background is not stationary (its noise changes with place by {uneven:.0%} RMS)"
            )
        shortfall = np.maximum(_SMALL_FIELD_LEAK_FACTOR * cost, unexplained / 2 * (1 + unexplained))
    else:
        shortfall = cost * (_LEAK_FACTOR + cost.max() / _NEGLIGIBLE)
    return _Fit(templates, spectra.mean, shortfall, early, early_mean, early_count)


def _taper_for(images: Images, signals: Signals) -> Taper:
    """The softest taper that leaves enough samples: a softer one leaks less of the clutter's low frequencies."""
    for alpha in (0.5,) if is_small(images, signals) else (1.0, 0.5, 0.25):
        taper = Taper(images.shape[2:], signals.region, alpha)
        if (load := _load(taper, signals, images.shape[0])) <= _MAX_LOAD:
            return taper
    enough = math.ceil(load / _MAX_LOAD * (images.shape[0] - 1)) + 1
    raise AssumptionError(
        f"{images.shape[0]} realizations of {taper.field[0]} x {taper.field[1]} pixels are too few for "
        f"{signals.unknowns:,} unknowns",
        enough,
    )


def _load(taper: Taper, signals: Signals, count: int) -> float:
    return signals.unknowns / ((count - 1) * taper.effective_pixels)


def _overlap(taper: Taper) -> float:
    """How far the places where a template is scored are those that trained it: 0 for none, 1 for the same.

    On fresh data SNR^2 is low by the factor exp(-load), and on the training data it is high by its inverse.
    """
    weights = [
        np.mean(profile[(side - 1) // 2 : len(profile) - side // 2] ** 2)
        for profile, side in zip(taper.profiles, taper.region, strict=True)
    ]
    return float(np.prod(weights)) * taper.effective_pixels


def _checked(signals: Signals) -> list[int]:
    """The first and the last signal stand for all in the held-out check, which saves most of a second solution."""
    return sorted({0, len(signals.labels) - 1})


def _normalised(templates: Floats, signals: Floats) -> Floats:
    """Scaled to an output of 1 on the signal, so that the output's variance is 1 / SNR^2."""
    return templates / dots(templates, signals)[:, None, None, None]


def _surprise(images: Images, signals: Signals, fit: _Fit, expected: float, variance: Floats, noise: Floats) -> float:
    """The check against held-out realizations, as the doubt that it casts on the logarithm of the SNR.

    On these realizations the early templates, which have not seen them, should vary more than the final ones, by the
    `expected` ratio that the bias correction implies.
    """
    checked = _checked(signals)
    both = np.concatenate(
        [_normalised(w, signals.pixels[checked]) for w in (fit.early_templates, fit.templates[checked])]
    )
    sliding = SlidingTemplates(both, images.shape[2:])
    held_out = range(fit.early_count, images.shape[0])
    squares = sliding.mean_squares(images, fit.early_mean, held_out) @ sliding.block_shares
    unseen, seen = np.split(squares.mean(axis=0) * fit.early_count / (fit.early_count + 1), 2)
    surprise = np.abs(np.log1p((unseen / expected - seen) / np.maximum(seen, variance[checked]))) / 4
    return float(np.max(surprise, where=surprise > np.maximum(noise[checked], _NEGLIGIBLE), initial=0))
