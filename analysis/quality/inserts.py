"""The MTF of a reconstruction, from a sphere or a wire in it."""

from typing import Literal, TypeAlias

import numpy as np
from scipy import ndimage, special

from tomobench.analysis.images import Images, ImageSource
from tomobench.analysis.quality.sampling import checked_pitch, mean_image
from tomobench.analysis.quality.transfer import CYCLES_PER_PIXEL, BinnedProfile, TransferFunction
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

Direction: TypeAlias = Literal["xy", "x", "y", "z"]

_CONE_DEG = {"xy": 10.0, "x": 20.0, "y": 20.0, "z": 20.0}
_LEAST_CONTRAST_TO_NOISE = 8.0  # after smoothing
_LEAST_RADIUS = 4.0  # voxels
_MOST_OUT_OF_ROUND = 1.1
_LEAST_WIRE_REACH = 8  # voxels
_CROP = "Crop the volume to the {} and the even background around it."


def sphere_mtf(volume: ImageSource, *, voxel_mm: float | None = None, direction: Direction = "xy") -> TransferFunction:
    """From the surface of one sphere, bright or dark, in `[z, y, x]`.

    "xy" uses the rays from its centre that lie within 10 degrees of the axial plane; the others use a cone of 20
    degrees about that axis.
    """
    if direction not in _CONE_DEG:
        raise InputError(f"There is no direction {direction}. Choose from: {', '.join(_CONE_DEG)}.")
    images = load_images(volume, pitch_mm=voxel_mm, first_axis="view")
    voxel_mm = checked_pitch(images)
    values, smooth = _above_background(images, "sphere")
    labels, _ = ndimage.label(smooth > np.median(smooth[smooth > smooth.max() / 2]) / 2)
    inside = np.argwhere(labels == labels.flat[smooth.argmax()])
    centre, radius = inside.mean(axis=0), (3 * len(inside) / (4 * np.pi)) ** (1 / 3)
    room = min(*centre, *(np.array(values.shape) - 1 - centre), 2 * radius + _LEAST_RADIUS)
    out_of_round = np.sqrt(np.sum(inside.var(axis=0)) * 5 / 3) / radius
    if radius < _LEAST_RADIUS or room < radius + _LEAST_RADIUS or out_of_round > _MOST_OUT_OF_ROUND:
        raise InputError(
            f"No whole sphere was found with a radius of {_LEAST_RADIUS:g} voxels or more and as much room around it. "
            + _CROP.format("sphere")
        )

    box = tuple(slice(int(np.ceil(middle - room)), int(middle + room) + 1) for middle in centre)
    places, samples = np.mgrid[box].reshape(3, -1), values[box].ravel().astype(float)
    for _ in range(3):
        weights = samples * np.clip(radius + _LEAST_RADIUS - np.linalg.norm(places.T - centre, axis=1), 0, 1)
        centre = places @ weights / weights.sum()
    offsets = places - centre[:, np.newaxis]
    distance = np.linalg.norm(offsets, axis=0)
    cone = np.radians(_CONE_DEG[direction])
    if direction == "xy":
        used = np.abs(offsets[0]) <= distance * np.sin(cone)
    else:
        used = np.abs(offsets["zyx".index(direction)]) >= distance * np.cos(cone)
    used &= (distance <= room) & (distance >= radius / 4)
    profile = BinnedProfile.of(distance[used] - radius, samples[used])
    # Times the radius, a blurred sphere's slope is the line spread function, to second order in blur over radius.
    mtf = profile.edge_mtf(profile.midpoints + radius)
    target = f"a sphere {2 * radius * voxel_mm:.3g} mm across"
    return TransferFunction(mtf, voxel_mm, target, direction, profile)


def wire_mtf(volume: ImageSource, *, voxel_mm: float | None = None, diameter_mm: float = 0.0) -> TransferFunction:
    """The axial MTF, averaged over direction, from a wire along z in `[z, y, x]` or in one slice.

    The wire's own transform is divided out, and the result ends where that falls below a half, or else at the
    Nyquist frequency.
    """
    images = load_images(volume, pitch_mm=voxel_mm, first_axis="view")
    voxel_mm = checked_pitch(images)
    if not 0 <= diameter_mm < 10 * voxel_mm:
        raise InputError(f"The wire's diameter must be from 0 to 10 voxels, in mm, not {diameter_mm}.")
    values, smooth = _above_background(images, "wire")
    z = np.arange(len(values))
    centres = _straightened(np.array([np.unravel_index(plane.argmax(), plane.shape) for plane in smooth], dtype=float))
    width = 2 * np.sqrt(np.mean(smooth > smooth.max() / 2) * smooth[0].size / np.pi)
    room = int(min(centres.min(), (np.array(values.shape[1:]) - 1 - centres).min())) - 2
    reach = min(room, max(_LEAST_WIRE_REACH, round(4 * width)))
    if reach < 2 * width:
        raise InputError(f"No thin wire along z was found with room around it. {_CROP.format('wire')}")

    square = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, 1, -1)
    places = np.rint(centres.T).astype(int)[..., np.newaxis] + square
    samples = values[z[:, np.newaxis], *places].astype(float)
    samples -= samples[:, np.hypot(*square[:, 0]) > 0.75 * reach].mean()
    for _ in range(6):
        distance = np.hypot(*(places - centres.T[..., np.newaxis]))
        weights = samples * np.exp(-0.5 * (distance / width) ** 2)
        centres = _straightened(((places * weights).sum(axis=2) / weights.sum(axis=1)).T)
    near = distance <= 0.75 * reach
    cycles = CYCLES_PER_PIXEL[CYCLES_PER_PIXEL <= 0.5]
    transform = np.abs([special.j0(2 * np.pi * f * distance[near]) @ samples[near] for f in cycles])
    phase = np.maximum(np.pi * diameter_mm / voxel_mm * cycles, 1e-9)
    own = 2 * special.j1(phase) / phase
    mtf = (transform / transform[0] / own)[own > 0.5]
    profile = BinnedProfile.of(distance[near], samples[near])
    return TransferFunction(mtf, voxel_mm, f"a wire through {len(values)} slices", "xy", profile)


def _above_background(images: Images, what: str) -> tuple[Floats, Floats]:
    """The volume less its background, with the target made positive; and that smoothed within its slices."""
    values = mean_image(images.realization, images.shape[0])
    rim = np.ones(values.shape[1:], bool)
    rim[2:-2, 2:-2] = False
    values -= np.median(values[:, rim])
    smooth = ndimage.gaussian_filter(values, (0, 1, 1), mode="nearest")
    if -smooth.min() > smooth.max():
        values, smooth = -values, -smooth
    if smooth.max() <= _LEAST_CONTRAST_TO_NOISE * smooth[:, rim].std():
        raise InputError(f"No {what} stands out from the background. {_CROP.format(what)}")
    return values, smooth


def _straightened(centres: Floats) -> Floats:
    """The nearest straight line to one point `[slice, (y, x)]` in each slice."""
    basis = np.vander(np.arange(len(centres), dtype=float), min(2, len(centres)))
    return np.asarray(basis @ np.linalg.lstsq(basis, centres)[0])
