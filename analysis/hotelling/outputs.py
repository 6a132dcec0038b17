"""Templates' outputs on the images themselves: at every place where a region fits, or region by region."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from tomobench.analysis.images import Images
from tomobench.analysis.scoring import refuse_repeats
from tomobench.analysis.signals import regions_of
from tomobench.core.arrays import Floats
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import thread_map

_BLOCKS = (3, 8)  # the fewest and the most along a side


class SlidingTemplates:
    """Templates `[signal, view, row, column]`, ready to slide over fields of one size. Nothing is tapered."""

    def __init__(self, templates: Floats, field: Sequence[int]) -> None:
        self._grid = [fft.next_fast_len(size, True) for size in field]
        self._places = [size - side + 1 for size, side in zip(field, templates.shape[2:], strict=True)]
        # With templates of unit norm, single precision holds the squared outputs in any units.
        self._energies = np.sum(templates**2, axis=(1, 2, 3))
        self._spectra = [
            fft.rfft2((template / np.sqrt(energy)).astype(np.float32), self._grid).conj()
            for template, energy in zip(templates, self._energies, strict=True)
        ]
        self._starts = []
        for places, side in zip(self._places, templates.shape[2:], strict=True):
            count = min(places, int(np.clip(places // side, *_BLOCKS)))
            self._starts.append(np.arange(count) * places // count)
        sides = [np.diff(starts, append=places) for starts, places in zip(self._starts, self._places, strict=True)]
        self.block_shares: Floats = np.outer(*sides).ravel() / np.prod(self._places)

    def mean_squares(self, images: Images, mean: Floats, realizations: range, progress: Progress = silent) -> Floats:
        """`[realization, signal, block]`: the mean squared output on each realization less `mean`."""
        squares = []
        for blocks in thread_map(lambda index: self._by_block(images.realization(index) - mean), realizations):
            squares.append(blocks)
            progress(f"{images.name}: template outputs", len(squares), len(realizations))
        return np.asarray(squares * np.outer(self._energies, 1 / (self.block_shares * np.prod(self._places))))

    def _by_block(self, views: Floats) -> Floats:
        spectra = fft.rfft2(views, self._grid)
        sums = []
        for template in self._spectra:
            product = template[0] * spectra[0]
            for view in range(1, len(views)):
                product += template[view] * spectra[view]
            by_row = fft.ifft(product, axis=0, overwrite_x=True)[: self._places[0]]
            outputs = fft.irfft(by_row, self._grid[1])
            bands = [np.einsum("rc,rc->c", band, band) for band in np.split(outputs, self._starts[0][1:])]
            sums.append(np.add.reduceat(np.array(bands, float)[:, : self._places[1]], self._starts[1], axis=1).ravel())
        return np.array(sums)


def tiled_outputs(images: Images, mean: Floats, templates: Floats) -> Floats:
    """`[realization, region, signal]`, on regions that lie side by side in each realization less `mean`."""
    weights, (rows, columns) = templates.reshape(len(templates), -1).T, templates.shape[2:]

    def score(index: int) -> Floats:
        return regions_of(images.realization(index) - mean, (rows, columns)) @ weights

    outputs = np.array(list(thread_map(score, range(images.shape[0]))))
    refuse_repeats(images.name, outputs)
    return outputs
