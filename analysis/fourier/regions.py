"""The five observers on the measured NPS of reconstructed volumes, or of regions cut from their slices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from tomobench.analysis.fourier.display import Display
from tomobench.analysis.fourier.observers import Band, respond
from tomobench.analysis.fourier.result import FourierDetectability, with_interval
from tomobench.analysis.images import ImageSource
from tomobench.analysis.quality import NoiseSpectrum, volume_noise_power_spectrum
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent

_FEWEST_REGIONS = 8


@dataclass(frozen=True)
class VolumeDetectability:
    slice: FourierDetectability
    """In the coronal (x-z) slice through the middle of the signal."""
    volume: FourierDetectability

    def summary(self) -> dict[str, Any]:
        """The slice's figures, and the volume's with `_3d` in their names."""
        return self.slice.summary() | self.volume.summary("_3d")


def volume_observers(
    volumes: ImageSource,
    signal: ArrayLike,
    *,
    voxel_mm: float,
    display: Display | None = None,
    progress: Progress = silent,
) -> VolumeDetectability:
    """Slice and 3D d', from signal-absent `[(realization,) z, y, x]`.

    `signal` is `[z, y, x]` as the system reconstructs it, blur and out-of-plane streaks included. It sets the regions.
    """
    signal = np.asarray(signal)
    if signal.ndim != 3 or signal.dtype.kind not in "fiu" or not np.isfinite(signal).all():
        raise InputError(f"The signal must be a volume [z, y, x] of finite numbers, not {signal.dtype} {signal.shape}.")
    central = signal[:, signal.shape[1] // 2]
    if not central.any():
        raise InputError("The signal is zero in its central x-z slice. Centre it in its volume.")
    spectrum = volume_noise_power_spectrum(volumes, voxel_mm=voxel_mm, region=signal.shape, progress=progress)
    return VolumeDetectability(
        spectrum_observers(central, spectrum.of_slices(1), display), spectrum_observers(signal, spectrum, display)
    )


def spectrum_observers(signal: Floats, spectrum: NoiseSpectrum, display: Display | None = None) -> FourierDetectability:
    """d' of a signal of the regions' shape, with a jackknife over the spectrum's batches."""
    if spectrum.regions < _FEWEST_REGIONS:
        raise InputError(
            f"The images hold {spectrum.regions} region(s) of {signal.shape}, and the observers need "
            f"{_FEWEST_REGIONS} or more. Give more images, or crop the signal."
        )
    band = Band.of_fft(signal.shape, spectrum.spacing_mm)
    transform = np.abs(fft.fftn(signal.astype(float))).reshape(1, 1, -1) * spectrum.spacing_mm**signal.ndim
    batches, shares, nps = spectrum.batches.reshape(-1, signal.size), spectrum.batch_shares, spectrum.nps.ravel()
    # For a mean of n periodograms, the squared relative standard error averages 1 / (n + 1).
    scatter = np.divide(spectrum.standard_error(batches), nps, out=np.zeros_like(nps), where=nps > 0) ** 2
    dof = 1 / np.clip(scatter, 1e-12, 1 / 3) - 1
    dprime = {}
    for name, response in respond(transform, nps.reshape(1, 1, -1), band, display or Display(), dof=dof).items():
        by_batch = batches @ (response.template.ravel() ** 2 * band.size)
        change = (response.image_variance - by_batch) * shares / (1 - shares) * spectrum.error_scale
        left_out = response.dprime_at(
            np.maximum(1 + change / response.image_variance, 1e-6)[:, None] * response.image_variance
        )
        dprime[name] = with_interval(response.dprime, left_out, response.optimism)
    result = FourierDetectability(("signal",), dprime)
    if spectrum.common_pattern_removed:
        return result
    return replace(result, notes=("There is one realization, so any fixed pattern in it counts as noise.",))
