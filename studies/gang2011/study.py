"""The whole study: acquire both schemes, read the reconstructions, and predict the same from the model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from tomobench.analysis.cascade import FIELD_MM, GAUSSIAN_TASKS, CascadeModel, MeasuredClutter, Scan
from tomobench.analysis.fourier import OBSERVERS, image_observers
from tomobench.analysis.images import Images
from tomobench.analysis.sources import load_series
from tomobench.analysis.statistics import Estimate, snr_of_scores
from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.protocols.loading import load_protocol
from tomobench.protocols.model import Protocol, SeriesPlan
from tomobench.simulators.bench import SimulatedBench
from tomobench.simulators.mechanics import Scene
from tomobench.simulators.phantoms import Arrangement
from tomobench.studies.gang2011.comparison import Comparison, compare_clutter, compare_noise
from tomobench.studies.gang2011.inputs import PhantomInBeam, task_labels
from tomobench.studies.gang2011.regions import TaskRegions, regions_by_task
from tomobench.studies.running import run

BENCH = "sim-gang2011"
SCHEMES = ("step", "views")
READERS = ("NPW", "NPWE")
"""The observers that read the regions. They need no training, and internal noise would change them by under 1%."""
_SITES_OFF_AXIS_MM = 60.0
SURFACE_ARCS_DEG, SURFACE_VIEWS = range(10, 361, 10), range(20, 801, 20)
_QUICK = ("step-010", "step-040", "views-040", "views-200", "views-360")
COMPARED_ARCS_DEG = (40, 200, 360)

Curves: TypeAlias = dict[str, dict[str, dict[str, Floats]]]
"""d' against the arc: by scheme, then task, then observer."""


@dataclass(frozen=True)
class Reading:
    """One task in one reconstructed scan."""

    scheme: str
    arc_deg: float
    task: str
    example: Floats
    """A signal-present region."""
    dprime: dict[str, Estimate]
    """By observer, from its scores of the present and the absent regions."""


@dataclass(frozen=True)
class GangStudy:
    session: Path
    scans: dict[str, list[Scan]]
    """By scheme, for all twelve arcs."""
    printed: Curves
    """With the paper's clutter, contrasts and dose."""
    packed: Curves
    """With those of the simulated phantoms."""
    clutter: MeasuredClutter
    readings: list[Reading]
    comparisons: list[Comparison]
    surfaces: dict[str, Floats]
    """NPWEi by Gaussian task, `[views, arc]`."""

    @property
    def arcs_deg(self) -> Floats:
        return np.array([scan.arc_deg for scan in self.scans["views"]])


def reproduce_gang2011(
    out: str | Path, *, quick: bool = False, seed: int = 0, progress: Progress = silent
) -> GangStudy:
    """One session under `out` holds both schemes, so that each phantom is put in once.

    `quick` acquires 5 of the 24 scans; the predictions are all made.
    """
    folder = Path(out) / "session"
    if folder.exists():
        raise InputError(f"{folder} already exists, and is never overwritten. Give --out a new folder.")
    protocols = {scheme: load_protocol(f"gang2011-{scheme}") for scheme in SCHEMES}
    scans = {scheme: [_scan(plan) for plan in one.series.values()] for scheme, one in protocols.items()}
    plans = {
        name: plan for one in protocols.values() for name, plan in one.series.items() if name in _QUICK or not quick
    }
    protocol = protocols["step"].model_copy(
        update={"name": "gang2011", "series": plans | repeated_scans(2 if quick else 4)}
    )
    series, arrangement = acquire(protocol, folder, seed=seed, progress=progress)
    in_clutter, in_cylinder = (PhantomInBeam(series[name]) for name in ("views-360", "views-360-uniform"))
    clutter = in_clutter.clutter(arrangement)
    readings, comparisons = [], []
    for done, (name, plan) in enumerate(plans.items(), start=1):
        readings += [one for kind in ("-uniform", "") for one in _read(series[name + kind], _scan(plan).arc_deg)]
        if name.startswith("views") and plan.arc_deg in COMPARED_ARCS_DEG:
            repeated = series[name.replace("views", "repeated")]
            comparisons += [compare_noise(repeated), compare_clutter(series[name], clutter)]
        progress("Reconstructing and reading", done, len(plans))
    return GangStudy(
        folder,
        scans,
        predicted_curves(scans, CascadeModel(in_clutter.apparatus)),
        predicted_curves(scans, in_cylinder.model(), in_clutter.model(clutter, off_axis_mm=_SITES_OFF_AXIS_MM)),
        clutter,
        readings,
        comparisons,
        figure_6_surfaces(in_clutter.apparatus, progress=progress),
    )


def repeated_scans(repeats: int) -> dict[str, SeriesPlan]:
    """Series of the uniform cylinder, from which its noise can be told from any fixed pattern."""
    return {
        f"repeated-{arc_deg:03}": SeriesPlan(arc_deg=arc_deg, views=89, phantom="uniform", repeats=repeats)
        for arc_deg in COMPARED_ARCS_DEG
    }


def acquire(
    protocol: Protocol, folder: Path, *, seed: int = 0, progress: Progress = silent
) -> tuple[dict[str, Images], Arrangement]:
    """The series of a run on the simulated bench, and the packing of the protocol's phantom that they show."""
    benches: list[SimulatedBench] = []
    run(protocol, BENCH, folder, seed=seed, prepare=benches.append, progress=progress)
    arrangement = benches[0].world.arrangement(Scene(protocol.phantom))
    assert arrangement is not None  # only the open beam has none
    return load_series(folder), arrangement


def figure_6_surfaces(apparatus: Apparatus, *, progress: Progress = silent) -> dict[str, Floats]:
    """NPWEi of the four Gaussian tasks, `[views, arc]`."""
    model = CascadeModel(apparatus, tasks=GAUSSIAN_TASKS, field_mm=FIELD_MM / 2)
    return model.surface(SURFACE_ARCS_DEG, SURFACE_VIEWS, redundancy="half", progress=progress)


def _scan(plan: SeriesPlan) -> Scan:
    return Scan(arc_deg=plan.arc_deg or 0, views=len(plan.view_angles_deg))


def _read(images: Images, arc_deg: float) -> list[Reading]:
    return [
        Reading(
            images.name.partition("-")[0], arc_deg, task, regions.present[len(regions.present) // 2], _scores(regions)
        )
        for task, regions in regions_by_task(images, task_labels(images)).items()
    ]


def _scores(regions: TaskRegions) -> dict[str, Estimate]:
    observers = image_observers(regions.signal, np.ones_like(regions.signal), pitch_mm=regions.voxel_mm)
    return {
        name: snr_of_scores(*(np.tensordot(one, observers[name].template) for one in (regions.absent, regions.present)))
        for name in READERS
    }


def predicted_curves(scans: Mapping[str, list[Scan]], *models: CascadeModel) -> Curves:
    """Every task of these models, along each scheme's arcs."""
    curves: Curves = {scheme: {} for scheme in scans}
    for scheme, along_arcs in scans.items():
        for model in models:
            found = [model.predict(scan).dprime for scan in along_arcs]
            for task in model.tasks:
                curves[scheme][task] = {name: np.array([one[task][name] for one in found]) for name in OBSERVERS}
    return curves
