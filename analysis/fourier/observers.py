"""The five observers of Gang et al. 2011 on any spectra: measured or predicted, in 2D or 3D, of one view or several.

Each is a linear template w, with d' = <w* s> / sqrt(<w* S w> + internal noise); <.> integrates over frequency.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self, TypeAlias

import numpy as np
from scipy import fft

from tomobench.analysis.fourier.display import Display
from tomobench.core.arrays import Complexes, Floats
from tomobench.core.errors import InputError

OBSERVERS = ("PW", "PWEi", "NPW", "NPWE", "NPWEi")
PREWHITENING = ("PW", "PWEi")

Spectra: TypeAlias = Floats | Complexes


@dataclass(frozen=True)
class Band:
    """The cells over which spectra are integrated, as flat arrays."""

    frequency_per_mm: Floats
    """The radial frequency of each cell."""
    size: Floats
    """Its area or volume, mirror images included."""
    nyquist_size: float
    """The area or volume of the whole Nyquist band, which the cells need not fill."""

    @classmethod
    def of_fft(cls, shape: tuple[int, ...], pitch_mm: float) -> Self:
        """The cells of `fftn` of an image or a volume."""
        axes = np.meshgrid(*(fft.fftfreq(count, pitch_mm) for count in shape), indexing="ij", sparse=True)
        frequency = np.sqrt(sum(axis**2 for axis in axes)).ravel()
        nyquist_size = pitch_mm ** -len(shape)
        return cls(frequency, np.full(frequency.size, nyquist_size / frequency.size), nyquist_size)


@dataclass(frozen=True)
class Response:
    """One observer's template for each signal, and the statistics of its output."""

    unfiltered: Spectra
    """The template without the eye's `gain`. The three fixed observers share one array."""
    gain: Floats | float
    contrast: Floats
    """The output for the signal alone."""
    image_variance: Floats
    internal_variance: Floats | float
    optimism: Floats | float
    """The share of d' squared that comes from fitting the template to the errors of a measured spectrum."""

    @property
    def template(self) -> Spectra:
        """`[signal, view, cell]`, applied to the image itself: any eye filter is part of it."""
        return self.gain * self.unfiltered

    @property
    def dprime(self) -> Floats:
        return self.dprime_at(self.image_variance)

    def dprime_at(self, image_variance: Floats, internal_scale: Floats | float = 1.0) -> Floats:
        """With the same template, in other noise."""
        spread = np.sqrt((image_variance + internal_scale * self.internal_variance) / (1 - self.optimism))
        return np.divide(self.contrast, spread, out=np.zeros_like(spread), where=spread > 0)


def respond(
    signals: Spectra,
    noise: Spectra,
    band: Band,
    display: Display,
    observers: tuple[str, ...] = OBSERVERS,
    *,
    dof: Floats | None = None,
) -> dict[str, Response]:
    """Observers by name, for signals `[signal, view, cell]` in noise with cross-spectra `[view, view, cell]`.

    `dof` is the number of independent periodograms behind each cell of a measured spectrum.
    """
    views = len(noise)
    eye_squared = display.eye_filter(band.frequency_per_mm) ** 2
    internal = display.internal_noise_share * float(np.trace(noise).real @ band.size) / (views * band.nyquist_size)

    def power(spectra: Spectra) -> Floats:
        return _inner(spectra, noise * spectra if views == 1 else np.einsum("uvc,svc->suc", noise, spectra))

    signal_power, signal_energy = cache(lambda: power(signals)), cache(lambda: _inner(signals, signals))

    def response(name: str) -> Response:
        # The template is `gain * shape`. Internal noise enters behind the eye, where the template is E * shape.
        gain = eye_squared if "E" in name else 1.0
        added = internal if name.endswith("i") else 0.0
        if name in PREWHITENING:
            seen = gain * noise + added * np.eye(views)[..., np.newaxis]
            shape = _solve(seen, signals)
            variance, overlap = power(shape) * gain**2, _inner(shape, signals)
        else:
            shape, variance, overlap = signals, signal_power() * gain**2, signal_energy()
        contrast = overlap @ (gain * band.size)
        optimism: Floats | float = 0.0
        if name in PREWHITENING and dof is not None:
            # Exact for PW, where it is views / dof (inverse Wishart); to first order for PWEi.
            fitted = gain * np.trace(_solve(seen, noise.swapaxes(0, 1))).real if added else views
            optimism = variance @ (fitted / dof * band.size) / np.where(contrast > 0, contrast, 1)
        internal_variance = added * _inner(shape, shape) @ (gain * band.size) if added else 0.0
        return Response(shape, gain, contrast, variance @ band.size, internal_variance, optimism)

    return {name: response(name) for name in observers}


@dataclass(frozen=True)
class ImageObserver:
    """Scores an image as `(template * image).sum()`, plus a normal draw of `internal_noise_sd`."""

    template: Floats
    internal_noise_sd: float
    dprime: float


def image_observers(
    signal: Floats, nps: Floats, *, pitch_mm: float, display: Display | None = None
) -> dict[str, ImageObserver]:
    """The five observers for an image or volume of the signal, in stationary noise.

    `nps` has the signal's shape and the order of `fftn` (zero frequency first); it integrates to the variance.
    """
    if signal.shape != nps.shape or not (np.isfinite(signal).all() and np.isfinite(nps).all() and nps.min() >= 0):
        raise InputError(
            f"The signal {signal.shape} and the NPS {nps.shape} must be finite and of one shape, with no negative NPS."
        )
    spectrum = fft.fftn(signal) * pitch_mm**signal.ndim
    band = Band.of_fft(signal.shape, pitch_mm)
    responses = respond(spectrum.reshape(1, 1, -1), nps.reshape(1, 1, -1), band, display or Display())
    return {
        name: ImageObserver(
            template=fft.ifftn(response.template.reshape(signal.shape)).real,
            internal_noise_sd=np.sqrt(response.internal_variance).item(),
            dprime=response.dprime.item(),
        )
        for name, response in responses.items()
    }


def _inner(first: Spectra, second: Spectra) -> Floats:
    """The real part of the product over views, with no temporary array of their size."""
    total = np.einsum("svc,svc->sc", first.real, second.real)
    if np.iscomplexobj(first) and np.iscomplexobj(second):
        total += np.einsum("svc,svc->sc", first.imag, second.imag)
    return np.asarray(total)


def _solve(noise: Spectra, signals: Spectra) -> Spectra:
    """S^-1 s in each cell. A cell without noise is one that the system does not pass, so it is left out."""
    if len(noise) == 1:
        power = noise[0, 0].real
        return np.asarray(signals * np.divide(1, power, out=np.zeros_like(power), where=power > 0))
    return np.linalg.solve(noise.transpose(2, 0, 1), signals.T).T
