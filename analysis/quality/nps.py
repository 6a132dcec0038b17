"""Measuring the noise-power spectrum of images and volumes."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from scipy import fft

from tomobench.analysis.images import ImageSource
from tomobench.analysis.quality.periodogram import Periodogram
from tomobench.analysis.quality.sampling import checked_pitch, mean_image
from tomobench.analysis.quality.spectrum import NoiseSpectrum, Window
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import thread_map

RegionSize: TypeAlias = int | Sequence[int] | None
_Place: TypeAlias = tuple[slice, ...]

_DEFAULT_SIDE = {2: 256, 3: 64}
_SMALLEST_SIDE = 8
_BATCHES = 16
_FEWEST_IMAGES_TO_BATCH = 4
_PROBED_REGIONS = 4
_PIXELS_AT_ONCE = 2**16


def noise_power_spectrum(
    images: ImageSource,
    *,
    pitch_mm: float | None = None,
    region: RegionSize = None,
    window: Window | Literal["auto"] = "auto",
    progress: Progress = silent,
) -> NoiseSpectrum:
    """The 2D NPS of `[realization, (view,) row, column]`, or of one image.

    Each view's mean over the realizations is taken out first, without bias, so a pattern that they share is not
    noise. The views of a lone realization count as repeats. `region` is a side in pixels, or one for each axis.
    "auto" tapers the regions only if the spectrum is steep enough to leak.
    """
    found = load_images(images, pitch_mm=pitch_mm)
    realizations, views, *shape = found.shape
    spacing_mm = checked_pitch(found)
    if realizations == 1:
        return _measure(lambda i, _: found.read(0, i), views, 1, shape, spacing_mm, region, window, progress)
    return _measure(found.read, realizations, views, shape, spacing_mm, region, window, progress)


def volume_noise_power_spectrum(
    volumes: ImageSource,
    *,
    voxel_mm: float | None = None,
    region: RegionSize = None,
    window: Window | Literal["auto"] = "auto",
    progress: Progress = silent,
) -> NoiseSpectrum:
    """The 3D NPS of `[realization, z, y, x]`, or of one volume. Otherwise as `noise_power_spectrum`."""
    found = load_images(volumes, pitch_mm=voxel_mm, first_axis="view")
    count, *shape = found.shape
    spacing_mm = checked_pitch(found)
    return _measure(lambda i, _: found.realization(i), count, 1, shape, spacing_mm, region, window, progress)


def _measure(
    read: Callable[[int, int], Floats],
    repeats: int,
    views: int,
    shape: Sequence[int],
    spacing_mm: float,
    region: RegionSize,
    window: Window | Literal["auto"],
    progress: Progress,
) -> NoiseSpectrum:
    size = _region_shape(shape, region)
    residual = _residuals(read, repeats, 0)
    if window == "auto":
        first, places = residual(0), _places(shape, size, "none")
        probes = [first[place] for place in places[:: math.ceil(len(places) / _PROBED_REGIONS)]]
        window = "hann" if Periodogram(size, "none").leaks(probes) else "none"
    if window not in ("none", "hann"):
        raise InputError(f"There is no window {window}. Choose from: auto, hann, none.")
    periodogram, places = Periodogram(size, window), _places(shape, size, window)

    # Whole images make the more honest batches, because the regions of one image may vary together.
    by_image = repeats >= _FEWEST_IMAGES_TO_BATCH
    if by_image:
        batches = [(part, range(len(places))) for part in _split(repeats)]
    else:
        batches = [(range(repeats), part) for part in _split(len(places))]
    powers = np.zeros((len(batches), *size[:-1], 2 * (size[-1] // 2 + 1)), np.float32)

    def add_batch(index: int) -> None:
        images, part = batches[index]
        regions = (image[places[place]] for image in map(residual, images) for place in part)
        while some := list(itertools.islice(regions, math.ceil(_PIXELS_AT_ONCE / math.prod(size)))):
            powers[index] += periodogram.power(np.array(some) if len(some) > 1 else some[0][np.newaxis])

    for view in range(views):
        residual = _residuals(read, repeats, view) if view else residual
        for done, _ in enumerate(thread_map(add_batch, range(len(batches))), start=1):
            progress("Noise spectrum", view * len(batches) + done, views * len(batches))

    counts = np.array([views * len(images) * len(part) for images, part in batches])
    spectra = periodogram.density(powers)
    spectra *= (spacing_mm ** len(size) * repeats / max(repeats - 1, 1) / counts).reshape(-1, *[1] * len(size))
    if not spectra.any():
        raise InputError("The images hold no noise: they are constant, or all the same. Give separate exposures.")
    if not np.isfinite(spectra).all():
        raise InputError("The pixel values are too large to square. Scale them down.")
    error_scale = math.sqrt((repeats - 1) / (repeats - 2)) if by_image else 1.0
    return NoiseSpectrum(
        spectra, counts / counts.sum(), spacing_mm, int(counts.sum()), window, repeats > 1, error_scale
    )


def _residuals(read: Callable[[int, int], Floats], repeats: int, view: int) -> Callable[[int], Floats]:
    """A reader of one view's images less what they have in common."""
    common = mean_image(lambda index: read(index, view), repeats)
    if repeats == 1:
        centred = common - np.float32(common.mean(dtype=float))
        return lambda _: centred
    if repeats < _FEWEST_IMAGES_TO_BATCH:  # every batch will want each of them
        return [read(index, view) - common for index in range(repeats)].__getitem__
    return lambda index: read(index, view) - common


def _region_shape(shape: Sequence[int], region: RegionSize) -> tuple[int, ...]:
    largest = _DEFAULT_SIDE[len(shape)]
    if region is None:
        side = min(shape)
        region = side if side <= largest else fft.prev_fast_len(side // math.ceil(side / largest), real=True)
    size = tuple(region) if isinstance(region, Sequence) else (region,) * len(shape)
    if len(size) != len(shape) or not all(_SMALLEST_SIDE <= n <= limit for n, limit in zip(size, shape, strict=True)):
        raise InputError(
            f"Regions of {size} pixels cannot be cut from images of {tuple(shape)}. Each side of a region must be "
            f"at least {_SMALLEST_SIDE} pixels and fit in the image."
        )
    return size


def _places(shape: Sequence[int], size: Sequence[int], window: Window) -> list[_Place]:
    """A centred grid of regions. Tapered ones overlap by half, to use the pixels that the taper dims."""
    along_axes = []
    for extent, side in zip(shape, size, strict=True):
        step = side // 2 if window == "hann" else side
        starts = range((extent - side) % step // 2, extent - side + 1, step)
        along_axes.append([slice(start, start + side) for start in starts])
    return list(itertools.product(*along_axes))


def _split(count: int) -> list[range]:
    parts = min(count, _BATCHES)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
