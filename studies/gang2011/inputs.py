"""What the cascaded model needs to know about an acquired scan: its tasks, its dose behind the object, its clutter."""

import numpy as np

from tomobench.analysis.cascade import CascadeModel, MeasuredClutter, Scan, Task, cube_task, sphere_task
from tomobench.analysis.images import Images
from tomobench.analysis.quality import volume_noise_power_spectrum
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
_VOXEL_MM = 0.5
_WALL_RADII = 2.8  # how far a wall's influence reaches, in radii of the largest sphere


def task_labels(images: Images) -> list[str]:
    """The tasks in the phantom of a session's series: its objects that have signal-absent counterparts."""
    phantom = images.apparatus.phantoms.get(images.phantom or "") if images.apparatus else None
    return [one.label for one in phantom.objects if one.absent_label] if phantom else []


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
        if self.phantom.container is None:
            raise InputError(f"{images.name}: the phantom {images.phantom} has no container, so it holds no task.")
        self._container = self.phantom.container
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

    @property
    def pixel_mm(self) -> float:
        """At the rotation axis."""
        return self.geometry.pitch_mm / self.geometry.magnification

    def model(self, clutter: MeasuredClutter | None = None, *, off_axis_mm: float = 0.0) -> CascadeModel:
        """The model of this phantom's tasks, at the dose that this series measured behind their sites."""
        labels = task_labels(self.images)
        sites_mm = np.concatenate([self.phantom.absent_sites_mm(label) for label in labels])
        return CascadeModel(
            self.apparatus,
            spectrum=self.spectrum_behind(sites_mm),
            tasks={label: self.task(label) for label in labels},
            clutter=clutter,
            object_mm=self._container.inside_mm[:2],
            off_axis_mm=off_axis_mm,
        )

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

    def clutter(self, arrangement: Arrangement) -> MeasuredClutter:
        """The spectrum of the spheres in a box's interior. Near the walls they pack more loosely, and in layers."""
        fixed = [one for one in self.phantom.objects if one.shape == "sphere"]
        centres_mm = np.concatenate([arrangement.centres_mm, *(one.centres_mm for one in fixed)])
        kinds = [(one.diameter_mm, one.material, one.count) for one in self.phantom.spheres]
        kinds += [(one.size_mm, one.material, len(one.centres_mm)) for one in fixed]
        fill = self.attenuation_per_mm(self._container.fill)
        by_kind = [(size_mm / 2, self.attenuation_per_mm(material) - fill) for size_mm, material, _ in kinds]
        radii_mm, contrasts = np.repeat(by_kind, [count for *_, count in kinds], axis=0).T
        interior_mm = np.array(self._container.inside_mm) - 2 * _WALL_RADII * radii_mm.max()
        volume = _voxels(centres_mm / _VOXEL_MM, radii_mm / _VOXEL_MM, contrasts, interior_mm // _VOXEL_MM)
        profile = volume_noise_power_spectrum(
            volume, voxel_mm=_VOXEL_MM, region=min(volume.shape), window="hann"
        ).radial()
        trusted = profile.frequency_per_mm < 0.4 / _VOXEL_MM
        frequency = profile.frequency_per_mm[trusted]
        return MeasuredClutter(frequency, profile.nps[trusted] / np.sinc(frequency * _VOXEL_MM) ** 2)

    def _parts(self, one: Embedded, sign: int) -> list[Task]:
        body, fill = self.attenuation_per_mm(one.material), self.attenuation_per_mm(self._container.fill)
        parts = [sphere_task(one.size_mm, sign * (body - fill))]
        if one.shape == "cube":
            parts.append(cube_task(one.size_mm, sign * (body - fill)))
        if one.core:
            parts.append(sphere_task(one.core.diameter_mm, sign * (self.attenuation_per_mm(one.core.material) - body)))
        return parts


def _voxels(centres: Floats, radii: Floats, values: Floats, sides: Floats) -> Floats:
    """A centred volume `[x, y, z]` of spheres, whose surfaces are blurred over one voxel. Lengths are in voxels."""
    volume = np.zeros(sides.astype(int), np.float32)
    places = centres + (sides - 1) / 2
    firsts, ends = (np.clip(places + reach[:, np.newaxis], 0, sides).astype(int) for reach in (-radii, radii + 2))
    for sphere in np.flatnonzero((ends > firsts).all(axis=1)):
        box = tuple(map(slice, firsts[sphere], ends[sphere]))
        x, y, z = ((np.arange(part.start, part.stop) - at) ** 2 for part, at in zip(box, places[sphere], strict=True))
        depth = radii[sphere] - np.sqrt(x[:, None, None] + y[:, None] + z)
        volume[box] += values[sphere] * (depth + 0.5).clip(0, 1)
    return volume
