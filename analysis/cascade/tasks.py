"""Tasks: the Fourier transform W, in mm^2, of the difference between two hypotheses (Gang et al. 2011, II.B.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

WATER_PER_MM = 0.02
"""What 1000 HU of contrast stand for."""
MAX_OBJECT_VOXELS = 128
_OVERSAMPLING = 8  # of an object's spectrum, which is then read by linear interpolation

Factor: TypeAlias = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Term:
    """One real product, `upright(fr, fz) * across(fx, fy)`. Products keep the model free of any 3D grid."""

    upright: Factor
    across: Factor | None = None
    parity: tuple[int, int] = (1, 1)
    """Its sign under (fx, fy) -> (-fx, -fy), and under fz -> -fz. Terms of different parity add in power."""


@dataclass(frozen=True)
class Task:
    title: str
    terms: tuple[Term, ...]
    in_clutter: bool = True

    def magnitude(self, fx: ArrayLike, fy: ArrayLike, fz: ArrayLike) -> Floats:
        """|W| at frequencies that broadcast; for an asymmetric object, its RMS over the two signs of fz."""
        x, y, z = (np.asarray(axis, dtype=float) for axis in (fx, fy, fz))
        parts: dict[tuple[int, int], Floats] = {}
        for term in self.terms:
            value = term.upright(np.hypot(x, y), z) * (term.across(x, y) if term.across else 1)
            parts[term.parity] = parts.get(term.parity, 0) + value
        return np.asarray(np.sqrt(sum(part**2 for part in parts.values())))


def sphere_task(diameter_mm: float, contrast_per_mm: float, *, core_mm: float = 0.0, in_clutter: bool = True) -> Task:
    """A sphere, or with `core_mm` a shell, against its absence."""
    if not (0 <= core_mm < diameter_mm <= 1000 and np.isfinite(contrast_per_mm)):
        raise InputError(
            f"A sphere needs a finite contrast and a diameter above its core's, up to 1000 mm, not {diameter_mm} mm."
        )
    title = f"{diameter_mm:g} mm {'shell' if core_mm else 'sphere'}"
    return Task(title, (Term(partial(_shell, contrast_per_mm, diameter_mm, core_mm)),), in_clutter)


def cube_task(side_mm: float, contrast_per_mm: float) -> Task:
    """A cube against the sphere that it encloses."""
    cube = Term(partial(_slab, contrast_per_mm, side_mm), partial(_square, side_mm))
    return Task(f"{side_mm:g} mm cube against sphere", (cube, *sphere_task(side_mm, -contrast_per_mm).terms))


def gaussian_task(*sigmas_mm: float, power: float = 1e-3, in_clutter: bool = True) -> Task:
    """One Gaussian, or one against another of equal volume, scaled so that W^2 integrates to `power` (mm)."""
    sigmas, signs = np.array(sigmas_mm), np.array([1.0, -1.0])[: len(sigmas_mm)]
    overlaps = (2 * np.pi * np.add.outer(sigmas**2, sigmas**2)) ** -1.5
    volumes = signs * np.sqrt(power / (signs @ overlaps @ signs))
    title = " against ".join(f"{sigma:g}" for sigma in sigmas) + " mm Gaussian"
    return Task(title, (Term(partial(_gaussians, volumes, sigmas)),), in_clutter)


def object_task(difference_per_mm: ArrayLike, *, voxel_mm: float, in_clutter: bool = True) -> Task:
    """Any object: the attenuation `[z, y, x]` with the signal less that without. The slice is its central x-z plane."""
    voxels = np.asarray(difference_per_mm)
    if voxels.ndim != 3 or voxels.dtype.kind not in "fiub" or max(voxels.shape) > MAX_OBJECT_VOXELS:
        raise InputError(
            f"An object is a volume [z, y, x] of real numbers, at most {MAX_OBJECT_VOXELS} voxels a side, "
            f"not {voxels.dtype} {voxels.shape}. Crop it or use larger voxels."
        )
    if not (np.isfinite(voxels).all() and voxels.any() and 0 < voxel_mm < np.inf):
        raise InputError("An object needs finite values that are not all zero, and a voxel size above 0 mm.")
    voxels = voxels.astype(float)
    terms = []
    for index in range(len(voxels) // 2, len(voxels)):
        height_mm = (index - (len(voxels) - 1) / 2) * voxel_mm
        for along in (1, -1):
            layers = (voxels[index] + along * voxels[-1 - index]) / (1 if height_mm else 2)
            for across in (1, -1):
                layer = (layers + across * layers[::-1, ::-1]) / 2
                if layer.any():
                    upright = partial(_layer_pair, voxel_mm, height_mm, along)
                    terms.append(Term(upright, partial(_layer, voxel_mm, layer, across), (across, along)))
    return Task("Own object", tuple(terms), in_clutter)


def _ball(diameter_mm: float, frequency_per_mm: Floats) -> Floats:
    """The Fourier transform of a sphere of unit attenuation, in mm^3."""
    x = np.maximum(np.pi * diameter_mm * np.abs(frequency_per_mm), 1e-4)
    return np.asarray(np.pi * diameter_mm**3 / 2 * (np.sin(x) - x * np.cos(x)) / x**3)


def _shell(contrast_per_mm: float, outer_mm: float, inner_mm: float, fr: Floats, fz: Floats) -> Floats:
    frequency = np.hypot(fr, fz)
    core = _ball(inner_mm, frequency) if inner_mm else 0
    return contrast_per_mm * (_ball(outer_mm, frequency) - core)


def _slab(contrast_per_mm: float, thickness_mm: float, fr: Floats, fz: Floats) -> Floats:
    return np.asarray(contrast_per_mm * thickness_mm * np.sinc(thickness_mm * fz))


def _square(side_mm: float, fx: Floats, fy: Floats) -> Floats:
    return np.asarray(side_mm**2 * np.sinc(side_mm * fx) * np.sinc(side_mm * fy))


def _gaussians(volumes: Floats, sigmas_mm: Floats, fr: Floats, fz: Floats) -> Floats:
    exponents = 2 * np.pi**2 * np.multiply.outer(fr**2 + fz**2, sigmas_mm**2)
    return np.exp(-np.minimum(exponents, 100)) @ volumes  # the limit keeps out subnormal numbers, which are slow


def _layer_pair(voxel_mm: float, height_mm: float, parity: int, fr: Floats, fz: Floats) -> Floats:
    wave = np.cos if parity == 1 else np.sin
    return np.asarray(_slab(1, voxel_mm, fr, fz) * wave(2 * np.pi * height_mm * fz))


def _layer(voxel_mm: float, layer: Floats, parity: int, fx: Floats, fy: Floats) -> Floats:
    """The transform of a centred layer `[y, x]` of square voxels: real if it is even, imaginary if it is odd."""
    from scipy.ndimage import map_coordinates

    # A centre between two voxels doubles the transform's period.
    waves = [
        np.exp(-2j * np.pi * np.outer(2 * fft.fftfreq(2 * _OVERSAMPLING * count), np.arange(count) - (count - 1) / 2))
        for count in layer.shape
    ]
    table = waves[0] @ layer @ waves[1].T
    places = np.broadcast_arrays(*(f * voxel_mm * count / 2 for f, count in zip((fy, fx), table.shape, strict=True)))
    flat = np.reshape(places, (2, -1))
    values = map_coordinates(table.real if parity == 1 else table.imag, flat, order=1, mode="grid-wrap")
    return np.asarray(values.reshape(places[0].shape) * _square(voxel_mm, fx, fy))


_HU = WATER_PER_MM / 1000

TASKS = {
    "uniform": replace(sphere_task(6.4, 20 * _HU, in_clutter=False), title="Sphere, uniform background"),
    "large": replace(sphere_task(12.7, 194 * _HU), title="Large sphere"),
    "small": replace(sphere_task(3.2, 600 * _HU), title="Small sphere"),
    "cube": replace(cube_task(6.4, 1110 * _HU), title="Cube against sphere"),
    "shell": replace(sphere_task(12.8, 160 * _HU, core_mm=6.4), title="Wax shell against solid"),
}
"""The five tasks of the paper's reader study."""

GAUSSIAN_TASKS = {
    "gaussian-uniform": gaussian_task(3.6, in_clutter=False),
    "gaussian-low": gaussian_task(3.6),
    "gaussian-middle": gaussian_task(3.1, 3.7),
    "gaussian-high": gaussian_task(1.3, 1.8),
}
"""The four tasks of its Fig. 6, of equal power."""
