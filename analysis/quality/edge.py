"""The presampled MTF from a slanted edge, which is found in the image."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from tomobench.analysis.images import ImageSource
from tomobench.analysis.quality.sampling import checked_pitch, mean_image
from tomobench.analysis.quality.transfer import BinnedProfile, TransferFunction
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError

_FEWEST_ROWS = 16
_LEAST_REACH, _MOST_REACH = 6, 256  # pixels on each side of the edge
_OFF_LINE_PIXELS = 2.0
_WEAKEST_SHARE = 0.02  # of the strongest edge in the image
_WIDEST_PHASE_GAP = 0.26  # pixels
_LEAST_CONTRAST_TO_NOISE = 5.0
_MOST_BEND_PIXELS = 0.1  # rms; it takes 5% off the MTF at the Nyquist frequency
_ADVICE = "Image a straight, sharp edge, 1.5 to 5 degrees from the rows or columns, with clear space on both sides."


@dataclass(frozen=True)
class _Edge:
    """In an image turned so that the edge runs down it, and negated so that it rises to the right."""

    image: Floats
    transposed: bool
    rows: Integers
    line: Floats
    """Slope and intercept of the edge's column against the row."""
    strength: float

    @property
    def columns(self) -> Floats:
        return np.asarray(np.polyval(self.line, self.rows))

    @property
    def slant_deg(self) -> float:
        return abs(float(np.degrees(np.arctan(self.line[0]))))

    @property
    def oversamples(self) -> bool:
        phases = np.sort(self.columns % 1)
        return bool(np.diff(phases, append=phases[0] + 1).max() <= _WIDEST_PHASE_GAP)

    def band(self, reach: int) -> tuple[Integers, Floats]:
        """The column and the value of the pixels within `reach` of the edge, `[row, pixel]`."""
        columns = np.rint(self.columns).astype(int)[:, np.newaxis] + np.arange(-reach, reach + 1)
        return columns, self.image[self.rows[:, np.newaxis], columns].astype(float)


def edge_mtf(images: ImageSource, *, pitch_mm: float | None = None) -> TransferFunction:
    """From the mean of the images, which must all show the edge in one place. Either side may be the bright one.

    A session's line integrals are turned back into transmission. Other pixels must be linear in the signal.
    """
    found = load_images(images, pitch_mm=pitch_mm)
    pitch_mm = checked_pitch(found)
    realizations, views, *_ = found.shape

    def read(index: int) -> Floats:
        image = found.read(*divmod(index, views))
        return np.exp(-image) if found.from_counts else image

    edge, reach = _find_edge(mean_image(read, realizations * views), found.name)
    if realizations * views > 1:
        _check_still(edge, min(reach, 4 * _LEAST_REACH), map(read, range(realizations * views)), found.name)
    columns, values = edge.band(reach)
    beside = columns - edge.columns[:, np.newaxis]
    inside = np.abs(beside) <= reach - 0.5
    profile = BinnedProfile.without_outliers(beside[inside] / np.hypot(1, edge.line[0]), values[inside])
    target = f"an edge {len(edge.rows)} pixels long, slanted by {edge.slant_deg:.2f} degrees"
    direction = "vertical" if edge.transposed else "horizontal"
    return TransferFunction(profile.edge_mtf(), pitch_mm, target, direction, profile)


def _find_edge(image: Floats, name: str) -> tuple[_Edge, int]:
    """The strongest edge that oversamples, which passes over a collimator's square ones, and the room beside it."""
    candidates = []
    if min(image.shape) >= _FEWEST_ROWS:
        smooth = ndimage.gaussian_filter(image, 1.5, mode="nearest")
        for transposed in (False, True):
            turned, slope = (
                (image.T, np.gradient(smooth, axis=0).T) if transposed else (image, np.gradient(smooth, axis=1))
            )
            for sign in (1, -1):
                candidates += _straight_ridges(sign * turned, sign * slope, transposed)
    candidates.sort(key=lambda edge: -edge.strength)
    problem = ""
    for rough in candidates:
        reach, rise = _clear_reach(rough)
        if reach < max(_LEAST_REACH, 2 * rise) or rough.strength < _WEAKEST_SHARE * candidates[0].strength:
            continue
        edge, bend = _refined(rough, min(reach, 2 * rise + 2))
        if not edge.oversamples:
            problem = problem or f"the edge's slant of {edge.slant_deg:.2f} degrees does not sample it between pixels"
        elif bend > _MOST_BEND_PIXELS * max(1, rise / 4):
            raise InputError(f"{name}: the edge is not straight; it strays by {bend:.2f} pixels. {_ADVICE}")
        else:
            return edge, reach
    raise InputError(f"{name}: {problem or 'no clear edge was found'}. {_ADVICE}")


def _check_still(edge: _Edge, reach: int, images: Iterable[Floats], name: str) -> None:
    """An edge that moves between images would blur their mean. The area under its profile tells where it is."""
    places = []
    for image in images:
        values = replace(edge, image=image.T if edge.transposed else image).band(reach)[1]
        # Alternate rows give the place twice, so that noise can be told from movement.
        profiles = np.array([values[start::2].mean(axis=0) for start in (0, 1)])
        first, last = profiles[:, : reach // 2].mean(axis=1), profiles[:, -(reach // 2) :].mean(axis=1)
        with np.errstate(all="ignore"):
            places.append((profiles.mean(axis=1) - first) / (last - first) * values.shape[1])
    even, odd = np.nan_to_num(places, nan=reach, posinf=reach, neginf=reach).T
    if np.std(even + odd) / 2 > _MOST_BEND_PIXELS + 3 * np.sqrt(np.mean((even - odd) ** 2)) / 2:
        raise InputError(f"{name}: the edge is not in the same place in all the images. Measure them one at a time.")


def _straight_ridges(image: Floats, slope: Floats, transposed: bool) -> list[_Edge]:
    """The two best lines through each row's steepest rise."""
    edges, every_row = [], np.arange(len(image))
    slope = np.where(slope == ndimage.maximum_filter1d(slope, 3), slope, 0)
    for _ in range(2):
        peaks = slope.argmax(axis=1)
        heights = np.maximum(slope[every_row, peaks], 0)
        anchors = np.searchsorted(np.cumsum(heights), np.linspace(0.02, 0.98, 24) * heights.sum()).clip(
            0, len(image) - 1
        )
        first, second = (anchors[index][:, np.newaxis] for index in np.triu_indices(len(anchors), 1))
        lines = peaks[first] + (peaks[second] - peaks[first]) / np.maximum(second - first, 1) * (every_row - first)
        near = np.abs(lines - peaks) <= _OFF_LINE_PIXELS
        rows = np.flatnonzero(near[np.argmax(near @ heights)])
        rows = rows[heights[rows] > 0.5 * np.median(heights[rows])]
        room = np.minimum(peaks[rows], image.shape[1] - 1 - peaks[rows])
        rows = rows[room >= room.max(initial=0) / 2]  # an edge may leave by the image's side
        if len(rows) < _FEWEST_ROWS:
            break
        trim = len(rows) // 10  # the last rows before a plate's corner are blurred by its other side
        rows = rows[trim * (rows[0] > 0) : len(rows) - trim * (rows[-1] < len(image) - 1)]
        line = np.polyfit(rows, peaks[rows], 1)
        if abs(line[0]) <= 1:
            edges.append(_Edge(image, transposed, rows, line, float(heights[rows].sum())))
        slope = np.where(np.abs(np.arange(image.shape[1]) - np.polyval(line, every_row)[:, np.newaxis]) < 12, 0, slope)
    return edges


def _clear_reach(edge: _Edge) -> tuple[int, int]:
    """How far from the edge every row stays level, and the pixels over which it rises. No reach for a faint edge."""
    room = int(min(edge.columns.min(), edge.image.shape[1] - 1 - edge.columns.max(), _MOST_REACH)) - 4
    if room < _LEAST_REACH:
        return 0, 0
    values = edge.band(room)[1]
    # In eight stretches, so that something which intrudes on a few rows is seen and noise is not.
    stretches = np.array([np.median(part, axis=0) for part in np.array_split(values, 8)])
    profile = stretches.mean(axis=0)
    gain = profile[room + 1 :] - profile[room - 1 :: -1]
    rise = int(np.argmax(gain >= 0.8 * gain[: max(_LEAST_REACH, room // 2)].max())) + 1
    settled = min(2 * rise, room)
    contrast, noise = gain[settled - 1], np.median(np.abs(np.diff(values, axis=0)))
    if contrast <= _LEAST_CONTRAST_TO_NOISE * noise:
        return 0, 0
    right, left = stretches[:, room + settled :], stretches[:, room - settled :: -1]
    strays = np.maximum(np.abs(right - right[:, :1].mean()), np.abs(left - left[:, :1].mean())).max(axis=0)
    blocked = np.flatnonzero(strays > 0.2 * contrast + 2 * noise)
    return (settled + blocked[0] - 3 * rise if len(blocked) else room), rise


def _refined(edge: _Edge, reach: int) -> tuple[_Edge, float]:
    """The line through the centroids of the rows' derivatives, and how far a cubic departs from it."""
    for _ in range(3):
        columns, values = edge.band(reach)
        beside = columns[:, 1:] - 0.5 - edge.columns[:, np.newaxis]
        steps = np.diff(values, axis=1) * np.cos(np.pi / 2 * np.clip(beside / reach, -1, 1)) ** 2
        shifts = (steps * beside).sum(axis=1) / steps.sum(axis=1).mean()
        correction = np.polyfit(edge.rows, shifts.clip(-0.6, 0.6), 1)
        edge = replace(edge, line=edge.line + correction)
    curve = np.polynomial.Polynomial.fit(edge.rows, shifts, 3)(edge.rows)
    chance = 2 * np.var(shifts - curve) / len(shifts)
    return edge, float(np.sqrt(max(np.var(curve - np.polyval(correction, edge.rows)) - 4 * chance, 0)))
