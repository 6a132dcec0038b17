"""The panel model applied to images: its blur, and its correlated noise."""

import functools
import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from tomobench.core.arrays import Floats
from tomobench.core.physics import PanelModel

_FEW_QUANTA = 20
_NOISE_TABLE_POINTS = 97


def blur_and_sample(fine: Floats, model: PanelModel) -> Floats:
    """Blur an image on a grid twice as fine as the pixels, then keep every other sample, aliases and all."""
    rows, columns = fine.shape[0] // 2, fine.shape[1] // 2
    spectrum = fft.rfft2(fine)
    spectrum *= _transfer(model, fine.shape)
    # Sampling adds the two halves of a spectrum, which leaves a quarter as much to transform back.
    spectrum[:rows] += spectrum[rows:]
    lines = fft.ifft(spectrum[:rows], axis=0, overwrite_x=True)
    kept = columns // 2 + 1
    return np.asarray(fft.irfft(lines[:, :kept] + lines[:, : -kept - 1 : -1].conj(), columns, overwrite_x=True))


def quantum_noise(variance: Floats, model: PanelModel, rng: np.random.Generator) -> Floats:
    """Noise in electrons with the model's spectrum, from the variance that each pixel would have without blur."""
    variance = np.maximum(variance, 0)
    white = np.sqrt(variance)
    white *= normals(white.shape, rng)
    electrons_per_quantum = model.mean_electrons / model.quanta_per_pixel
    if variance.min() < (threshold := _FEW_QUANTA * electrons_per_quantum**2):
        dark = variance < threshold
        quanta = variance[dark] / electrons_per_quantum**2
        white[dark] = (rng.poisson(quanta) - quanta) * electrons_per_quantum
    spectrum = fft.rfft2(white)
    spectrum *= _noise_filter(model, white.shape)
    lines = fft.ifft(spectrum, axis=0, overwrite_x=True)
    return np.asarray(fft.irfft(lines, white.shape[1], overwrite_x=True))


def normals(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Standard normal float32 values, several times as fast as numpy's: each is one of 65,536 quantiles."""
    return normal_quantiles().take(random_words(shape, rng))


def random_words(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.uint16]:
    count = math.prod(shape)
    return rng.integers(2**64, size=(count + 3) // 4, dtype=np.uint64).view(np.uint16)[:count].reshape(shape)


@functools.cache
def normal_quantiles() -> Floats:
    quantiles = ndtri((np.arange(2**16) + 0.5) / 2**16)
    return np.asarray(quantiles / quantiles.std(), np.float32)


@functools.lru_cache(maxsize=12)
def _transfer(model: PanelModel, shape: tuple[int, int]) -> Floats:
    along_rows, along_columns = (fft.rfftfreq(size, model.panel.frame_pitch_mm / 2) for size in shape)
    return _mirrored(model.mtf(along_columns, along_rows[:, None]) / 4, shape[0])


@functools.lru_cache(maxsize=6)
def _noise_filter(model: PanelModel, shape: tuple[int, int]) -> Floats:
    """The sum over aliases is slow and smooth, so it is tabulated once and interpolated."""
    points = np.linspace(0, 0.5, _NOISE_TABLE_POINTS)
    rows, columns = (
        np.stack([np.interp(fft.rfftfreq(size), points, unit) for unit in np.eye(len(points))], axis=1)
        for size in shape
    )
    pitch_mm = model.panel.frame_pitch_mm
    nnps = model.quantum_nnps(points / pitch_mm, points[:, None] / pitch_mm)
    return _mirrored(rows @ np.sqrt(nnps * model.quanta_per_pixel / pitch_mm**2) @ columns.T, shape[0])


def _mirrored(half: Floats, rows: int) -> Floats:
    """A filter on all the rows of a spectrum, from those at frequencies of zero and above."""
    index = np.arange(rows)
    return half.astype(np.float32)[np.minimum(index, rows - index)]
