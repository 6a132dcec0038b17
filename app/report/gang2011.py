"""`reproduce gang2011`: the report, and the same results as CSV and JSON."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from tomobench.analysis.cascade import TASKS
from tomobench.analysis.statistics import Estimate
from tomobench.app.report import gang2011_figures as figures
from tomobench.app.report.page import Block, Picture, Section, Table, write_page
from tomobench.app.terminal import to_json
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.tables import write_table
from tomobench.core.units import counted
from tomobench.studies.afc import StudyScore, score_study
from tomobench.studies.claims import Claim
from tomobench.studies.gang2011 import GangStudy, claims, reproduce_gang2011
from tomobench.studies.gang2011.study import SURFACE_ARCS_DEG, SURFACE_VIEWS

_SCHEMES = {"step": ("3", "a view every 0.45 degrees"), "views": ("4", "89 views")}
_SERIES = re.compile(r"(step|views)-(\d{3})(-uniform)?")


def reproduce_gang2011_report(
    out: str | Path,
    *,
    quick: bool = False,
    seed: int = 0,
    reader_study: str | Path | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Run the study into `out`, write report.html, results.json and dprime.csv there, and return the JSON.

    `reader_study` is a forced-choice study built from a session of either protocol, or of an earlier run of this.
    """
    out = Path(out)
    score = score_study(reader_study) if reader_study else None
    people = _reader_points(score, reader_study) if score else []
    study = reproduce_gang2011(out, quick=quick, seed=seed, progress=progress)
    found = claims(study)
    write_table(
        out / "dprime.csv", ["source", "scheme", "arc_deg", "task", "observer", "dprime", "low", "high"], _rows(study)
    )
    sections = [_findings(found), _tasks(study), _performance(study, people), _sampling(study), _agreement(study)]
    sections += [_readers(score)] if score else []
    acquired = len({(one.scheme, one.arc_deg) for one in study.readings})
    summary = (
        f"{acquired} of the paper's 24 scans were acquired through the drivers, on both phantoms, and reconstructed. "
        f"{sum(claim.holds for claim in found)} of {len(found)} findings hold."
    )
    title = "Gang et al. 2011 on the simulated bench"
    result = {
        "claims": found,
        "against_simulation": study.comparisons,
        "quick": quick,
        "seed": seed,
        "simulated": True,
        "session": study.session,
        "report": write_page(out / "report.html", title, sections, simulated=True, summary=summary),
    }
    surfaces = {"arcs_deg": list(SURFACE_ARCS_DEG), "views": list(SURFACE_VIEWS), "dprime": study.surfaces}
    (out / "results.json").write_text(to_json({**result, "surfaces": surfaces}, indent=1), encoding="utf-8")
    return result


def _reader_points(score: StudyScore, folder: str | Path | None) -> list[figures.ReaderPoint]:
    points = [
        figures.ReaderPoint(match[1], float(match[2]), one.task, one.readers.dprime)
        for one in score.conditions
        if one.readers and one.task in TASKS and (match := _SERIES.fullmatch(one.condition))
    ]
    if not points:
        raise InputError(
            f"{folder} has no answers to this paper's tasks and scans. Build the study from a session of gang2011-step "
            "or gang2011-views, and have it read."
        )
    return points


def _rows(study: GangStudy) -> list[list[object]]:
    rows: list[list[object]] = [
        [source, scheme, arc_deg, task, observer, dprime, "", ""]
        for source, curves in (("predicted, printed clutter", study.printed), ("predicted, phantoms", study.packed))
        for scheme, by_task in curves.items()
        for task, by_observer in by_task.items()
        for observer, curve in by_observer.items()
        for arc_deg, dprime in zip(study.arcs_deg.tolist(), curve.tolist(), strict=True)
    ]
    return rows + [
        ["model reading the regions", one.scheme, one.arc_deg, one.task, name, float(found.value), *found.ci.tolist()]
        for one in study.readings
        for name, found in one.dprime.items()
    ]


def _findings(found: list[Claim]) -> Section:
    rows = [(claim.text, f"{claim.value:.3g}", "yes" if claim.holds else "no") for claim in found]
    caption = "Predictions are NPWEi with the paper's printed clutter, unless a row says otherwise."
    return Section("The paper's findings, and ours", [Table(("Finding", "Value", "Holds"), rows, caption)])


def _tasks(study: GangStudy) -> Section:
    blocks: list[Block] = [Picture(figures.task_functions(), "The task functions along the x axis.")]
    for scheme, (_, words) in _SCHEMES.items():
        caption = f"Coronal regions of 70 x 70 voxels around one signal, with {words}. Each has its own grey scale."
        blocks.append(Picture(figures.regions(study, scheme), caption))
    return Section("Tasks and reconstructed regions (Fig. 2)", blocks)


def _performance(study: GangStudy, people: list[figures.ReaderPoint]) -> Section:
    blocks: list[Block] = [
        "Lines are predictions: in the top row with the paper's printed clutter and dose, and below with the clutter, "
        "contrasts and dose of the simulated phantoms. Where the paper has human readers, the round points are model "
        "observers that scored the 6 present and 48 absent regions of each reconstruction, with 95% intervals.",
        "In clutter the points climb above the lines as the arc grows. The prediction is for a signal anywhere in a "
        "stationary background. A region, as in the paper, is centred on a solid object, which keeps other spheres out "
        "of the very place that the observer weighs; once the arc resolves depth, little clutter is left there.",
        "On the uniform background, NPW's points lie below its line on arcs under 180 degrees. There the cylinder "
        "leaves a shading that differs from site to site, which the model does not count and the eye filter removes.",
    ]
    for scheme, (number, words) in _SCHEMES.items():
        blocks.append(Picture(figures.performance(study, scheme, people), f"Fig. {number}: {words}."))
    return Section("Performance against the arc (Figs. 3 and 4)", blocks)


def _sampling(study: GangStudy) -> Section:
    return Section(
        "View sampling and design surfaces (Figs. 5 and 6)",
        [
            Picture(figures.view_sampling(study), "The 89 views in the axial plane of frequency space."),
            Picture(
                figures.surfaces(study),
                "NPWEi at 0.066 mR a view. The paper gives no amplitude, so only the shapes compare with its own.",
            ),
        ],
    )


def _agreement(study: GangStudy) -> Section:
    rows = [
        (
            f"{TASKS[one.task].title}, {one.observer}",
            f"{one.arc_deg:g}°, {one.views}",
            f"{one.predicted:.2f}" + f" ({one.predicted_on_axis:.2f} on the axis)" * (one.nps_ratios is None),
            _with_interval(one.measured),
            f"{one.ratio.value:.2f}",
            "" if one.nps_ratios is None else f"{np.min(one.nps_ratios):.2f} to {np.max(one.nps_ratios):.2f}",
        )
        for one in sorted(study.comparisons, key=lambda one: one.observer)
    ]
    header = "Task", "Arc, views", "Predicted d'", "Measured d'", "Ratio", "3D NPS, measured over predicted"
    caption = (
        "In absolute units, with nothing fitted: the model is given the dose measured behind the phantom and the "
        "packing's own spectrum. Here the template slides over the whole background. The NPS is in 12 bands, "
        "each with a sampling error of a few percent."
    )
    spectrum = Picture(figures.clutter_spectrum(study), "The clutter phantom's 3D power spectrum.")
    return Section("Prediction against simulated acquisition", [Table(header, rows, caption), spectrum])


def _readers(score: StudyScore) -> Section:
    rows = [
        (
            one.task,
            one.condition,
            f"{one.readers.correct} of {one.readers.answers}",
            _with_interval(one.readers.az),
            _with_interval(one.efficiency["NPWEi"]) if "NPWEi" in one.efficiency else "",
        )
        for one in score.conditions
        if one.readers
    ]
    caption = (
        f"{counted(len(score.readers), 'reader')}, {score.alternatives} alternatives. The images, those of their own "
        f"study, were {'' if score.simulated else 'not '}simulated. The paper reports efficiencies of 0.1 to 0.5."
    )
    return Section("The reader study", [Table(("Task", "Scan", "Correct", "A_z", "Efficiency, NPWEi"), rows, caption)])


def _with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.ci[0]:.2f} to {estimate.ci[1]:.2f})"
