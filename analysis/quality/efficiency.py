"""NEQ and DQE, in the manner of IEC 62220-1."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.images import Images, ImageSource
from tomobench.analysis.quality.nps import noise_power_spectrum
from tomobench.analysis.quality.spectrum import NoiseSpectrum
from tomobench.analysis.quality.transfer import TransferFunction
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent

_BIN_CYCLES_PER_PIXEL = 0.02
_LAG_FRAMES = 4
_LAG_SIDE = 512


@dataclass(frozen=True)
class Efficiency:
    """Along the direction of the edge's MTF, up to the Nyquist frequency."""

    frequency_per_mm: Floats
    mtf: Floats
    nnps_mm2: Floats
    """The NPS over the squared mean, times `lag_factor`."""
    relative_error: Floats
    """The standard error of the NNPS over the NNPS, which NEQ and DQE share."""
    photons_per_mm2: float
    lag_factor: float
    """How much more noise the frames would show if each held none of the earlier ones."""
    transfer: TransferFunction
    noise: NoiseSpectrum

    @property
    def neq_per_mm2(self) -> Floats:
        return self.mtf**2 / self.nnps_mm2

    @property
    def dqe(self) -> Floats:
        return self.neq_per_mm2 / self.photons_per_mm2


def detective_quantum_efficiency(
    floods: ImageSource,
    transfer: TransferFunction,
    *,
    photons_per_mm2: float,
    pitch_mm: float | None = None,
    progress: Progress = silent,
) -> Efficiency:
    """`floods` are open-beam frames in the order taken: line integrals, or the signal divided by its mean.

    `transfer` comes from `edge_mtf`, and `photons_per_mm2` reach the panel in one frame.
    """
    if not 0 < photons_per_mm2 < math.inf:
        raise InputError(f"The fluence must be above 0 photons/mm^2, not {photons_per_mm2}.")
    images = load_images(floods, pitch_mm=pitch_mm)
    noise = noise_power_spectrum(images, progress=progress)
    merged_bins = max(1, round(_BIN_CYCLES_PER_PIXEL * min(noise.nps.shape)))
    profile = noise.axial(0 if transfer.direction == "vertical" else 1, merged_bins=merged_bins)
    frequency, lag = profile.frequency_per_mm, _lag_factor(images)
    error = profile.standard_error / profile.nps
    return Efficiency(
        frequency, transfer.at(frequency), lag * profile.nps, error, photons_per_mm2, lag, transfer, noise
    )


def _lag_factor(images: Images) -> float:
    """One plus twice the correlations between a frame's noise and that of the next few.

    Lag averages noise over time, which would flatter the DQE. Each correlation comes from the variance of the
    difference of two frames, against that of frames far apart, so no fixed pattern enters.
    """
    count = images.shape[0]
    if count < 2 * _LAG_FRAMES:
        return 1.0
    earlier: deque[Floats] = deque(maxlen=_LAG_FRAMES + 1)
    variances = np.full((count, _LAG_FRAMES + 1), np.nan)
    for index in range(count):
        frame = images.read(index, 0)[:_LAG_SIDE, :_LAG_SIDE].copy()
        variances[index, : len(earlier)] = [np.var(frame - other) for other in earlier]
        earlier.appendleft(frame)
    *near, far = np.nanmean(variances, axis=0)
    excess = 2 * float(np.sum(1 - np.array(near) / far))
    chance = 2 * (_LAG_FRAMES + 1) / math.sqrt(earlier[0].size * (count - _LAG_FRAMES))
    return 1 + excess if excess > 3 * chance else 1.0
