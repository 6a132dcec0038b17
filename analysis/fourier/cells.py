"""Blocks of neighbouring FFT bins, which give a measured spectrum more degrees of freedom at a coarser resolution."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from tomobench.analysis.cross_spectra import Taper
from tomobench.analysis.fourier.observers import Band, Spectra
from tomobench.core.arrays import Complexes, Floats, Integers


@dataclass(frozen=True)
class Cells:
    """The half plane of `taper.transform`, in blocks of so many rows and columns of bins, or a few more."""

    taper: Taper
    pitch_mm: float
    block: tuple[int, int] = (1, 1)

    @cached_property
    def bin_weights(self) -> Floats:
        """For each column: 2 where it also stands for its mirror image."""
        columns = self.taper.fft_shape[1]
        return np.where(2 * np.arange(columns // 2 + 1) % columns == 0, 1.0, 2.0)

    @cached_property
    def band(self) -> Band:
        rows, columns = self._centres
        sizes = np.outer(self._counts[0], np.add.reduceat(self.bin_weights, self._starts[1]))
        frequency = np.hypot(rows[:, np.newaxis], columns) / self.pitch_mm
        return Band(frequency.ravel(), sizes.ravel() / (sizes.sum() * self.pitch_mm**2), self.pitch_mm**-2)

    @cached_property
    def independent_bins(self) -> Floats:
        """In each cell. The taper makes neighbouring bins alike."""
        by_axis = []
        for profile, size, counts in zip(self.taper.profiles, self.taper.fft_shape, self._counts, strict=True):
            likeness = np.abs(fft.fft(profile**2, size)[: counts.max()]) ** 2
            pairs = 2 * np.maximum(counts[:, np.newaxis] - np.arange(len(likeness)), 0) @ likeness - counts
            by_axis.append(counts**2 / pairs)
        return np.outer(by_axis[0], by_axis[1]).ravel()

    @property
    def twice_as_blurred(self) -> Self:
        """With about twice the variance, along each axis, of the frequencies that reach a cell."""
        rows, columns = (round(1.4 * side + 0.7) for side in self.block)
        return replace(self, block=(rows, columns))

    def mean(self, bins: Spectra) -> Spectra:
        """`[row, column]` to `[cell]`."""
        if self.block == (1, 1):
            return bins.ravel()
        sums = np.add.reduceat(np.add.reduceat(bins, self._starts[0], axis=0) * self.bin_weights, self._starts[1], 1)
        return np.ravel(sums / np.outer(self._counts[0], np.add.reduceat(self.bin_weights, self._starts[1])))

    def onto_bins(self, cells: Spectra) -> Spectra:
        """`[..., cell]` to `[..., bin]`."""
        rows, columns = self._counts
        blocks = cells.reshape(*cells.shape[:-1], len(rows), len(columns))
        return blocks.repeat(columns, axis=-1).repeat(rows, axis=-2).reshape(*cells.shape[:-1], -1)

    def spectrum(self, signals: Floats) -> Complexes:
        """The Fourier transform of `[..., row, column]` at each cell's centre, in mm^2 times the signals' unit."""
        down, across = (
            np.exp(-2j * np.pi * np.outer(frequency, np.arange(size) - (size - 1) / 2))
            for frequency, size in zip(self._centres, signals.shape[-2:], strict=True)
        )
        return np.asarray(down @ (signals * self.pitch_mm**2 @ across.T)).reshape(*signals.shape[:-2], -1)

    @cached_property
    def _counts(self) -> list[Integers]:
        totals = self.taper.fft_shape[0], len(self.bin_weights)
        edges = (np.linspace(0, n, max(n // side, 1) + 1) for n, side in zip(totals, self.block, strict=True))
        return [np.diff(places.round().astype(int)) for places in edges]

    @cached_property
    def _starts(self) -> list[Integers]:
        return [np.cumsum(counts) - counts for counts in self._counts]

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        """In cycles a pixel."""
        (rows, columns), weights, starts = self.taper.fft_shape, self.bin_weights, self._starts
        down = (starts[0] + (self._counts[0] - 1) / 2) / rows
        across = np.add.reduceat(weights * np.arange(len(weights)), starts[1]) / np.add.reduceat(weights, starts[1])
        return down - np.round(down), across / columns
