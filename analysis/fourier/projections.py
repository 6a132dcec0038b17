"""The five observers on the measured spectra of projections, with the cross-spectra between views."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.analysis.fourier.cells import Cells
from tomobench.analysis.fourier.display import Display
from tomobench.analysis.fourier.observers import OBSERVERS, PREWHITENING, Response, Spectra, respond
from tomobench.analysis.fourier.result import FourierDetectability, with_interval
from tomobench.analysis.images import Images, ImageSource
from tomobench.analysis.quality.sampling import checked_pitch
from tomobench.analysis.scoring import check_background, refuse_repeats
from tomobench.analysis.signals import Signals, SignalSource, following, signals_for
from tomobench.analysis.sources import load_images
from tomobench.analysis.statistics import Estimate, left_out_variances
from tomobench.core.arrays import Complexes, Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import thread_map

_TAPER = 0.5
_FIXED = OBSERVERS[len(PREWHITENING) :]
_ROOM_TO_SHARPEN = 3  # times that the signal fits across the field
_MAX_VALUES = 100_000_000  # signals x views x pixels


class _Taper(Taper):
    def levels(self, views: Floats) -> Floats:
        """Weighted as power is, so that the variances of the level and of the rest add up to the image's."""
        return np.asarray(np.einsum("vrc,rc->v", views, self.window**2))


def fourier_observers(
    source: ImageSource,
    signal: SignalSource = None,
    *,
    series: str | None = None,
    pitch_mm: float | None = None,
    display: Display | None = None,
    progress: Progress = silent,
) -> FourierDetectability:
    """d' of known signals, from signal-absent `[realization, (view,) row, column]`.

    `signal` is as for `hotelling_observer`, and zero beyond its edges.
    An observer sees all the views of a realization at once.
    """
    images = load_images(source, series=series, pitch_mm=pitch_mm)
    check_background(images)
    signals = signals_for(images, signal)
    field = following(images, signals)
    count, views, rows, columns = field.shape
    if len(signals.labels) * views * rows * columns > _MAX_VALUES:
        raise InputError(f"{field.name}: so many signals, views and pixels would not fit in memory. Use fewer.")
    taper = _Taper((rows, columns), alpha=_TAPER)
    bins = Cells(taper, checked_pitch(images))
    room = np.floor_divide((rows, columns), _support(signals))
    blocks = _smallest_blocks(bins, field, room)
    spectra = CrossSpectra(taper, views).extend(field, progress)

    signal_spectra = cache(lambda cells: cells.spectrum(signals.pixels))

    def observe(cells: Cells, names: tuple[str, ...], *, taper_again: bool = False) -> dict[str, Response]:
        noise, dof = _noise(spectra, cells, taper_again), (count - 1) * cells.independent_bins
        try:
            return respond(signal_spectra(cells), noise, cells.band, display or Display(), names, dof=dof)
        except np.linalg.LinAlgError:
            raise InputError(f"{field.name}: some views repeat or have no noise. Remove them.") from None

    responses = observe(blocks, PREWHITENING) | observe(bins, _FIXED)
    templates = [
        (blocks if name in PREWHITENING else bins).onto_bins(_normalised(responses[name])) for name in OBSERVERS
    ]
    squares = _output_squares(field, spectra.mean, bins, templates, progress)
    refuse_repeats(field.name, squares[:, :-1])
    variance, left_out = left_out_variances(squares)
    *changes, whole = np.moveaxis(left_out / variance, 1, 0)
    dprime = {
        name: with_interval(one.dprime, one.dprime_at(one.image_variance * change, whole), one.optimism)
        for (name, one), change in zip(responses.items(), changes, strict=True)
    }
    for name, blurred in observe(bins, _FIXED, taper_again=True).items():
        dprime[name] = _sharpened(dprime[name], blurred.dprime, trusted=bool(room.min() >= _ROOM_TO_SHARPEN))
    coarser = blocks.twice_as_blurred
    for name, blurred in observe(coarser, PREWHITENING).items():
        dprime[name] = _sharpened(
            dprime[name], blurred.dprime, trusted=bool((1.5 * np.array(coarser.block) <= room).all())
        )
    return FourierDetectability(signals.labels, dprime, (*signals.notes, *_cautions(signals, room)))


def _sharpened(estimate: Estimate, blurred: Floats, *, trusted: bool) -> Estimate:
    """The taper and the blocks blur the spectrum, which costs an observer about as much as a second such blur
    does. The interval allows for that cost, and the value regains it if it is well measured."""
    cost = np.log(estimate.value / blurred)
    regained = np.exp(cost if trusted else 0 * cost)
    return Estimate(estimate.value * regained, estimate.ci * regained[:, None] * np.exp(np.outer(abs(cost), [-0.5, 1])))


def _cautions(signals: Signals, room: Integers) -> Iterator[str]:
    if _support(signals) == signals.region:
        yield "The signal reaches the edges of its array. If it was cut there, PW takes the cut for a real edge."
    if room.min() < 2:
        yield "The images are less than twice the signal's size, so d' is that within them; the eye would use more."


def _support(signals: Signals) -> tuple[int, int]:
    """The rows and the columns that the signals span, where they exceed a hundredth of their peaks."""
    strength = np.abs(signals.pixels)
    seen = (strength > 0.01 * strength.max(axis=(1, 2, 3), keepdims=True)).any(axis=(0, 1))
    rows, columns = (int(np.ptp(places)) + 1 for places in np.nonzero(seen))
    return rows, columns


def _smallest_blocks(bins: Cells, field: Images, room: Integers) -> Cells:
    """Inverting a cross-spectral matrix takes several times more periodograms than there are views.

    Clutter shifts along the rows from view to view, so blocks grow tall first: that keeps the phase between views.
    `room` is how often the signal fits in the field; larger blocks would step over the detail of its spectrum.
    """
    count, views, rows, columns = field.shape
    needed = 6 + 3 * views
    tallest, widest = room
    for width in range(1, widest + 1):
        for height in range(1, min(6 * width, tallest) + 1):
            blocks = Cells(bins.taper, bins.pitch_mm, (height, width))
            if (count - 1) * blocks.independent_bins.min() > needed - 1e-6:
                return blocks
    raise InputError(
        f"{field.name}: {count} realizations of {rows} x {columns} pixels are too few to prewhiten {views} view(s) of "
        f"this signal. It takes {math.ceil(needed / blocks.independent_bins.min()) + 1}, or larger images."
    )


def _noise(spectra: CrossSpectra, cells: Cells, taper_again: bool) -> Complexes:
    """`[view, view, cell]`. The grey levels, which the transform leaves out, return at zero frequency."""
    views = len(spectra.mean)
    noise = np.empty((views, views, len(cells.band.size)), complex)
    for view in range(views):
        for other in range(view + 1):
            bins = spectra.between(view, other)
            if taper_again:
                bins = cells.taper.blur_again(bins)
            bins[0, 0] += spectra.level_covariance[view, other] * math.prod(cells.taper.fft_shape)
            noise[view, other] = cells.mean(bins) * cells.pitch_mm**2
            noise[other, view] = noise[view, other].conj()
    return noise


def _normalised(response: Response) -> Complexes:
    """Conjugated, and scaled to an output of unit variance, which single precision holds in any units."""
    spread = np.sqrt(np.maximum(response.image_variance, np.finfo(float).tiny))
    template = np.empty(response.unfiltered.shape, np.complex64)
    np.multiply(
        response.unfiltered, response.gain / spread[:, np.newaxis, np.newaxis], out=template, casting="same_kind"
    )
    return np.conjugate(template, out=template)


def _output_squares(field: Images, mean: Floats, bins: Cells, templates: list[Spectra], progress: Progress) -> Floats:
    """`[realization, observer, signal]`: in proportion to each template's mean squared output over the field.

    After the observers comes the images' own variance, which internal noise follows.
    """
    taper = bins.taper

    def squares(realization: int) -> Floats:
        views = field.realization(realization) - mean
        spectrum = taper.transform(views)
        spectrum[:, 0, 0] += 1j * taper.levels(views) * math.sqrt(math.prod(taper.fft_shape))  # adds in power
        spectrum = (spectrum * np.sqrt(bins.bin_weights)).astype(np.complex64).reshape(len(views), -1)
        outputs = ((one * spectrum).sum(axis=0) for by_signal in templates for one in by_signal)
        found = np.reshape([float(np.vdot(output, output).real) for output in outputs], (len(templates), -1))
        return np.vstack([found, np.full(found.shape[1], np.sum(np.abs(spectrum) ** 2, dtype=float))])

    found = []
    for values in thread_map(squares, range(field.shape[0])):
        found.append(values)
        progress(f"{field.name}: intervals", len(found), field.shape[0])
    return np.array(found)
