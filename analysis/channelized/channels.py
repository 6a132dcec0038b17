"""Families of channels, and the ways in which several views share them. Lengths are in pixels."""

import itertools
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field
from scipy import special

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.settings import Settings

Family: TypeAlias = Literal["laguerre-gauss", "gabor", "dog", "pls"]
Combination: TypeAlias = Literal["concatenated", "summed", "3d"]

_COUNTS = {"laguerre-gauss": 5, "gabor": 4, "dog": 10, "pls": 10}
_GABOR_WIDTH = 256 * np.log(2) / np.pi  # passes 1/64 to 1/32 cycles a pixel
_GABOR_ORIENTATIONS = 4
_DOG_WIDTH, _DOG_STEP, _DOG_BANDWIDTH = 1 / (2 * np.pi * 0.005), 1.4, 1.67  # the dense set of Abbey and Barrett 2001


class Channels(Settings):
    family: Family = "laguerre-gauss"
    count: int | None = Field(default=None, ge=1, le=50)
    """Channels; for Gabor, octaves of eight channels (four orientations, two phases)."""
    width_pixels: float | None = Field(default=None, ge=0.5, le=1e4)
    """Laguerre-Gauss: a, by default matched to the signal. Gabor: the widest FWHM. DOG: 1 / (2 pi sigma_0)."""
    combine: Combination = "concatenated"
    """Each view's outputs side by side, their sum (Park et al. 2010, Eq. 3.5), or channels that span the views."""
    view_spacing_pixels: float = Field(default=1.0, gt=0, le=1e4)
    """How far apart the views or slices lie, for 3D channels."""
    internal_noise: float = Field(default=0.0, ge=0, le=1e6)
    """The variance added to each channel's output, as a multiple of its own."""

    @property
    def number(self) -> int:
        return self.count or _COUNTS[self.family]


def fixed_channels(channels: Channels, shape: tuple[int, int, int], signal: Floats | None) -> Floats:
    """`[channel, view, row, column]`, centred in a region of `shape`. A known signal sets Laguerre-Gauss's width."""
    depth, rows, columns = np.meshgrid(*(np.arange(size) - (size - 1) / 2 for size in shape), indexing="ij")
    radius2 = rows**2 + columns**2
    matched = min(shape[1:]) / 3 if signal is None else np.sqrt(np.pi * np.average(radius2, weights=np.abs(signal)))
    if channels.combine == "3d":
        radius2 += (depth * channels.view_spacing_pixels) ** 2
    if channels.family == "gabor":
        return _gabor(rows, columns, radius2, channels.number, channels.width_pixels or _GABOR_WIDTH)
    if channels.family == "dog":
        dimensions = 3 if channels.combine == "3d" and shape[0] > 1 else 2
        return _difference_of_gaussians(radius2, channels.number, channels.width_pixels or _DOG_WIDTH, dimensions)
    x = 2 * np.pi * radius2 / (channels.width_pixels or max(matched, 2.0)) ** 2
    return np.array([np.exp(-x / 2) * special.eval_laguerre(order, x) for order in range(channels.number)])


def pls_channels(channels: Channels, deviations: Floats, signal: Floats) -> Floats:
    """Partial least squares, from regions `[region, view, row, column]` less their class's mean.

    With two classes its weights are an orthonormal basis of s, K s, K^2 s, ..., for one view at a time or for all.
    """
    groups = 1 if channels.combine == "3d" else len(signal)
    data = deviations.reshape(len(deviations), groups, -1)
    basis = np.zeros((channels.number, *data.shape[1:]))
    for group, vector in enumerate(signal.reshape(groups, -1)):
        for order in range(channels.number):
            earlier = basis[:order, group]
            for _ in range(2):  # once leaves rounding errors, which K then amplifies
                vector = vector - earlier.T @ (earlier @ vector)
            basis[order, group] = vector / (np.linalg.norm(vector) or 1.0)
            vector = (data[:, group] @ basis[order, group].astype(data.dtype)) @ data[:, group]
    return basis.reshape(-1, *signal.shape)


def channel_outputs(weights: Floats, regions: Floats, combine: Combination) -> Floats:
    """`[region, output]`, from channels `[channel, view, row, column]` and regions `[region, value]`."""
    views = weights.shape[1] if combine == "concatenated" else 1
    by_view = regions.reshape(len(regions), views, -1).transpose(1, 0, 2)
    outputs = by_view @ weights.reshape(len(weights), views, -1).transpose(1, 2, 0)
    return np.asarray(outputs.transpose(1, 0, 2).reshape(len(regions), -1))


def image_template(weights: Floats, channel_template: Floats) -> Floats:
    """The template `[view, row, column]` that scores a region as `channel_template` scores its outputs."""
    by_view = np.broadcast_to(channel_template.reshape(-1, len(weights)), weights.shape[1::-1])
    return np.asarray(np.einsum("vk,kvrc->vrc", by_view, weights))


def _gabor(rows: Floats, columns: Floats, radius2: Floats, octaves: int, widest: float) -> Floats:
    widths = widest / 2.0 ** np.arange(octaves)
    frequencies = 6 * np.log(2) / (np.pi * widths)
    if frequencies[-1] > 0.5:
        raise InputError(
            f"{octaves} Gabor octaves from a width of {widest:.3g} pixels pass the Nyquist frequency. Use fewer."
        )
    angles = np.pi * np.arange(_GABOR_ORIENTATIONS) / _GABOR_ORIENTATIONS
    return np.array(
        [
            np.exp(-4 * np.log(2) * radius2 / width**2)
            * wave(2 * np.pi * frequency * (columns * np.cos(angle) + rows * np.sin(angle)))
            for width, frequency in zip(widths, frequencies, strict=True)
            for angle, wave in itertools.product(angles, (np.cos, np.sin))
        ]
    )


def _difference_of_gaussians(radius2: Floats, count: int, width: float, dimensions: int) -> Floats:
    def gaussian(sigma: float) -> Floats:
        return np.asarray(np.exp(-radius2 / (2 * sigma**2)) / sigma**dimensions)

    sigmas = width / _DOG_STEP ** np.arange(1, count + 1)
    return np.array([gaussian(sigma / _DOG_BANDWIDTH) - gaussian(sigma) for sigma in sigmas])
