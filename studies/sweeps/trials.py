"""Scoring one design. A trial holds all that decides its score, so it can be sent anywhere and names its result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.cascade import CascadeModel, Scan
from tomobench.analysis.hotelling import hotelling_observer, sphere_signals
from tomobench.analysis.images import Images
from tomobench.core.apparatus import Apparatus
from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom
from tomobench.core.settings import Settings, validated
from tomobench.simulators.draws import keyed_generator
from tomobench.simulators.phantoms import Arrangement, arrange
from tomobench.simulators.projector import Illumination, Projector
from tomobench.studies.sweeps.beams import Irradiation
from tomobench.studies.sweeps.model import CASCADE_TASKS, ByCascade, ByHotelling, Method

MAX_IMAGE_BYTES = 4 * 2**30
_SAME_ANGLE_DEG = 1e-4


class Score(Settings):
    value: float
    left_out: tuple[float, ...] = ()
    """The value without each stir in turn. The cascaded model has none."""
    doubt: tuple[float, float] = (0.0, 0.0)
    """What the observer's self-checks add below and above an interval, as logarithms."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stir:
    """Names one arrangement, which is packed once for all the designs that have this phantom."""

    phantom_json: str
    seed: int
    number: int

    def arranged(self) -> Arrangement:
        phantom = Phantom.model_validate_json(self.phantom_json)
        return arrange(phantom, keyed_generator(self.seed, f"sweep/stir/{self.number}"))


class Trial(Settings):
    method: Method
    apparatus: Apparatus
    phantom: Phantom
    kv: float
    angles_deg: tuple[float, ...]
    kermas_ugy: tuple[float, ...]
    """Of each view, at the entrance."""
    relative_contrast: float
    """The lesion's, against that in the beam for which the task is stated."""
    seed: int

    @property
    def stirs(self) -> list[Stir]:
        count, described = (
            self.method.stirs if isinstance(self.method, ByHotelling) else 0,
            self.phantom.model_dump_json(),
        )
        return [Stir(described, self.seed, number) for number in range(count)]

    def check(self) -> None:
        """Refuse, without any work, what its method cannot score."""
        if isinstance(self.method, ByHotelling):
            _window(self, self.method)
        else:
            _even_scan(self)

    def score(self, arrangements: Sequence[Arrangement], label: str) -> Score:
        """`arrangements` are those of `stirs`; `label` names the design in an error."""
        try:
            if isinstance(self.method, ByHotelling):
                return _by_hotelling(self, self.method, arrangements)
            return _by_cascade(self, self.method)
        except InputError as error:
            raise InputError(f"The design {label}: {error}") from None


def _by_hotelling(trial: Trial, method: ByHotelling, arrangements: Sequence[Arrangement]) -> Score:
    apparatus, window = trial.apparatus, _window(trial, method)
    projector = Projector(apparatus, window=window)
    to_1m = (apparatus.geometry.source_to_entrance_mm / 1000) ** 2
    rows, columns = map(len, projector.pixels)
    shape = len(arrangements), len(trial.angles_deg), rows, columns
    pixels = np.empty(shape, np.float32)
    for stir, view in np.ndindex(shape[:2]):
        light = Illumination(arrangements[stir], trial.angles_deg[view], trial.kv, to_1m * trial.kermas_ugy[view])
        # Designs share their noise draws too, which makes their differences more precise still.
        pixels[stir, view] = projector.line_integrals(light, rng=keyed_generator(trial.seed, f"sweep/{stir}/{view}"))
    geometry = apparatus.frame_geometry.of_window(window, apparatus.panel.frame_shape)
    images = Images(
        "the simulated images",
        shape,
        lambda stir, view: pixels[stir, view],
        pitch_mm=geometry.pitch_mm,
        angles_deg=np.array(trial.angles_deg),
        geometry=geometry,
        apparatus=apparatus,
        kv=trial.kv,
    )
    signals = sphere_signals(
        images,
        diameters_mm=method.diameters_mm,
        amplitude=method.amplitude * trial.relative_contrast,
        region=_pixels(trial, method.region_side_mm) // 2 * 2 + 1,
    )
    result = hotelling_observer(images, signals)
    below, above = np.average(np.broadcast_to(result.doubt, result.snr_ci.shape), axis=0, weights=result.snr).tolist()
    return Score(
        value=float(result.snr.mean()),
        left_out=result.left_out.mean(axis=1).tolist(),
        doubt=(below, above),
        notes=result.notes[len(signals.notes) :],
    )


def _pixels(trial: Trial, at_axis_mm: float) -> int:
    return round(at_axis_mm * trial.apparatus.geometry.magnification / trial.apparatus.panel.frame_pitch_mm)


def _window(trial: Trial, method: ByHotelling) -> tuple[slice, slice]:
    """The field, around the central ray."""
    side, geometry = _pixels(trial, method.field_mm), trial.apparatus.frame_geometry
    rows, columns = trial.apparatus.panel.frame_shape
    top = round((rows - side) / 2 - geometry.row_offset_mm / geometry.pitch_mm)
    left = round((columns - side) / 2 - geometry.column_offset_mm / geometry.pitch_mm)
    if min(top, left) < 0 or top + side > rows or left + side > columns:
        raise InputError(f"hotelling.field_mm: {method.field_mm:g} mm do not fit on the panel. Make it smaller.")
    if side < 2 * max(_pixels(trial, method.region_side_mm), 1):
        raise InputError(
            f"hotelling.field_mm: this is under twice the region of {method.region_side_mm:g} mm. Make it larger."
        )
    if 4 * method.stirs * len(trial.angles_deg) * side**2 > MAX_IMAGE_BYTES:
        raise InputError(
            f"its images would take over {MAX_IMAGE_BYTES // 2**30} GB, the limit. Use fewer views, or lower "
            "hotelling.stirs or hotelling.field_mm."
        )
    return slice(top, top + side), slice(left, left + side)


def _by_cascade(trial: Trial, method: ByCascade) -> Score:
    assert trial.phantom.container
    contrast = trial.relative_contrast
    model = CascadeModel(
        trial.apparatus,
        spectrum=Irradiation(trial.apparatus, trial.phantom, trial.kv).behind.scaled(trial.kermas_ugy[0]),
        tasks={method.task: CASCADE_TASKS[method.task]},
        clutter=method.clutter.model_copy(update={"kappa": contrast**2 * method.clutter.kappa}),
        object_mm=trial.phantom.container.inside_mm[:2],
        display=method.display,
        voxel_mm=method.voxel_mm,
        filter=method.filter,
    )
    dprime = model.predict(_even_scan(trial), (method.observer,)).dprime[method.task][method.observer]
    return Score(value=contrast * dprime)


def _even_scan(trial: Trial) -> Scan:
    angles_deg, views = np.sort(trial.angles_deg), len(trial.angles_deg)
    even_deg = np.linspace(-angles_deg[-1], angles_deg[-1], views)
    if not angles_deg[-1] > 0 or np.abs(angles_deg - even_deg).max() > _SAME_ANGLE_DEG or np.ptp(trial.kermas_ugy):
        raise InputError(
            "the cascaded model needs two or more views of equal dose, evenly spaced around 0 degrees. "
            "Score other scans with [hotelling]."
        )
    arc_deg = round(2 * float(angles_deg[-1]) * views / (views - 1), 4)
    return validated(Scan, {"arc_deg": arc_deg, "views": views}, "the cascaded model")
