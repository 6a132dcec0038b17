"""Exact cone-beam path lengths through spheres, in the convention of `Geometry`.

All is in the beam's frame: the source at the origin, then (along the columns, along the rows, towards the
detector). A path is kept as the share of its ray that lies inside a body.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.kernels import kernel

BLOCK = 8
"""Spheres are drawn this many columns at a time, so the rows of `shares` need as many spare columns."""


def sphere_paths_mm(
    centres_mm: ArrayLike,
    diameters_mm: ArrayLike,
    geometry: Geometry,
    shape: tuple[int, int],
    *,
    angle_deg: float = 0.0,
) -> Floats:
    """The summed path through spheres at `[sphere, (x, y, z)]` of the ray to each pixel's centre, `[row, column]`."""
    centres = to_beam_frame(np.reshape(centres_mm, (-1, 3)), geometry.sad_mm, angle_deg)
    radii = np.broadcast_to(diameters_mm, len(centres)) / 2
    if not (np.isfinite(centres).all() and (radii > 0).all() and (centres[:, 2] > 2 * radii).all()):
        raise InputError("each sphere needs a positive diameter and a place well in front of the source, both in mm.")
    rows_mm, columns_mm = geometry.rows_mm(shape[0]), geometry.columns_mm(shape[1])
    shares = np.zeros((1, shape[0], shape[1] + BLOCK), np.float32)
    layers = np.zeros(len(centres), np.int64)
    add_spheres(shares, layers, centres, radii, rows_mm, columns_mm, geometry.pitch_mm, geometry.sdd_mm)
    return shares[0, :, :-BLOCK] * np.sqrt(rows_mm[:, None] ** 2 + columns_mm**2 + geometry.sdd_mm**2, dtype=np.float32)


def beam_axes(angle_deg: float) -> Floats:
    """The beam frame's three directions, as rows of (x, y, z)."""
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return np.array([[cos, sin, 0], [0, 0, 1], [-sin, cos, 0]])


def to_beam_frame(xyz_mm: Floats, sad_mm: float, angle_deg: float) -> Floats:
    return np.asarray(xyz_mm @ beam_axes(angle_deg).T + (0, 0, sad_mm))


@kernel
def add_spheres(
    shares: Floats,
    layers: Integers,
    centres: Floats,
    radii: Floats,
    rows_mm: Floats,
    columns_mm: Floats,
    pitch_mm: float,
    sdd_mm: float,
) -> None:
    """Add each sphere to its own layer of `shares[layer, row, column]`.

    For a ray d and a centre c the share is 2 sqrt(r^2 |d|^2 - |c x d|^2) / |d|^2. The radicand is a quadratic in
    the distance from the shadow's centre, which keeps single precision exact enough.
    """
    zero = np.float32(0)
    lowest, highest = rows_mm[0] / sdd_mm, rows_mm[-1] / sdd_mm
    slant = math.sqrt(1 + max(lowest**2, highest**2))
    for sphere in range(len(radii)):
        across, up, depth, radius = centres[sphere, 0], centres[sphere, 1], centres[sphere, 2], radii[sphere]
        if max(lowest * depth - up, up - highest * depth) > slant * radius:
            continue
        scale = depth / sdd_mm
        v0 = up / scale
        widening = sdd_mm * radius / (depth * (depth - radius))
        top, bottom = _span(v0, widening * (depth + abs(up)), rows_mm, pitch_mm)
        u0 = across / scale
        left, right = _span(u0, widening * (depth + abs(across)), columns_mm, pitch_mm)
        if left >= right or top >= bottom:
            continue
        r2, s2, ray2 = radius**2, scale**2, u0**2 + v0**2 + sdd_mm**2
        a = np.float32(r2 - s2 * (ray2 - u0**2))
        first_du, first_u = np.float32(columns_mm[left] - u0), np.float32(columns_mm[left])
        step, width = np.float32(pitch_mm), np.uint32((right - left + BLOCK - 1) // BLOCK * BLOCK)
        layer, first = np.uint64(layers[sphere]), np.uint64(left)  # unsigned indices need no test for wrap-around
        for row in range(np.uint64(top), np.uint64(bottom)):
            dv = rows_mm[row] - v0
            b = np.float32(2 * u0 * (r2 + s2 * v0 * dv))
            c = np.float32(r2 * (ray2 + dv * (2 * v0 + dv)) - s2 * dv**2 * (ray2 - v0**2))
            rest2 = np.float32(rows_mm[row] ** 2 + sdd_mm**2)
            for column in range(width):
                offset = step * np.float32(np.int32(column))
                du, u = first_du + offset, first_u + offset
                root = np.sqrt(max((a * du + b) * du + c, zero))
                shares[layer, row, first + column] += (root + root) / (u * u + rest2)


@kernel
def _span(centre_mm: float, reach_mm: float, positions_mm: Floats, pitch_mm: float) -> tuple[int, int]:
    first = math.ceil((centre_mm - reach_mm - positions_mm[0]) / pitch_mm)
    last = math.floor((centre_mm + reach_mm - positions_mm[0]) / pitch_mm)
    return max(first, 0), min(last + 1, len(positions_mm))
