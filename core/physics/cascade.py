"""The cascaded model of a CsI panel, from incident photons to binned pixels (stages 0 to 7).

Frequencies u and v are in cycles/mm on the detector, and broadcast against each other. Every NPS is two-sided.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expn

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.material import Material
from tomobench.core.panel import Panel
from tomobench.core.physics.materials import attenuation_per_mm
from tomobench.core.physics.spectra import Spectrum

# Below both K edges, above iodine's alone, and above caesium's too. From the Elam tables.
_K_EDGES_KEV = (33.169, 35.985)
_K_SHELL_SHARE = np.array([0.0, 0.70, 0.83])
_K_YIELD = np.array([0.0, 0.893, 0.90])
_K_XRAY_KEV = np.array([30.3, 29.3, 30.3])

_ALIASES = range(-3, 4)


@dataclass(frozen=True)
class Gains:
    """What the scintillator makes of one incident photon, on average."""

    absorbed: float
    """The share of photons that are stopped."""
    signal_kev: float
    """m1: the energy deposited."""
    remote_share: float
    """k: the part of it that K x-rays carry to another place."""
    power_kev2: float
    """A: the second moment of the deposits, each taken alone, over the optical Swank factor."""
    cross_power_kev2: float
    """B: twice the mean product of the local and the remote deposit."""
    k_range_mm: float
    """The mean free path of a K x-ray."""

    @property
    def swank_factor(self) -> float:
        return self.signal_kev**2 / ((self.power_kev2 + self.cross_power_kev2) * self.absorbed)


@dataclass(frozen=True)
class PanelModel:
    """A panel under a uniform beam."""

    panel: Panel
    gains: Gains
    fluence_per_mm2: float

    @property
    def mean_electrons(self) -> float:
        """In one unbinned pixel; binning averages."""
        aperture_mm2 = self.panel.fill_factor * self.panel.pitch_mm**2
        return self.fluence_per_mm2 * aperture_mm2 * self.gains.signal_kev * self.panel.electrons_per_kev

    @property
    def quanta_per_pixel(self) -> float:
        """The number of equal quanta that would be as noisy as the photons absorbed in a binned pixel."""
        return self.fluence_per_mm2 * self.panel.frame_pitch_mm**2 * self.gains.absorbed * self.gains.swank_factor

    def mtf(self, u: ArrayLike, v: ArrayLike = 0.0) -> Floats:
        """The presampling transfer function. It is negative past the aperture's first zero."""
        u, v = np.asarray(u, dtype=float), np.asarray(v, dtype=float)
        remote = self.gains.remote_share
        return (1 - remote + remote * self._k_spread(u, v)) * self._light_spread(u, v)

    def nnps(self, u: ArrayLike, v: ArrayLike = 0.0) -> Floats:
        """The NPS over the squared mean, in mm^2. It repeats beyond the Nyquist frequency."""
        return self.quantum_nnps(u, v) + self.additive_nnps

    def quantum_nnps(self, u: ArrayLike, v: ArrayLike = 0.0) -> Floats:
        """The part that x-rays bring: their own noise with its aliases, and the electrons' shot noise."""
        sampling = 1 / self.panel.frame_pitch_mm
        u, v = (f - sampling * np.round(f / sampling) for f in (np.asarray(u, dtype=float), np.asarray(v, dtype=float)))
        power = sum(self._presampling_power(u + i * sampling, v + j * sampling) for i in _ALIASES for j in _ALIASES)
        shot = self.panel.pitch_mm**2 / self.mean_electrons
        return np.asarray(power / (self.fluence_per_mm2 * self.gains.signal_kev**2) + shot)

    @property
    def additive_nnps(self) -> float:
        """The part that the electronics add, which is white."""
        return (self.panel.pitch_mm * self.panel.additive_noise_electrons / self.mean_electrons) ** 2

    def dqe(self, u: ArrayLike, v: ArrayLike = 0.0) -> Floats:
        return self.mtf(u, v) ** 2 / (self.fluence_per_mm2 * self.nnps(u, v))

    def _presampling_power(self, u: Floats, v: Floats) -> Floats:
        deposits = self.gains.power_kev2 + self.gains.cross_power_kev2 * self._k_spread(u, v)
        return deposits * self._light_spread(u, v) ** 2

    def _k_spread(self, u: Floats, v: Floats) -> Floats:
        phase = np.maximum(2 * np.pi * self.gains.k_range_mm * np.sqrt(u * u + v * v), 1e-9)
        return np.asarray(np.arctan(phase) / phase)

    def _light_spread(self, u: Floats, v: Floats) -> Floats:
        return self._aperture(u) * self._aperture(v) / (1 + self.panel.blur_mm2 * (u * u + v * v))

    def _aperture(self, f: Floats) -> Floats:
        pitch_mm, binning = self.panel.pitch_mm, self.panel.binning
        comb = sum(np.cos(np.pi * pitch_mm * offset * f) for offset in range(1 - binning, binning, 2)) / binning
        return np.asarray(np.sinc(pitch_mm * self.panel.fill_factor**0.5 * f) * comb)


def panel_model(panel: Panel, spectrum: Spectrum) -> PanelModel:
    """The model for the spectrum that reaches the panel in one frame. Only the noise depends on its dose."""
    gains = scintillator_gains(panel, spectrum.energies_kev, spectrum.photons_per_mm2)
    return PanelModel(panel, gains, spectrum.fluence_per_mm2)


def scintillator_gains(panel: Panel, energies_kev: ArrayLike, photons: ArrayLike = 1.0) -> Gains:
    """The gains for one energy, or for several with their relative numbers of photons."""
    moments = deposit_moments(panel, np.atleast_1d(np.asarray(energies_kev, dtype=float)))
    weights = np.broadcast_to(photons, moments.shape[1])
    if not 0 < weights.sum() < np.inf:
        raise InputError("no photons reach the panel. Give an air kerma above zero, or less filtration.")
    absorbed, signal, remote, power, cross_power = np.average(moments, axis=1, weights=weights).tolist()
    k_range_mm = 1 / float(_photoelectric_per_mm(panel, _K_XRAY_KEV)[-1])
    return Gains(absorbed, signal, remote / signal, power, cross_power, k_range_mm)


def deposit_moments(panel: Panel, energies_kev: Floats) -> Floats:
    """`[moment, energy]` for one incident photon: the chance of absorption, m1, k m1, A and B."""
    thickness_mm = 10 * panel.csi_g_cm2 / panel.csi_density_g_cm3
    absorbed = -np.expm1(-thickness_mm * _photoelectric_per_mm(panel, energies_kev))
    k_depth = thickness_mm * _photoelectric_per_mm(panel, _K_XRAY_KEV)
    shell = np.searchsorted(_K_EDGES_KEV, energies_kev)
    emitted, k_kev = (_K_SHELL_SHARE * _K_YIELD)[shell], _K_XRAY_KEV[shell]
    reabsorbed = emitted * (1 - (0.5 - expn(3, k_depth)) / k_depth)[shell]
    local_kev = energies_kev - k_kev
    power = (1 - emitted) * energies_kev**2 + emitted * local_kev**2 + reabsorbed * k_kev**2
    per_absorbed_photon = [
        np.ones_like(absorbed),
        energies_kev - (emitted - reabsorbed) * k_kev,
        reabsorbed * k_kev,
        power / panel.optical_swank,
        2 * reabsorbed * local_kev * k_kev,
    ]
    return np.asarray(absorbed * np.stack(per_absorbed_photon))


def _photoelectric_per_mm(panel: Panel, energies_kev: Floats) -> Floats:
    return attenuation_per_mm(
        Material(formula="CsI", density_g_cm3=panel.csi_density_g_cm3), energies_kev, kind="photo"
    )
