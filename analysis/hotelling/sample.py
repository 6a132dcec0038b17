"""The estimators that rest on the sample covariance of regions: the unbiased one, and the paper's hold-out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from tomobench.analysis.cross_spectra import RunningMean
from tomobench.analysis.detectability import Detectability
from tomobench.analysis.hotelling.outputs import tiled_outputs
from tomobench.analysis.images import Images
from tomobench.analysis.scoring import held_out_detectability, trained_detectability
from tomobench.analysis.signals import Signals, regions_of
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent

MAX_UNKNOWNS = 12_000
SPARE_DOF = 10
_BATCH_REGIONS = 1024
_SINGULAR = 1e-11  # the share of a pixel's variance that the others leave unexplained; rounding is below it


def region_count(images: Images, region: tuple[int, int]) -> int:
    return (images.shape[2] // region[0]) * (images.shape[3] // region[1])


def realizations_for(dof: int, images: Images, region: tuple[int, int]) -> int:
    """How many realizations give so many degrees of freedom, once the mean image is removed."""
    return math.ceil(dof / region_count(images, region)) + 1


@dataclass(frozen=True)
class SampleCovariance:
    """Of the regions of the first `realizations` of some images, less their mean image."""

    matrix: Floats
    mean: Floats
    realizations: int
    dof: int

    @cached_property
    def factor(self) -> tuple[Floats, bool]:
        """Cholesky's, for `scipy.linalg.cho_solve`."""
        factor, failed = linalg.lapack.dpotrf(self.matrix)
        if failed or not (np.diag(factor) ** 2 > _SINGULAR * np.diag(self.matrix)).all():
            raise InputError(
                "The covariance is singular: some pixels never vary, or repeat others. Use images that differ by "
                "their noise, and crop away any constant border or repeated view."
            )
        return factor, False

    def templates(self, signals: Signals) -> Floats:
        flat = signals.pixels.reshape(len(signals.pixels), -1)
        return np.asarray(linalg.cho_solve(self.factor, flat.T, check_finite=False).T.reshape(signals.pixels.shape))


def sample_covariance(images: Images, region: tuple[int, int], progress: Progress = silent) -> SampleCovariance:
    """Read the images once, in memory that does not grow with their number."""
    count, regions, unknowns = images.shape[0], region_count(images, region), images.shape[1] * math.prod(region)
    dof = (count - 1) * regions
    if unknowns > MAX_UNKNOWNS:
        raise InputError(
            f"{images.name}: a sample covariance of {unknowns:,} unknowns is past the limit of {MAX_UNKNOWNS:,}. "
            "Use the stationary estimator, a smaller region, or channels (tomobench cho)."
        )
    if dof < unknowns + SPARE_DOF:
        raise InputError(
            f"{images.name}: {count} training realizations of {regions} region(s) give {dof:,} degrees of freedom for "
            f"{unknowns:,} unknowns, so the sample covariance is singular or nearly so. It needs "
            f"{realizations_for(unknowns + SPARE_DOF, images, region):,} to train on; the default needs fewer."
        )
    running, sums, batch = RunningMean(images.shape[1:]), np.zeros((unknowns, unknowns), order="F"), []
    for contrast in running.contrasts(images, progress):
        batch.append(regions_of(contrast, region))
        if len(batch) * regions >= _BATCH_REGIONS or running.realizations == count:
            sums = linalg.blas.dsyrk(1 / dof, np.concatenate(batch, dtype=float).T, 1.0, sums, overwrite_c=True)
            batch.clear()
    sums += np.triu(sums, 1).T
    return SampleCovariance(sums, running.mean, count, dof)


def sample_estimate(images: Images, signals: Signals, covariance: SampleCovariance) -> Detectability:
    """The unbiased estimate, from the realizations that gave `covariance`."""
    templates = covariance.templates(signals)
    outputs = tiled_outputs(images.first(covariance.realizations), covariance.mean, templates)
    return trained_detectability(signals, templates, outputs, unknowns=signals.unknowns)


def holdout_estimate(images: Images, signals: Signals, covariance: SampleCovariance) -> Detectability:
    """The trained template's own performance, on the realizations after those that gave `covariance`."""
    templates = covariance.templates(signals)
    outputs = tiled_outputs(images, covariance.mean, templates)[covariance.realizations :]
    result = held_out_detectability(signals, templates, outputs, trained=covariance.realizations)
    low_by = 1 - math.sqrt(1 - signals.unknowns / covariance.dof)
    note = f"This is the SNR of one trained template, about {low_by:.0%} below that of the Hotelling observer."
    return replace(result, notes=(note,))
