"""The stationary estimator: a template from the cross-spectra, and its SNR as measured on the images."""

import math

import numpy as np

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.analysis.detectability import Detectability
from tomobench.analysis.hotelling.checks import AssumptionError, misfit, refuse_repeats, unevenness
from tomobench.analysis.hotelling.outputs import SlidingTemplates
from tomobench.analysis.hotelling.toeplitz import StationaryCovariance, dots
from tomobench.analysis.images import Images
from tomobench.analysis.signals import Signals
from tomobench.analysis.statistics import jackknife_estimate, left_out_variances
from tomobench.core.arrays import Floats
from tomobench.core.progress import Progress

# A load is the ratio of unknowns to independent samples. Up to the first, a softer taper costs next to nothing.
_LIGHT_LOAD, _MAX_LOAD = 0.05, 0.25
_MAX_UNEVENNESS = 0.05
_MAX_SHORTFALL = 0.2
_NEGLIGIBLE = 0.005
# How far leakage's cost exceeded that of a second dose of it, on power-law and lumpy spectra with known answers.
_LEAK_FACTOR, _SMALL_FIELD_LEAK_FACTOR = 2.0, 5.0


class UnevenFieldError(AssumptionError):
    """The SNR depends on where the signal lies."""


def is_small(images: Images, signals: Signals) -> bool:
    """Whether the images are little more than one region, so that different places cannot be compared."""
    return images.shape[2] * images.shape[3] < 4 * math.prod(signals.region)


def stationary_estimate(images: Images, signals: Signals, progress: Progress) -> Detectability:
    """Raises `AssumptionError` where the checks find that the answer would be wrong."""
    count, views = images.shape[:2]
    taper = _taper_for(images, signals)
    trained = count - max(1, count // 4)
    spectra = CrossSpectra(taper, views).extend(images.first(trained), progress)
    try:
        early_solved = StationaryCovariance.of(spectra).solve(signals.pixels)
        early, early_mean = _normalised(early_solved, signals), spectra.mean.copy()
        covariance = StationaryCovariance.of(spectra.extend(images, progress))
        mean, leakier = spectra.mean, covariance.leaking_again(taper)
        del spectra
        solved = covariance.solve(signals.pixels, early_solved)
        templates = _normalised(solved, signals)
        shortfall = _leak_cost(covariance, templates, _normalised(leakier.solve(signals.pixels, solved), signals))
        if is_small(images, signals):
            shortfall = _SMALL_FIELD_LEAK_FACTOR * shortfall + np.log1p(misfit(images, covariance)) / 2
        else:
            shortfall *= _LEAK_FACTOR
    except np.linalg.LinAlgError:
        raise AssumptionError("the covariance is singular, as when views repeat or the images have no noise") from None

    # With templates of unit norm, single precision holds the outputs' squares in any units.
    norms = np.sqrt(dots(templates, templates))
    sliding = SlidingTemplates(templates / norms[:, None, None, None], taper.field)
    by_block = sliding.mean_squares(images, mean, range(count), progress)
    refuse_repeats(images.name, by_block)
    notes = _check_field(by_block, shortfall)
    variance, left_out_variance = left_out_variances(by_block @ sliding.block_shares * norms**2)

    load = _load(taper, signals, count)
    optimism = (1 - load) ** (1 - 2 * _overlap(taper))
    expected = optimism / (1 - _load(taper, signals, trained))
    surprise = _surprise(images, trained, early_mean, np.concatenate([early, templates]), expected, variance)
    snr = (optimism * variance) ** -0.5
    # A fixed template's jackknife misses the variance that training the template adds.
    left_out = snr * (variance / left_out_variance) ** (0.5 / math.sqrt(1 - load))
    doubt = np.stack([surprise, surprise + shortfall], axis=-1)
    if surprise.any():
        notes.append(
            f"Held-out realizations scored unlike the rest, which widens the interval by {surprise.max():.1%}."
        )
    if shortfall.max() > 2 * _NEGLIGIBLE:
        notes.append(
            f"The images are small for this background, so the template may fall short of the best by up to "
            f"{shortfall.max():.0%}. The interval allows for that; larger images would narrow it."
        )
    interval = jackknife_estimate(snr, left_out).ci * np.exp(doubt * [-1, 1])
    return Detectability(signals.labels, snr, interval, "stationary", solved, left_out, tuple(notes), doubt)


def _taper_for(images: Images, signals: Signals) -> Taper:
    """The softest taper that leaves enough samples: a softer one leaks less of the clutter's low frequencies."""
    for alpha in (0.5,) if is_small(images, signals) else (1.0, 0.5, 0.25):
        taper = Taper(images.shape[2:], signals.region, alpha)
        if (load := _load(taper, signals, images.shape[0])) <= _LIGHT_LOAD:
            break
    if load > _MAX_LOAD:
        enough = math.ceil(load / _MAX_LOAD * (images.shape[0] - 1)) + 1
        raise AssumptionError(
            f"{images.shape[0]} realizations of {taper.field[0]} x {taper.field[1]} pixels are too few for "
            f"{signals.unknowns:,} unknowns. If the background is stationary, {enough} would be enough"
        )
    return taper


def _load(taper: Taper, signals: Signals, count: int) -> float:
    return signals.unknowns / ((count - 1) * taper.effective_pixels)


def _overlap(taper: Taper) -> float:
    """How far the places where a template is scored are those that trained it: 0 for none, 1 for the same.

    On fresh data SNR^2 is low by the factor 1 - load, and on the training data it is high by its inverse.
    """
    weights = [
        np.mean(profile[(side - 1) // 2 : len(profile) - side // 2] ** 2)
        for profile, side in zip(taper.profiles, taper.region, strict=True)
    ]
    return float(np.prod(weights)) * taper.effective_pixels


def _normalised(templates: Floats, signals: Signals) -> Floats:
    """Scaled to an output of 1 on the signal, so that the output's variance is 1 / SNR^2."""
    return templates / dots(templates, signals.pixels)[:, None, None, None]


def _leak_cost(covariance: StationaryCovariance, best: Floats, other: Floats) -> Floats:
    """The logarithm of the SNR that `other` loses."""
    return np.maximum(np.log(dots(other, covariance.times(other)) / dots(best, covariance.times(best))) / 2, 0)


def _check_field(by_block: Floats, shortfall: Floats) -> list[str]:
    uneven = max(unevenness(squares) for squares in by_block.transpose(1, 0, 2))
    if uneven > _MAX_UNEVENNESS:
        raise UnevenFieldError(f"the background is not stationary: the SNR changes by {uneven:.0%} (RMS) with place")
    if not shortfall.max() <= _MAX_SHORTFALL:
        raise AssumptionError("the background is not stationary, or its clutter is too strong for images this small")
    return [f"The SNR is the field's average; it changes by {uneven:.0%} (RMS) with place."] if uneven > 0.02 else []


def _surprise(
    images: Images, trained: int, mean: Floats, templates: Floats, expected: float, variance: Floats
) -> Floats:
    """The check against held-out realizations, as the doubt that it casts on the logarithm of the SNR.

    `templates` are those trained without the held-out realizations, then those trained with them. On these
    realizations the first should vary more than the second, by the `expected` ratio that the bias correction implies.
    """
    norms = np.sqrt(dots(templates, templates))
    sliding = SlidingTemplates(templates / norms[:, None, None, None], images.shape[2:])
    squares = sliding.mean_squares(images, mean, range(trained, images.shape[0])) @ sliding.block_shares * norms**2
    without, within = np.split(squares.mean(axis=0) * trained / (trained + 1), 2)
    surprise = np.abs(np.log1p((without / expected - within) / np.maximum(within, variance))) / 4
    return np.where(surprise > _NEGLIGIBLE, surprise, 0.0)
