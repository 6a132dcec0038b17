"""The cascaded model against an acquired and reconstructed scan, in absolute units."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from tomobench.analysis.cascade import CascadeModel, MeasuredClutter, default_voxel_mm
from tomobench.analysis.fourier import image_observers
from tomobench.analysis.hotelling.outputs import SlidingTemplates
from tomobench.analysis.images import Images, images_from_array
from tomobench.analysis.quality import volume_noise_power_spectrum
from tomobench.analysis.reconstruction import Grid, fdk, load_scan
from tomobench.analysis.statistics import Estimate, jackknife_estimate
from tomobench.core.arrays import Floats
from tomobench.studies.gang2011.inputs import PhantomInBeam
from tomobench.studies.gang2011.regions import signal_image

RADIAL_BANDS_PER_MM = np.linspace(0.1, 0.8, 5)
AXIAL_BANDS = 3
_CUBE = 64
# In voxels. Further out the cone tilts the spectrum; further in the slices keep one place between the detector's rows.
# What is left of that cancels between cubes half a voxel apart, in z and, for a short arc, in x.
_CUBE_HEIGHTS = (-56.5, -56, 56, 56.5)
# In the uniform cylinder: a block above the signals and their shadows, and its mirror image below.
_BLOCK, _BLOCK_HEIGHT_MM, _BLOCK_TEMPLATE = (128, 80, 120), 67.6, 48
_CLUTTER_SLICE, _CLUTTER_DEPTHS_MM = (330, 1, 240), np.linspace(-36, 36, 25)


@dataclass(frozen=True)
class Comparison:
    arc_deg: float
    views: int
    task: str
    observer: str
    measured: Estimate
    predicted: float
    predicted_on_axis: float
    """In clutter, `predicted` has the view aliasing of the field that was measured, and this that of the axis."""
    nps_ratios: Floats | None = None
    """The measured 3D NPS over the predicted one, `[radial band, axial band]`."""

    @property
    def ratio(self) -> Estimate:
        """Of d', measured over predicted."""
        return self.measured.mapped(lambda dprime: dprime / self.predicted)


def compare_noise(images: Images, *, signal: Floats | None = None) -> Comparison:
    """The 3D NPS and task 1's NPW, from two or more realizations of the uniform cylinder.

    What they share is no part of the model, and is taken out: the cylinder, and the noise of the darks and flats.
    `signal` is `[z, x]`, if it was measured.
    """
    seen = PhantomInBeam(images)
    voxel_mm, task, scan = default_voxel_mm(seen.pixel_mm), seen.task("uniform"), seen.scan
    blocks = [Grid(_BLOCK, voxel_mm, (0, 0, side * _BLOCK_HEIGHT_MM)) for side in (1, -1)]
    cubes = [Grid((_CUBE,) * 3, voxel_mm, (height % 1 * voxel_mm, 0, height * voxel_mm)) for height in _CUBE_HEIGHTS]
    found = [fdk(load_scan(images, realization=index), blocks + cubes) for index in range(images.shape[0])]
    volumes, repeats = np.array([one[:2] for one in found]), np.array([one[2:] for one in found]).swapaxes(0, 1)

    def model_for(width: int, depth: int, height_mm: float) -> CascadeModel:
        x, y, z = (np.linspace(-0.45, 0.45, 10) * side * voxel_mm for side in (width, depth, _BLOCK[0]))
        points_mm = np.array(list(itertools.product(x, y, z + height_mm)))
        return CascadeModel(seen.apparatus, spectrum=seen.spectrum_behind(points_mm), tasks={"uniform": task})

    measured = np.mean([volume_noise_power_spectrum(one, voxel_mm=voxel_mm, window="hann").nps for one in repeats], 0)
    predicted = _windowed(model_for(_CUBE // 2, _CUBE // 2, 0).volume_nps(scan, _CUBE))  # the window favours the middle
    if signal is None:
        signal = signal_image(seen, task, voxel_mm, _BLOCK_TEMPLATE)
    noise = (volumes - volumes.mean(axis=0)) / (1 - 1 / len(volumes)) ** 0.5
    # Of two repeats, the second only mirrors the first.
    slices = noise[: 1 if len(noise) == 2 else None].reshape(-1, *_BLOCK).swapaxes(1, 2)[:, ::4]
    model = model_for(_BLOCK[2] - signal.shape[1], _BLOCK[1], _BLOCK_HEIGHT_MM)
    npw = model.predict(scan).dprime["uniform"]["NPW"]
    ratios = _by_band(measured, voxel_mm) / _by_band(predicted, voxel_mm)
    return Comparison(
        scan.arc_deg, scan.views, "uniform", "NPW", _sliding_dprime(signal, signal, slices), npw, npw, ratios
    )


def compare_clutter(images: Images, clutter: MeasuredClutter, *, label: str = "small") -> Comparison:
    """A task's NPWE anywhere in the clutter, against the model with that clutter's own spectrum."""
    seen = PhantomInBeam(images)
    voxel_mm = default_voxel_mm(seen.pixel_mm)
    grids = [Grid(_CLUTTER_SLICE, voxel_mm, (0, depth_mm, 0)) for depth_mm in _CLUTTER_DEPTHS_MM]
    slices = np.array(fdk(load_scan(images), grids))[:, :, 0]
    signal = signal_image(seen, seen.task(label), voxel_mm)
    template = image_observers(signal, np.ones_like(signal), pitch_mm=voxel_mm)["NPWE"].template
    measured = _sliding_dprime(template, signal, slices[np.newaxis] - slices.mean())
    off_axis_mm, scan = (_CLUTTER_SLICE[2] - len(signal)) * voxel_mm / 2, seen.scan
    models = (seen.model(clutter, off_axis_mm=distance_mm) for distance_mm in (off_axis_mm, 0))
    predicted, on_axis = (model.predict(scan).dprime[label]["NPWE"] for model in models)
    return Comparison(scan.arc_deg, scan.views, label, "NPWE", measured, predicted, on_axis)


def _sliding_dprime(template: Floats, signal: Floats, stacks: Floats) -> Estimate:
    """From the template's output everywhere in `[stack, slice, z, x]`. Neighbouring slices are alike, so the
    jackknife leaves out a block of places through a whole stack."""
    sliding = SlidingTemplates(template[np.newaxis, np.newaxis], stacks.shape[2:])
    squares = [sliding.mean_squares(images_from_array(one), np.zeros(1, np.float32), range(len(one))) for one in stacks]
    parts = np.mean(squares, axis=1).ravel()
    left_out = (parts.sum() - parts) / (len(parts) - 1)
    contrast = np.sum(template * signal)
    return jackknife_estimate(np.asarray(contrast / np.sqrt(parts.mean())), contrast / np.sqrt(left_out))


def _windowed(nps: Floats) -> Floats:
    """As a Hann window shows it: spread with a variance of 1/3 bin squared. Along y and x the model's own cells
    have already spread it by 1/12."""
    for axis, variance in enumerate((1 / 3, 1 / 4, 1 / 4)):
        nps = convolve1d(nps, [variance / 2, 1 - variance, variance / 2], axis, mode="wrap")
    return nps


def _by_band(nps: Floats, voxel_mm: float) -> Floats:
    f = np.fft.fftfreq(len(nps), voxel_mm)
    fz, fr = np.broadcast_arrays(np.abs(f)[:, np.newaxis, np.newaxis], np.hypot(f[:, np.newaxis], f))
    edges = RADIAL_BANDS_PER_MM, np.linspace(0, fz.max(), AXIAL_BANDS + 1)
    return np.asarray(np.histogram2d(fr.ravel(), fz.ravel(), edges, weights=nps.ravel())[0])
