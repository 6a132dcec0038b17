"""A phantom as users describe it. It is centred on the rotation axis; y is its depth and z its height."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from tomobench.core.arrays import Floats
from tomobench.core.documents import read_document
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS, Material
from tomobench.core.settings import Settings, choices_hint, validated

BUNDLED_PHANTOMS = Path(__file__).with_name("phantoms")

MAX_SPHERES = 300_000
MAX_OBJECTS = 2_000
MAX_PACKING_FRACTION = 0.72

_Name: TypeAlias = Annotated[str, StringConstraints(to_lower=True)]
_Size: TypeAlias = Annotated[float, Field(ge=0.01, le=1000)]


class Container(Settings):
    """An upright box or cylinder, by its inside sizes. The wall runs round its sides."""

    shape: Literal["box", "cylinder"] = "box"
    width_mm: _Size
    """Along x; a cylinder's diameter."""
    depth_mm: _Size | None = None
    """Along y, for a box."""
    height_mm: _Size
    wall_mm: float = Field(default=0.0, ge=0, le=100)
    wall: _Name = "pmma"
    fill: _Name = "air"

    @model_validator(mode="after")
    def _only_a_box_has_a_depth(self) -> Self:
        if (self.shape == "box") != (self.depth_mm is not None):
            raise ValueError("a box needs depth_mm, and a cylinder has none (its diameter is width_mm)")
        return self

    @property
    def inside_mm(self) -> tuple[float, float, float]:
        """Along x, y and z."""
        return self.width_mm, self.depth_mm or self.width_mm, self.height_mm

    @property
    def volume_mm3(self) -> float:
        return math.prod(self.inside_mm) * (1 if self.shape == "box" else math.pi / 4)


class Spheres(Settings):
    """Loose spheres of one kind, which every stir rearranges."""

    material: _Name
    diameter_mm: _Size
    count: int = Field(ge=0, le=MAX_SPHERES)

    @property
    def volume_mm3(self) -> float:
        return self.count * math.pi / 6 * self.diameter_mm**3


class Core(Settings):
    """A sphere at the centre of an embedded object, which makes the rest of it a shell."""

    material: _Name
    diameter_mm: _Size


class Embedded(Settings):
    """Copies of one object, which stay where they are."""

    label: str
    shape: Literal["sphere", "cube"] = "sphere"
    size_mm: _Size
    """A sphere's diameter or a cube's side."""
    material: _Name
    core: Core | None = None
    centres_mm: tuple[tuple[float, float, float], ...] = Field(min_length=1, max_length=MAX_OBJECTS)
    """(x, y, z) of each copy."""
    absent_label: str | None = None
    """The objects that stand in this one's place when the signal is absent."""

    @model_validator(mode="after")
    def _core_is_inside(self) -> Self:
        if self.core and self.core.diameter_mm >= self.size_mm:
            raise ValueError("the core is as large as the object. Make core.diameter_mm less than size_mm")
        return self

    @property
    def volume_mm3(self) -> float:
        return len(self.centres_mm) * self.size_mm**3 * (1 if self.shape == "cube" else math.pi / 6)


class Edge(Settings):
    """A square plate across the beam, on the side of negative x. The middle of its edge is on the central ray."""

    material: _Name = "tungsten"
    thickness_mm: _Size = 1.0
    size_mm: _Size = 400.0
    slant_deg: float = Field(default=2.5, ge=-360, le=360)
    """From the detector's columns."""


class Phantom(Settings):
    container: Container | None = None
    spheres: tuple[Spheres, ...] = Field(default=(), max_length=1000)
    objects: tuple[Embedded, ...] = ()
    edge: Edge | None = None
    materials: dict[_Name, Material] = Field(default_factory=dict)
    """The user's own, which come before the built-in ones."""

    def material(self, name: str) -> Material:
        known = MATERIALS | self.materials
        if name not in known:
            raise InputError(f"unknown material {name}. Define it under [materials]. {choices_hint(name, known)}")
        return known[name]

    def labelled(self, label: str) -> Embedded:
        objects = {one.label: one for one in self.objects}
        if label not in objects:
            raise InputError(f"the phantom has no object labelled {label}. {choices_hint(label, objects)}")
        return objects[label]

    def sites_mm(self, label: str) -> Floats:
        """The centres `[copy, (x, y, z)]` of the objects with this label."""
        return np.array(self.labelled(label).centres_mm)

    def absent_sites_mm(self, label: str) -> Floats:
        """The centres of their signal-absent counterparts."""
        absent_label = self.labelled(label).absent_label
        if absent_label is None:
            raise InputError(f"the phantom's object {label} has no signal-absent sites. Give it an absent_label.")
        return self.sites_mm(absent_label)

    def fixed_bodies(self) -> tuple[Floats, Floats, Floats]:
        """The centre of each embedded copy, its half side (0 for a sphere) and its radius (0 for a cube)."""
        table = np.array(
            [
                (*centre, *((one.size_mm / 2, 0) if one.shape == "cube" else (0, one.size_mm / 2)))
                for one in self.objects
                for centre in one.centres_mm
            ]
        ).reshape(-1, 5)
        return table[:, :3], table[:, 3], table[:, 4]

    @property
    def packing_fraction(self) -> float:
        """The share of the container that spheres and objects take."""
        taken_mm3 = sum(one.volume_mm3 for one in self.spheres) + sum(one.volume_mm3 for one in self.objects)
        return taken_mm3 / self.container.volume_mm3 if self.container else 0.0

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        parts = [*self.spheres, *self.objects, *(one.core for one in self.objects), self.edge]
        names = [part.material for part in parts if part]
        for name in names + ([self.container.wall, self.container.fill] if self.container else []):
            self.material(name)
        if sum(len(one.centres_mm) for one in self.objects) > MAX_OBJECTS:
            raise ValueError(f"objects: the limit is {MAX_OBJECTS} copies in all. List fewer centres")
        if len({one.label for one in self.objects}) < len(self.objects):
            raise ValueError("objects: two have the same label. Rename one, or list both centres under one object")
        for label in {one.absent_label for one in self.objects if one.absent_label is not None}:
            self.labelled(label)
        return self

    @model_validator(mode="after")
    def _spheres_fit(self) -> Self:
        if self.edge and (self.container or self.objects):
            raise ValueError("an edge is imaged alone. Move it to a phantom of its own")
        if not self.spheres:
            return self
        if self.container is None:
            raise ValueError("loose spheres need a [container]. Add one")
        if sum(one.count for one in self.spheres) > MAX_SPHERES:
            raise ValueError(f"spheres: the limit is {MAX_SPHERES} in all. Use fewer")
        if (largest_mm := max(one.diameter_mm for one in self.spheres)) > min(self.container.inside_mm):
            raise ValueError(f"spheres: one of {largest_mm:g} mm does not fit in the container. Make it smaller")
        if self.packing_fraction > MAX_PACKING_FRACTION:
            raise ValueError(
                f"spheres: they would fill {self.packing_fraction:.0%} of the container, and stirred spheres jam "
                "near 60%. Use fewer spheres or a larger container"
            )
        return self

    @model_validator(mode="after")
    def _objects_fit(self) -> Self:
        centres, halves, radii = self.fixed_bodies()
        names = [f"{one.label} at {list(centre)}" for one in self.objects for centre in one.centres_mm]
        for index, centre in enumerate(centres):
            gaps = np.maximum(np.abs(centres[:index] - centre) - halves[:index, None] - halves[index], -1e-6)
            apart = np.linalg.norm(np.maximum(gaps, 0), axis=1) + np.minimum(gaps.max(axis=1), 0)
            for other in np.flatnonzero(apart < radii[:index] + radii[index] - 1e-9):
                raise ValueError(f"objects: {names[index]} overlaps {names[other]}. Move one")
            if self.container and _sticks_out(np.abs(centre) + halves[index], radii[index], self.container):
                raise ValueError(f"objects: {names[index]} is not inside the container, whose centre is [0, 0, 0]")
        return self


def load_phantom(source: str | Path) -> Phantom:
    """A phantom from a TOML file, or a bundled one by name."""
    return validated(Phantom, read_document(source, BUNDLED_PHANTOMS), str(source))


def _sticks_out(corner_mm: Floats, radius_mm: float, container: Container) -> bool:
    if container.shape == "cylinder":
        corner_mm = np.array([math.hypot(*corner_mm[:2]), 0, corner_mm[2]])
    return bool((corner_mm + radius_mm > np.array(container.inside_mm) / 2 + 1e-9).any())
