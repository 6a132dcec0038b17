"""Tests of the stationary estimator's assumptions. Each finds nothing unless chance is all but ruled out."""

import numpy as np
from scipy import linalg, special

from tomobench.analysis.hotelling.toeplitz import StationaryCovariance
from tomobench.analysis.images import Images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_CHANCE = 1e-4
_WHITENED_SIDE = 40
_WHITENED_REALIZATIONS = 400
_WHITENED_VIEWS = 3


class AssumptionError(InputError):
    """The stationary estimator does not suit these images, though another might."""


def refuse_repeats(name: str, fingerprints: Floats) -> None:
    """Copies of an image would pass for independent evidence, and shrink the covariance."""
    seen: dict[bytes, int] = {}
    for index, fingerprint in enumerate(fingerprints):
        if (first := seen.setdefault(fingerprint.tobytes(), index)) != index:
            raise InputError(
                f"{name}: realizations {first} and {index} are the same. Remove the copies: each must be new."
            )


def unevenness(squares: Floats) -> float:
    """The RMS relative change of the local SNR over the field, as far as it recurs from one realization to the next.

    `squares[realization, block]` is a template's mean squared output. This is an analysis of variance with repeated
    measures, with Huynh and Feldt's allowance for correlated blocks.
    """
    count, blocks = squares.shape
    if blocks < 2:
        return 0.0
    patterns = squares / squares.mean(axis=1, keepdims=True) - 1
    scatter = np.cov(patterns, rowvar=False)
    # Removing the mean image makes the realizations' squares correlate, by 1 / (count - 1)^2.
    by_chance = np.trace(scatter) * (count - 1) / (count * (count - 2))
    found = np.sum(patterns.mean(axis=0) ** 2)
    rank = np.trace(scatter) ** 2 / np.sum(scatter**2)
    dof = np.clip((count * rank - 2) / max(count - 1 - rank, 1e-9), 1, blocks - 1)
    if not special.fdtrc(dof, dof * (count - 2), found / by_chance) < _CHANCE:
        return 0.0
    return float(np.sqrt((found - by_chance) / blocks) / 2)


def misfit(images: Images, covariance: StationaryCovariance) -> float:
    """The relative variance of the eigenvalues that are left after whitening single regions with `covariance`.

    It is 0 if the covariance is right, and about the share of SNR^2 that a template loses if not. Whitened images
    should point in unrelated directions, whatever their lengths: this is the spatial-sign test of sphericity.
    """
    images = images.first(_WHITENED_REALIZATIONS)
    count, views = images.shape[:2]
    sides = [min(side, _WHITENED_SIDE) for side in covariance.shape[1:]]
    window = tuple(
        slice((size - side) // 2, (size + side) // 2) for size, side in zip(images.shape[2:], sides, strict=True)
    )
    pairs = (count - 1) * (count - 2) / 2
    worst = 0.0
    for view in np.unique(np.linspace(0, views - 1, _WHITENED_VIEWS).astype(int)):
        regions = linalg.helmert(count) @ np.array([images.read(index, view)[window].ravel() for index in range(count)])
        factor = linalg.cholesky(covariance.of_view(view, sides).dense(), lower=True)
        whitened = linalg.solve_triangular(factor, regions.T, lower=True)
        whitened /= np.linalg.norm(whitened, axis=0)
        alignment = len(factor) * np.sum(np.triu(whitened.T @ whitened, 1) ** 2)
        if special.chdtrc(pairs, alignment) < _CHANCE:
            worst = max(worst, alignment / pairs - 1)
    return worst
