"""A phantom as solid bodies, and the share of each ray that lies inside them.

Bodies are sorted into layers. A layer is one material in place of another, such as nylon in place of water, so that
a ray's attenuation is a plain sum over the layers.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.kernels import kernel
from tomobench.core.phantom import Container, Edge, Phantom
from tomobench.core.physics.paths import BLOCK, add_spheres, beam_axes, to_beam_frame
from tomobench.simulators.phantoms import Arrangement

_ANYWHERE_MM = 1e6
_STRIP_SAMPLES = 40_000  # few enough for all the layers of a strip to stay in the processor's cache

_Interval: TypeAlias = tuple[Floats, Floats]
"""Where rays enter and leave something, from 0 at the source to 1 at the detector."""


@dataclass(frozen=True)
class _Prism:
    """An upright box or cylinder."""

    layer: int
    centre_mm: tuple[float, float, float]
    half_mm: tuple[float, float, float]
    is_round: bool = False


class Bodies:
    def __init__(self, phantom: Phantom) -> None:
        self.layers: list[tuple[str, str]] = []
        """The material of each layer, and the one that it displaces."""
        self._edge = phantom.edge
        self._prisms = self._container(phantom.container) if phantom.container else []
        fill = phantom.container.fill if phantom.container else "air"
        spheres: list[tuple[float, ...]] = []
        for one in phantom.objects:
            layer, half = self._layer(one.material, fill), one.size_mm / 2
            if one.shape == "cube":
                self._prisms += [_Prism(layer, centre, (half, half, half)) for centre in one.centres_mm]
            else:
                spheres += [(*centre, half, layer) for centre in one.centres_mm]
            if one.core:
                layer = self._layer(one.core.material, one.material)
                spheres += [(*centre, one.core.diameter_mm / 2, layer) for centre in one.centres_mm]
        self._fixed = np.reshape(spheres, (-1, 5))
        loose = [self._layer(one.material, fill) for one in phantom.spheres for _ in range(one.count)]
        self._sphere_layers = np.concatenate([loose, self._fixed[:, 4]]).astype(np.int64)
        self._edge_layer = self._layer(phantom.edge.material, "air") if phantom.edge else -1
        self._prisms = [prism for prism in self._prisms if prism.layer >= 0]
        self._half_mm = _half_extent_mm(phantom)

    def outline_mm(self, geometry: Geometry, angle_deg: float) -> tuple[Floats, Floats]:
        """The first and last row, and column, that the phantom's shadow can reach, as detector coordinates."""
        if self._edge:
            return np.array([-_ANYWHERE_MM, _ANYWHERE_MM]), np.array([-_ANYWHERE_MM, _ANYWHERE_MM])
        if math.hypot(*self._half_mm[:2]) > 0.8 * geometry.sad_mm:
            raise InputError(
                "the phantom reaches almost to the source. Check its sizes and geometry.sad_mm, all in mm."
            )
        corners = self._half_mm * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
        rows_mm, columns_mm = geometry.project(corners, angle_deg)
        return np.sort(rows_mm)[[0, -1]], np.sort(columns_mm)[[0, -1]]

    def strips(
        self, arrangement: Arrangement, geometry: Geometry, shape: tuple[int, int], angle_deg: float
    ) -> Iterator[tuple[slice, Floats]]:
        """An even number of rows at a time, `shares[layer, row, column]` with spare columns, in a reused array."""
        rows_mm, columns_mm = geometry.rows_mm(shape[0]), geometry.columns_mm(shape[1])
        drawn = self._sphere_layers >= 0
        centres = np.concatenate([arrangement.centres_mm, self._fixed[:, :3]])[drawn]
        radii = np.concatenate([arrangement.diameters_mm / 2, self._fixed[:, 3]])[drawn]
        spheres = self._sphere_layers[drawn], to_beam_frame(centres, geometry.sad_mm, angle_deg), radii
        axes = beam_axes(angle_deg)
        source = -geometry.sad_mm * axes[2]
        rays_xy = np.outer(axes[0, :2], columns_mm) + geometry.sdd_mm * axes[2, :2, None]
        prisms = [(prism.layer, *_prism_intervals(prism, source, rays_xy, rows_mm)) for prism in self._prisms]
        height = 2 * max(_STRIP_SAMPLES // (2 * shape[1]), 4)
        shares = np.empty((len(self.layers), height, shape[1] + BLOCK), np.float32)
        for top in range(0, shape[0], height):
            rows = slice(top, min(top + height, shape[0]))
            shares.fill(0)
            if len(radii):
                add_spheres(shares, *spheres, rows_mm[rows], columns_mm, geometry.pitch_mm, geometry.sdd_mm)
            for layer, left, by_column, by_row in prisms:
                _add_prism(shares, layer, left, by_column, by_row[rows])
            if self._edge and self._edge_layer >= 0:
                plate = _plate_shares(self._edge, source, rays_xy, rows_mm[rows, None])
                shares[self._edge_layer, : len(plate), :-BLOCK] = plate
            yield rows, shares

    def _container(self, container: Container) -> list[_Prism]:
        x, y, z = (size / 2 for size in container.inside_mm)
        is_round, wall_mm = container.shape == "cylinder", container.wall_mm
        wall = container.wall if wall_mm else "air"
        return [
            _Prism(self._layer(wall, "air"), (0, 0, 0), (x + wall_mm, y + wall_mm, z), is_round),
            _Prism(self._layer(container.fill, wall), (0, 0, 0), (x, y, z), is_round),
        ]

    def _layer(self, material: str, displaced: str) -> int:
        """Its index, or -1 if it changes nothing."""
        if material == displaced:
            return -1
        if (material, displaced) not in self.layers:
            self.layers.append((material, displaced))
        return self.layers.index((material, displaced))


def _prism_intervals(prism: _Prism, source: Floats, rays_xy: Floats, rows_mm: Floats) -> tuple[int, Floats, Floats]:
    """A ray's way through the prism's outline depends on its column alone, and between top and bottom on its row.

    Returns the shadow's first column, `[(enter, leave), column]` from there on, and `[row, (enter, leave)]`.
    """
    start = source - prism.centre_mm
    if prism.is_round:
        enter, leave = _circle(start[:2], rays_xy, prism.half_mm[0])
    else:
        enter, leave = _common(*(_slab(start[axis], rays_xy[axis], prism.half_mm[axis]) for axis in (0, 1)))
    hit = enter < leave
    by_column = np.array([enter[hit], leave[hit]], np.float32)
    return int(hit.argmax()), by_column, np.stack(_slab(start[2], rows_mm, prism.half_mm[2]), axis=1, dtype=np.float32)


@kernel
def _add_prism(shares: Floats, layer: int, left: int, by_column: Floats, by_row: Floats) -> None:
    for row in range(len(by_row)):
        enter, leave, line = by_row[row, 0], by_row[row, 1], shares[layer, row, left:]
        for column in range(by_column.shape[1]):
            line[column] += max(min(leave, by_column[1, column]) - max(enter, by_column[0, column]), np.float32(0))


def _plate_shares(edge: Edge, source: Floats, rays_xy: Floats, rows_mm: Floats) -> Floats:
    cos, sin = math.cos(math.radians(edge.slant_deg)), math.sin(math.radians(edge.slant_deg))
    half_mm = edge.size_mm / 2
    enter, leave = _common(
        _slab(cos * source[0] + half_mm, cos * rays_xy[0] + sin * rows_mm, half_mm),
        _slab(-sin * source[0], cos * rows_mm - sin * rays_xy[0], half_mm),
    )
    enter, leave = _common((enter, leave), _slab(source[1], rays_xy[1], edge.thickness_mm / 2))
    return np.asarray(np.maximum(np.minimum(leave, 1) - np.maximum(enter, 0), 0))


def _slab(start_mm: float, rays_mm: Floats, half_mm: float) -> _Interval:
    inverse = 1 / np.where(rays_mm == 0, 1e-12, rays_mm)
    one, other = (-half_mm - start_mm) * inverse, (half_mm - start_mm) * inverse
    return np.minimum(one, other), np.maximum(one, other)


def _circle(start_mm: Floats, rays_mm: Floats, radius_mm: float) -> _Interval:
    length2 = (rays_mm**2).sum(axis=0)
    nearest = -(start_mm @ rays_mm) / length2
    half = np.sqrt(np.maximum(nearest**2 - (start_mm @ start_mm - radius_mm**2) / length2, 0))
    return nearest - half, nearest + half


def _common(one: _Interval, other: _Interval) -> _Interval:
    return np.maximum(one[0], other[0]), np.minimum(one[1], other[1])


def _half_extent_mm(phantom: Phantom) -> Floats:
    """Of a centred box around the container, or else around the objects."""
    if container := phantom.container:
        return np.asarray(np.array(container.inside_mm) / 2 + (container.wall_mm, container.wall_mm, 0))
    centres, halves, radii = phantom.fixed_bodies()
    return np.asarray((np.abs(centres) + (halves + radii)[:, None]).max(axis=0, initial=0))
