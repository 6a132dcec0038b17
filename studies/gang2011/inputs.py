"""What the cascaded model needs to know about an acquired scan: its tasks, its dose behind the object, its clutter."""

import itertools

import numpy as np

from tomobench.analysis.cascade import MeasuredClutter, Scan, Task, ball_spectrum, cube_task, sphere_task
from tomobench.analysis.images import Images
from tomobench.analysis.reconstruction import Orbit
from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.phantom import Embedded, Phantom
from tomobench.core.physics import Spectrum, attenuation_per_mm, tube_spectrum
from tomobench.core.physics.cascade import deposit_moments
from tomobench.core.physics.tissue import uniform_slab
from tomobench.simulators.phantoms import Arrangement

_SAMPLED_VIEWS = 24
_CLUTTER_BINS_PER_MM = np.geomspace(0.012, 1.2, 41)
_WAVES_PER_BIN = 256


class PhantomInBeam:
    """The phantom of a session's series, as that bench's beam and panel see it."""

    def __init__(self, images: Images) -> None:
        apparatus, geometry, angles_deg = images.apparatus, images.geometry, images.angles_deg
        if apparatus is None or geometry is None or angles_deg is None or images.kv is None:
            raise InputError(f"{images.name} does not describe its bench. Give a session that tomobench acquired.")
        if images.phantom not in apparatus.phantoms:
            raise InputError(
                f"{images.name}: its bench file does not describe the phantom {images.phantom}, so the places of its "
                "objects are unknown. List it under [phantoms]."
            )
        self.images = images
        self.apparatus: Apparatus = apparatus
        self.geometry: Geometry = geometry
        self.angles_deg: Floats = angles_deg
        self.phantom: Phantom = apparatus.phantoms[images.phantom]
        self._open = tube_spectrum(apparatus.beam, images.kv, distance_mm=geometry.sdd_mm)
        self._slab, self._thickness_mm = uniform_slab(self.phantom)
        self._signal_kev = deposit_moments(apparatus.panel, self._open.energies_kev)[1]
        self.hardened: Spectrum = self._open.filtered(self._slab, self._thickness_mm)
        """Behind the phantom's middle, at an arbitrary dose."""

    @property
    def scan(self) -> Scan:
        """The evenly spaced scan of the same arc and number of views."""
        arc_deg = np.degrees(Orbit.from_angles(self.angles_deg).arc_rad)
        return Scan(arc_deg=min(round(arc_deg, 1), 360), views=len(self.angles_deg))

    def attenuation_per_mm(self, material: str) -> float:
        """What a small piece of a material adds to the line integral, for each mm."""
        by_energy = attenuation_per_mm(self.phantom.material(material), self.hardened.energies_kev)
        return float(np.average(by_energy, weights=self.hardened.photons_per_mm2 * self._signal_kev))

    def task(self, label: str) -> Task:
        """An embedded object against its signal-absent counterpart."""
        self.phantom.absent_sites_mm(label)
        present = self.phantom.labelled(label)
        absent = self.phantom.labelled(str(present.absent_label))
        terms = [
            term for one, sign in ((present, 1), (absent, -1)) for part in self._parts(one, sign) for term in part.terms
        ]
        return Task(label, tuple(terms), in_clutter=bool(self.phantom.spheres))

    def spectrum_behind(self, points_mm: Floats) -> Spectrum:
        """One view's beam at the panel, behind so much of the phantom as gives the mean noise at these points."""
        if self.images.air_kerma_ugy is None:
            raise InputError(f"{self.images.name} has no measured dose, which a prediction needs. Use a probe.")
        count, (rows, columns) = len(self.angles_deg), self.images.shape[2:]
        # Views are drawn in proportion to the noise that they bring.
        noise = np.cumsum(Orbit.from_angles(self.angles_deg).weights() ** 2)
        opacities = []
        for view in np.searchsorted(noise, noise[-1] * (np.arange(_SAMPLED_VIEWS) + 0.5) / _SAMPLED_VIEWS):
            down_mm, across_mm = self.geometry.project(points_mm, self.angles_deg[view])
            row = np.searchsorted(self.geometry.rows_mm(rows)[:-1], down_mm)
            column = np.searchsorted(self.geometry.columns_mm(columns)[:-1], across_mm)
            opacities.append(np.exp(self.images.read(0, view)[row, column]).mean())
        paths_mm = np.linspace(0, 4 * self._thickness_mm, 200)
        passing = np.exp(-np.outer(paths_mm, attenuation_per_mm(self._slab, self._open.energies_kev)))
        signals = passing @ (self._open.photons_per_mm2 * self._signal_kev)
        path_mm = float(np.interp(np.log(np.mean(opacities)), np.log(signals[0] / signals), paths_mm))
        to_panel = (self.apparatus.geometry.source_to_entrance_mm / self.geometry.sdd_mm) ** 2
        return self._open.with_kerma(self.images.air_kerma_ugy / count * to_panel).filtered(self._slab, path_mm)

    def clutter(self, arrangement: Arrangement, rng: np.random.Generator) -> MeasuredClutter:
        """The spectrum of the spheres in a box, from the waves that fit it, on which the box itself has none."""
        container = self.phantom.container
        assert container is not None  # the constructor has asked for its thickness
        fixed = [one for one in self.phantom.objects if one.shape == "sphere"]
        centres_mm = np.concatenate([arrangement.centres_mm, *(one.centres_mm for one in fixed)]).astype(np.float32)
        kinds = [(one.diameter_mm, one.material, one.count) for one in self.phantom.spheres]
        kinds += [(one.size_mm, one.material, len(one.centres_mm)) for one in fixed]
        starts = np.cumsum([0, *(count for _, _, count in kinds)])[:-1]
        fill = self.attenuation_per_mm(container.fill)
        contrasts = [self.attenuation_per_mm(material) - fill for _, material, _ in kinds]
        frequencies, powers = [], []
        for low, high in itertools.pairwise(_CLUTTER_BINS_PER_MM):
            directions = rng.standard_normal((_WAVES_PER_BIN, 3))
            directions *= (rng.uniform(low, high, _WAVES_PER_BIN) / np.linalg.norm(directions, axis=1))[:, np.newaxis]
            cycles = np.rint(directions * container.inside_mm)
            waves = (
                cycles[np.count_nonzero(cycles, axis=1) > 1] / container.inside_mm
            )  # the walls' layers lie on the axes
            radius = np.linalg.norm(waves, axis=1)
            balls = np.transpose([ball_spectrum(size_mm, radius) for size_mm, _, _ in kinds]) * contrasts
            phases = (2 * np.pi * waves).astype(np.float32) @ centres_mm.T
            parts = [np.sum(np.add.reduceat(wave(phases), starts, axis=1) * balls, axis=1) for wave in (np.cos, np.sin)]
            frequencies.append((low + high) / 2)
            powers.append(np.mean(parts[0] ** 2 + parts[1] ** 2) / container.volume_mm3)
        return MeasuredClutter(np.array(frequencies), np.array(powers))

    def _parts(self, one: Embedded, sign: int) -> list[Task]:
        assert self.phantom.container is not None
        body, fill = self.attenuation_per_mm(one.material), self.attenuation_per_mm(self.phantom.container.fill)
        parts = [sphere_task(one.size_mm, sign * (body - fill))]
        if one.shape == "cube":
            parts.append(cube_task(one.size_mm, sign * (body - fill)))
        if one.core:
            parts.append(sphere_task(one.core.diameter_mm, sign * (self.attenuation_per_mm(one.core.material) - body)))
        return parts
