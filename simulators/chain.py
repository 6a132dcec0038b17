"""The whole imaging chain of a simulated bench: a pulse, a phantom and a panel with its flaws, down to counts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.kernels import kernel
from tomobench.core.settings import Settings
from tomobench.simulators.noise import normal_quantiles, random_words
from tomobench.simulators.projector import Deposit, Illumination, Projector

__all__ = ["Illumination", "ImagingChain", "PanelFlaws"]

_FAINTEST_GHOST = 1e-4
_DARK_CURRENT_SPREAD = 0.2
_HOT_OVER_NORMAL = 1000
_PROBE_PLACE, _PROBE_RADIUS = 0.05, 0.02  # as shares of the frame's shorter side


class PanelFlaws(Settings):
    """What makes a simulated panel need its corrections. Zero turns a flaw off."""

    offset_counts: NonNegativeFloat = 1500.0
    offset_spread_counts: NonNegativeFloat = 60.0
    """The standard deviation of the fixed pattern: half its variance is by pixel, half by column."""
    offset_drift_counts_per_hour: float = 5.0
    dark_counts_per_s: NonNegativeFloat = 20.0
    gain_spread: float = Field(default=0.03, ge=0, le=0.15)
    """Relative, and shared between pixels and columns like the offset's."""
    lag: float = Field(default=0.02, ge=0, le=0.5)
    """The share of a frame's signal that shows again in the next."""
    lag_decay: float = Field(default=0.3, ge=0, lt=1)
    """The share of that ghost that is left after each further frame."""
    dead_fraction: float = Field(default=2e-4, ge=0, le=0.5)
    hot_fraction: float = Field(default=5e-5, ge=0, le=0.5)
    """Pixels with a thousand times the dark current."""
    probe_shadow: float = Field(default=0.6, ge=0, le=1)
    """The share of the beam that the probe stops, in a small disc near the frame's first corner."""

    @classmethod
    def none(cls) -> "PanelFlaws":
        return cls.model_validate(dict.fromkeys(cls.model_fields, 0))


class ImagingChain:
    """One panel, seen through `window`. Its fixed patterns depend only on the seed and on the pixel."""

    def __init__(
        self, apparatus: Apparatus, flaws: PanelFlaws, *, seed: int, window: tuple[slice, slice] | None = None
    ) -> None:
        self._panel, self._flaws = apparatus.panel, flaws
        self._projector = Projector(apparatus, window=window)
        rows, columns = self._projector.pixels
        by_column = _pixel_words(seed, range(1), columns, self._panel.frame_shape[1])
        by_pixel = _pixel_words(seed, range(rows.start + 1, rows.stop + 1), columns, self._panel.frame_shape[1])
        normal = normal_quantiles()
        offset, gain = ((normal[by_pixel[i]] + normal[by_column[i]]) * math.sqrt(0.5) for i in (0, 1))
        alive, hot = by_pixel[2] >= flaws.dead_fraction * 2**16, ~by_pixel[2] < flaws.hot_fraction * 2**16
        self._offset_counts = flaws.offset_counts + flaws.offset_spread_counts * offset
        self._counts_per_electron = alive * (1 + flaws.gain_spread * gain) / self._panel.electrons_per_count
        self._dark_counts_per_s = flaws.dark_counts_per_s * (1 + _DARK_CURRENT_SPREAD * normal[by_pixel[3]])
        self._dark_counts_per_s[hot] = flaws.dark_counts_per_s * _HOT_OVER_NORMAL
        self._no_electrons = np.zeros_like(self._offset_counts)

    def read_out(
        self,
        lights: Sequence[Illumination],
        *,
        earlier: Sequence[tuple[int, Illumination]] = (),
        integration_s: float,
        age_s: float,
        rng: np.random.Generator,
    ) -> NDArray[np.uint16]:
        """One frame's counts. `earlier` lists (frames ago, light) for lag; `age_s` is the time since power-up."""
        lag = [(self._flaws.lag * self._flaws.lag_decay ** (ago - 1), light) for ago, light in earlier]
        ghosts = [
            replace(light, kerma_at_1m_ugy=share * light.kerma_at_1m_ugy)
            for share, light in lag
            if share >= _FAINTEST_GHOST and light.kerma_at_1m_ugy > 0
        ]
        lights = [light for light in lights if light.kerma_at_1m_ugy > 0]
        electrons = self._no_electrons
        if lights or ghosts:
            deposit = self._projector.deposit(lights, ghosts)
            self._cast_probe_shadow(deposit)
            electrons = np.ascontiguousarray(self._projector.electrons(deposit, rng))
        counts = np.empty(electrons.shape, np.uint16)
        read_noise_counts = self._projector.additive_noise_electrons / self._panel.electrons_per_count
        drift_counts = self._flaws.offset_drift_counts_per_hour * age_s / 3600
        patterns = self._counts_per_electron, self._offset_counts, self._dark_counts_per_s
        scalars = np.array([integration_s, drift_counts, read_noise_counts, self._panel.saturation_counts], np.float32)
        _digitise(electrons, *patterns, random_words(counts.shape, rng), normal_quantiles(), scalars, counts)
        return counts

    def _cast_probe_shadow(self, deposit: Deposit) -> None:
        side = min(self._panel.frame_shape)
        centre, radius = _PROBE_PLACE * side - np.array(self._projector.origin), _PROBE_RADIUS * side
        reach = np.clip(np.ceil(centre + radius + 1).astype(int), 0, deposit.electrons.shape)
        rows, columns = np.ogrid[: reach[0], : reach[1]]
        covered = np.clip(radius + 0.5 - np.hypot(rows - centre[0], columns - centre[1]), 0, 1)
        for image in (deposit.electrons, deposit.variance):
            image[: reach[0], : reach[1]] *= 1 - self._flaws.probe_shadow * covered


def _pixel_words(seed: int, rows: range, columns: range, frame_columns: int) -> NDArray[np.uint16]:
    """`[4, row, column]`: four random words for each pixel, from one stream that runs through the whole frame."""
    stream = np.random.PCG64(seed).advance(rows.start * frame_columns)
    words = stream.random_raw((len(rows), frame_columns)).view(np.uint16).reshape(len(rows), frame_columns, 4)
    return np.ascontiguousarray(np.moveaxis(words[:, columns.start : columns.stop], -1, 0))


@kernel
def _digitise(
    electrons: Floats,
    counts_per_electron: Floats,
    offset: Floats,
    dark_per_s: Floats,
    words: NDArray[np.uint16],
    quantiles: Floats,
    scalars: Floats,
    counts: NDArray[np.uint16],
) -> None:
    integration_s, drift, read_noise, saturation = scalars[0], scalars[1], scalars[2], scalars[3]
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            level = electrons[row, column] * counts_per_electron[row, column] + offset[row, column] + drift
            level += dark_per_s[row, column] * integration_s + read_noise * quantiles[words[row, column]]
            counts[row, column] = np.int32(min(max(level + np.float32(0.5), np.float32(0)), saturation))
