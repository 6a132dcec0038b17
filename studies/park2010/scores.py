"""One series by every estimator, with the paper's sharp signals, regions, and split into training and test images."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.analysis.hotelling import Detectability, Signals, hotelling_observer, sample, sphere_signals
from tomobench.analysis.hotelling.toeplitz import StationaryCovariance
from tomobench.analysis.images import Images
from tomobench.analysis.signals import PAPER_REGION, following
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

FEW_STIRS = 10
FEW = f"stationary-{FEW_STIRS}"
"""The default estimator on the first few stirs alone."""
ESTIMATORS = ("holdout", "sample", "stationary", FEW)
PAPER_FIELD = 370
_TESTED = {"variable": 10, "uniform": 5}
_CORNER_ROWS = 8  # of a region: the paper's 296 x 296 corner of the matrix
_OVERVIEW_SIDE = 600


@dataclass(frozen=True)
class MatrixView:
    """Enough of a large matrix to draw it."""

    side: int
    overview: Floats
    """Every so many rows and columns."""
    corner: Floats


@dataclass(frozen=True)
class Scores:
    signals: Signals
    background: Floats
    """One region of the first realization, `[view, row, column]`."""
    mean_line_integral: float
    air_kerma_ugy: float
    by_estimator: dict[str, Detectability]
    refusal: str
    """Why the sample covariance gave no result, or empty."""
    matrices: tuple[MatrixView, MatrixView] | None
    """The covariance and its inverse: the sample's, or where that is singular the stationary one."""


def score_series(images: Images, *, with_matrices: bool) -> Scores:
    signals = sphere_signals(images, region=PAPER_REGION * images.shape[2] // PAPER_FIELD, blur=False)
    results = {
        "stationary": hotelling_observer(images, signals),
        FEW: hotelling_observer(images.first(FEW_STIRS), signals),
    }
    training, refusal = images.first(images.shape[0] - _TESTED[str(images.phantom)]), ""
    try:
        covariance = sample.sample_covariance(training, signals.region)
    except InputError as error:
        refusal = str(error)
        spectra = CrossSpectra(Taper(images.shape[2:], signals.region), images.shape[1])
        matrix = StationaryCovariance.of(spectra.extend(images)).dense() if with_matrices else None
    else:
        results["sample"] = sample.sample_estimate(images, signals, covariance)
        results["holdout"] = sample.holdout_estimate(images, signals, covariance)
        matrix = covariance.matrix if with_matrices else None
        del covariance
    return Scores(
        signals,
        following(images, signals, signals.region).realization(0),
        float(np.mean([images.realization(index).mean() for index in range(FEW_STIRS)])),
        images.air_kerma_ugy or np.nan,
        {name: results[name] for name in ESTIMATORS if name in results},
        refusal,
        None if matrix is None else _with_inverse(matrix, _CORNER_ROWS * signals.region[1]),
    )


def _with_inverse(matrix: Floats, corner: int) -> tuple[MatrixView, MatrixView]:
    """Only the columns that are drawn are inverted."""
    drawn, first = np.arange(0, len(matrix), -(-len(matrix) // _OVERVIEW_SIDE)), np.arange(corner)
    units = np.equal.outer(np.arange(len(matrix)), np.concatenate([drawn, first]))
    inverse = linalg.cho_solve(linalg.cho_factor(matrix, check_finite=False), units.astype(float), check_finite=False)
    return (
        MatrixView(len(matrix), matrix[np.ix_(drawn, drawn)], matrix[:corner, :corner].copy()),
        MatrixView(len(matrix), inverse[drawn, : len(drawn)], inverse[:corner, len(drawn) :].copy()),
    )
