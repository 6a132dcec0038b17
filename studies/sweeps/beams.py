"""What a beam gives in a phantom and behind it, so that different kV and filters are compared fairly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom
from tomobench.core.physics import Spectrum, attenuation_per_mm, panel_model, tube_output_ugy_per_mas, tube_spectrum
from tomobench.core.physics.cascade import deposit_moments
from tomobench.core.physics.tissue import mean_thicknesses_mm


@dataclass(frozen=True)
class Irradiation:
    """The central ray at 0 degrees, for 1 uGy at the entrance. The phantom's contents are taken as evenly mixed."""

    apparatus: Apparatus
    phantom: Phantom
    kv: float
    output_factor: float = 1.0
    """The tube's output over the nominal."""

    @cached_property
    def open_beam(self) -> Spectrum:
        """At the panel, with the stage empty."""
        geometry = self.apparatus.geometry
        spectrum = tube_spectrum(self.apparatus.beam, self.kv, distance_mm=geometry.sdd_mm)
        return spectrum.with_kerma((geometry.source_to_entrance_mm / geometry.sdd_mm) ** 2)

    @cached_property
    def behind(self) -> Spectrum:
        """At the panel, behind the phantom."""
        spectrum = self.open_beam.scaled(np.exp(-self._line_integrals))
        if not spectrum.air_kerma_ugy > 1e-9:
            raise InputError(f"next to nothing passes the phantom at {self.kv:g} kV. Raise the kV.")
        return spectrum

    @property
    def inside_ugy(self) -> float:
        """The primary beam's air kerma, averaged over the phantom's depth."""
        depths = np.maximum(self._line_integrals, 1e-9)
        return self.open_beam.with_kerma(1).scaled(-np.expm1(-depths) / depths).air_kerma_ugy

    @property
    def ugy_per_mas(self) -> float:
        """At the entrance."""
        at_1m = self.output_factor * tube_output_ugy_per_mas(self.apparatus.beam, self.kv)
        return at_1m * (1000 / self.apparatus.geometry.source_to_entrance_mm) ** 2

    def contrast_per_mm(self, lesion: str, displaces: str) -> float:
        """The line integral that the panel sees of a thin layer of one material in the place of another."""
        energies_kev = self.behind.energies_kev
        inner, outer = (attenuation_per_mm(self.phantom.material(name), energies_kev) for name in (lesion, displaces))
        _, deposit_kev, *_ = deposit_moments(self.apparatus.panel, energies_kev)
        return abs(float(np.average(inner - outer, weights=self.behind.photons_per_mm2 * deposit_kev)))

    def counts(self, spectrum: Spectrum) -> float:
        return panel_model(self.apparatus.panel, spectrum).mean_electrons / self.apparatus.panel.electrons_per_count

    @cached_property
    def _line_integrals(self) -> Floats:
        total = np.zeros_like(self.open_beam.energies_kev)
        for name, thickness_mm in mean_thicknesses_mm(self.phantom).items():
            total += thickness_mm * attenuation_per_mm(self.phantom.material(name), self.open_beam.energies_kev)
        return total
