"""A forced-choice study's results, for a person and for a program."""

from typing import Any

from tomobench.analysis.readers import ChoicePerformance
from tomobench.analysis.statistics import Estimate
from tomobench.app.terminal import text_table
from tomobench.studies.afc import ConditionScore, StudyScore

_FIGURES = {"proportion_correct": "proportion correct", "dprime": "d'", "az": "A_z"}


def score_keys(score: StudyScore) -> dict[str, Any]:
    return {**vars(score), "display": score.display.model_dump(), "conditions": list(map(_keys, score.conditions))}


def readers_text(score: StudyScore) -> str:
    read = [(one, one.readers, one.binomial) for one in score.conditions if one.readers and one.binomial]
    if not read:
        return "No reader has answered a test trial yet. Serve the study with afc serve, or see afc models."
    rows = [
        [one.task, one.condition, *_cells(readers), _with_interval(binomial.az), f"{one.median_response_s:.1f} s"]
        for one, readers, binomial in read
    ]
    header = ["task", "condition", "right", *_FIGURES.values(), "A_z, binomial interval", "median time"]
    parts = [
        "Readers: " + ", ".join(f"{name} ({count} of {score.trials} trials)" for name, count in score.readers.items()),
        text_table(header, rows),
        "Intervals are 95%, and allow for shared readers and regions; the binomial one does not.",
    ]
    models = list(dict.fromkeys(name for one, *_ in read for name in one.efficiency))
    if models:
        rows = [[one.task, one.condition, *(_with_interval(one.efficiency.get(m)) for m in models)] for one, *_ in read]
        parts += ["\nEfficiency against each model observer:", text_table(["task", "condition", *models], rows)]
    return "\n".join([*parts, *_notes(score)])


def models_text(score: StudyScore) -> str:
    rows = [
        [one.task, one.condition, f"{name} (model)", *_cells(model.on_trials), f"{model.dprime:.2f}"]
        for one in score.conditions
        for name, model in one.models.items()
    ]
    header = ["task", "condition", "observer", "right", *_FIGURES.values(), "d' from scores"]
    return "\n".join([*([text_table(header, rows)] if rows else []), *_notes(score)])


def _notes(score: StudyScore) -> list[str]:
    display = score.display
    notes = {
        f"Models view pixels of {display.shown_pixel_mm:.2f} mm from {display.distance_mm:.0f} mm.": True,
        "Models learnt the signal from the regions, which lowers their d' and raises the readers' efficiency. "
        "Build the study with --signal if you know it.": not score.models_know_the_signal,
        "Some conditions have too few regions for models to learn from.": not all(c.models for c in score.conditions),
        "The images are simulated.": score.simulated,
    }
    return [note for note, applies in notes.items() if applies]


def _keys(score: ConditionScore) -> dict[str, Any]:
    return {
        **vars(score),
        "readers": score.readers and _performance_keys(score.readers),
        "binomial": score.binomial and _performance_keys(score.binomial),
        "models": {
            name: {**_performance_keys(model.on_trials), "dprime_from_scores": model.dprime}
            for name, model in score.models.items()
        },
    }


def _performance_keys(performance: ChoicePerformance) -> dict[str, Any]:
    keys = dict(vars(performance))
    for figure in _FIGURES:
        keys |= {figure: keys[figure].value, f"{figure}_ci": keys[figure].ci}
    return keys


def _cells(performance: ChoicePerformance) -> list[str]:
    figures = (_with_interval(getattr(performance, figure)) for figure in _FIGURES)
    return [f"{performance.correct}/{performance.answers}", *figures]


def _with_interval(estimate: Estimate | None) -> str:
    return "-" if estimate is None else "{:.2f} ({:.2f} to {:.2f})".format(float(estimate.value), *estimate.ci)
