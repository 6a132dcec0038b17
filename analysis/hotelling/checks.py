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
_WHITENED_BLOCKS = 4


class AssumptionError(InputError):
    """The stationary estimator does not suit these images, though another might."""

    def __init__(self, finding: str, enough: int | None = None) -> None:
        super().__init__(finding)
        self.enough = enough
        """How many realizations would do, if that is all that is wrong."""


def unevenness(squares: Floats, *, suspected: bool = False) -> float:
    """The RMS relative change of the local SNR over the field, as far as it recurs from one realization to the next.

    `squares[realization, block]` is a template's mean squared output. This is an analysis of variance with repeated
    measures, with Huynh and Feldt's allowance for correlated blocks. Where it is already `suspected`, it need
    not be significant.
    """
    count, blocks = squares.shape
    if blocks < 2 or count < 3:
        return 0.0
    patterns = squares / squares.mean(axis=1, keepdims=True) - 1
    scatter = np.cov(patterns, rowvar=False)
    # Removing the mean image makes the realizations' squares correlate, by 1 / (count - 1)^2.
    by_chance = np.trace(scatter) * (count - 1) / (count * (count - 2))
    found = np.sum(patterns.mean(axis=0) ** 2)
    rank = np.trace(scatter) ** 2 / np.sum(scatter**2)
    dof = np.clip((count * rank - 2) / max(count - 1 - rank, 1e-9), 1, blocks - 1)
    if not suspected and not special.fdtrc(dof, dof * (count - 2), found / by_chance) < _CHANCE:
        return 0.0
    return float(np.sqrt(max(found - by_chance, 0) / blocks) / 2)


def misfit(images: Images, covariance: StationaryCovariance) -> tuple[float, float]:
    """The relative variance of the eigenvalues that are left after whitening single regions with `covariance`.

    It is 0 if the covariance is right, and about the share of SNR^2 that a template loses if not. Whitened images
    should point in unrelated directions, whatever their lengths: this is the spatial-sign test of sphericity.
    The second result is the `unevenness` of the whitened regions.
    """
    images = images.first(_WHITENED_REALIZATIONS)
    count, views = images.shape[:2]
    sides = [min(side, _WHITENED_SIDE) for side in covariance.shape[1:]]
    window = tuple(
        slice((size - side) // 2, (size + side) // 2) for size, side in zip(images.shape[2:], sides, strict=True)
    )
    pairs = (count - 1) * (count - 2) / 2
    unexplained, uneven = 0.0, 0.0
    for view in np.unique(np.linspace(0, views - 1, _WHITENED_VIEWS).astype(int)):
        regions = linalg.helmert(count) @ np.array([images.read(index, view)[window].ravel() for index in range(count)])
        factor = linalg.cholesky(covariance.of_view(view, sides).dense(), lower=True)
        whitened = linalg.solve_triangular(factor, regions.T, lower=True)
        whitened /= np.linalg.norm(whitened, axis=0)
        alignment = len(factor) * np.sum(np.triu(whitened.T @ whitened, 1) ** 2)
        if special.chdtrc(pairs, alignment) < _CHANCE:
            unexplained = max(unexplained, alignment / pairs - 1)
        power = (whitened.T**2).reshape(-1, *sides)
        blocks = [block for band in _parts(power, axis=1) for block in _parts(band, axis=2)]
        uneven = max(uneven, unevenness(np.stack([block.mean(axis=(1, 2)) for block in blocks], axis=1)))
    return unexplained, uneven


def _parts(values: Floats, axis: int) -> list[Floats]:
    return np.array_split(values, min(_WHITENED_BLOCKS, values.shape[axis]), axis)
