"""Tube spectra. This is the only module that knows SpekPy."""

from dataclasses import dataclass, replace

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.beam import Beam
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS, Material
from tomobench.core.physics.cache import cached_from
from tomobench.core.physics.materials import attenuation_per_mm

_BIN_KEV = 0.5
_KV_RANGES = {"W": (10, 500), "Mo": (20, 50), "Rh": (20, 50)}
_UGY_PER_KEV_PER_G = 1.602176634e-7


@dataclass(frozen=True, eq=False)
class Spectrum:
    energies_kev: Floats
    """The centre of each bin."""
    photons_per_mm2: Floats
    """In each bin."""
    ugy_per_fluence: Floats
    """The air kerma from one photon per mm^2 in each bin."""

    @property
    def fluence_per_mm2(self) -> float:
        return float(self.photons_per_mm2.sum())

    @property
    def air_kerma_ugy(self) -> float:
        return float(self.photons_per_mm2 @ self.ugy_per_fluence)

    @property
    def photons_per_mm2_per_ugy(self) -> float:
        return self.fluence_per_mm2 / self.air_kerma_ugy

    @property
    def mean_kev(self) -> float:
        return float(self.photons_per_mm2 @ self.energies_kev) / self.fluence_per_mm2

    def filtered(self, material: Material, thickness_mm: float) -> "Spectrum":
        """What passes through a slab."""
        return self.scaled(np.exp(-thickness_mm * attenuation_per_mm(material, self.energies_kev)))

    def with_kerma(self, air_kerma_ugy: float) -> "Spectrum":
        """The same beam quality at another dose."""
        return self.scaled(air_kerma_ugy / self.air_kerma_ugy)

    def scaled(self, factor: float | Floats) -> "Spectrum":
        """Times one factor, or one for each bin."""
        return replace(self, photons_per_mm2=self.photons_per_mm2 * factor)


def tube_spectrum(beam: Beam, kv: float, *, distance_mm: float = 1000.0) -> Spectrum:
    """The spectrum of 1 mAs after `distance_mm` of air."""
    lowest, highest = _KV_RANGES[beam.anode]
    if not lowest - _BIN_KEV / 2 < kv < highest + _BIN_KEV / 2:
        raise InputError(f"spectra of a {beam.anode} anode cover {lowest} to {highest} kV, not {kv:g}. Change the kV.")
    filters_mm = tuple(sorted(beam.filters_mm.items()))
    at_1m = Spectrum(*_in_vacuum_at_1m(beam.anode, beam.anode_angle_deg, filters_mm, tabulated_kv(kv)))
    if at_1m.fluence_per_mm2 < 1e-6:
        raise InputError(f"beam.filters_mm: nothing passes these filters at {kv:g} kV. Give thicknesses in mm.")
    return at_1m.filtered(MATERIALS["air"], distance_mm).scaled((1000 / distance_mm) ** 2)


def tabulated_kv(kv: float) -> float:
    """The nearest kV that has a spectrum of its own: they come in steps of the bins' width."""
    return round(kv / _BIN_KEV) * _BIN_KEV


def tube_output_ugy_per_mas(beam: Beam, kv: float) -> float:
    """The nominal air kerma at 1 m. A real tube can differ by tens of percent."""
    return tube_spectrum(beam, kv).air_kerma_ugy


@cached_from("spekpy")
def _in_vacuum_at_1m(anode: str, angle_deg: float, filters_mm: tuple[tuple[str, float], ...], kv: float) -> Floats:
    import spekpy

    tube = spekpy.Spek(kvp=kv, th=angle_deg, dk=_BIN_KEV, targ=anode)
    for symbol, thickness_mm in filters_mm:
        tube.filter(symbol, thickness_mm)
    energies_kev, photons_per_cm2 = tube.get_spectrum(diff=False)
    absorption_mm2_per_g = 100 * tube.muen_air_data.get_muen_over_rho_air(energies_kev)
    return np.stack([energies_kev, photons_per_cm2 / 100, _UGY_PER_KEV_PER_G * energies_kev * absorption_mm2_per_g])
