"""The results of a study so far: its readers, the model observers, and the efficiency of one against the other."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tomobench.analysis.readers import ChoicePerformance, forced_choice_performance
from tomobench.analysis.statistics import Estimate
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.session.journal import Entry
from tomobench.core.settings import choices_hint, validated
from tomobench.core.tables import write_table
from tomobench.studies.afc.models import Viewing, read_as_models
from tomobench.studies.afc.room import read_answers
from tomobench.studies.afc.study import Study, open_study

_PAPERS_DISTANCE_MM = 500.0


@dataclass(frozen=True)
class ModelScore:
    on_trials: ChoicePerformance
    dprime: float
    """From its scores of all the condition's regions."""


@dataclass(frozen=True)
class ConditionScore:
    task: str
    condition: str
    readers: ChoicePerformance | None
    """All readers together, with intervals that allow for shared readers and regions. None before any answer."""
    binomial: ChoicePerformance | None
    """The same, with the paper's interval."""
    by_reader: dict[str, float]
    """Proportion correct."""
    median_response_s: float | None
    models: dict[str, ModelScore]
    efficiency: dict[str, Estimate]
    """(readers' d' / model's d')^2. The interval is the readers' alone."""


@dataclass(frozen=True)
class StudyScore:
    alternatives: int
    display: Viewing
    """What the models' eye filter was given."""
    readers: dict[str, int]
    """The test trials that each reader has answered."""
    trials: int
    conditions: list[ConditionScore]
    simulated: bool
    models_know_the_signal: bool


def score_study(
    study: Study | str | Path,
    *,
    readers: list[str] | None = None,
    distance_mm: float | None = None,
    shown_pixel_mm: float | None = None,
) -> StudyScore:
    """Score the test answers of `readers` (by default all). Unless told otherwise, models use their median display."""
    study = study if isinstance(study, Study) else open_study(study)
    answers = _of_readers([answer for answer in read_answers(study) if not answer["training"]], readers)
    display = {"distance_mm": _PAPERS_DISTANCE_MM, "shown_pixel_mm": study.design.shown_pixel_mm}
    if answers:
        display = {key: float(np.median([answer[key] for answer in answers])) for key in display}
    given = {"distance_mm": distance_mm, "shown_pixel_mm": shown_pixel_mm}
    viewing = validated(Viewing, display | {key: one for key, one in given.items() if one is not None}, "display")
    numbers = range(len(study.conditions))
    by_condition = _grouped(answers, "condition")
    return StudyScore(
        alternatives=study.design.alternatives,
        display=viewing,
        readers={name: len(own) for name, own in _grouped(answers, "reader").items()},
        trials=sum(len(condition.trials) for condition in study.conditions),
        conditions=[_condition_score(study, number, by_condition[number], viewing) for number in numbers],
        simulated=any(condition.simulated for condition in study.conditions),
        models_know_the_signal=all(study.signal(number) is not None for number in numbers),
    )


def export_answers(study: Study, path: Path) -> Path:
    """Every reader's answers as CSV, a row for each, training included."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the answers are written as CSV. Give a name that ends in .csv.")
    kept = ("trial", "training", "position", "choice", "response_s", "screen_pixel_mm", "shown_pixel_mm", "distance_mm")
    rows = (
        [answer["reader"], condition.task, condition.name, int(_is_right(answer)), *(answer[key] for key in kept)]
        for answer in read_answers(study)
        for condition in [study.conditions[answer["condition"]]]
    )
    return write_table(path, ["reader", "task", "condition", "correct", *kept], rows)


def _of_readers(answers: list[Entry], readers: list[str] | None) -> list[Entry]:
    if readers is None:
        return answers
    known = {answer["reader"].casefold() for answer in answers}
    for name in readers:
        if name.casefold() not in known:
            raise InputError(f"No reader named {name} has answered a test trial. {choices_hint(name, known)}")
    return [answer for answer in answers if answer["reader"].casefold() in map(str.casefold, readers)]


def _grouped(answers: list[Entry], key: str) -> defaultdict[Any, list[Entry]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[answer[key]].append(answer)
    return groups


def _is_right(answer: Entry) -> bool:
    return bool(answer["choice"] == answer["position"])


def _condition_score(study: Study, number: int, answers: list[Entry], viewing: Viewing) -> ConditionScore:
    condition, by_reader = study.conditions[number], _grouped(answers, "reader")
    performance = partial(
        forced_choice_performance, alternatives=study.design.alternatives, regions=np.array(condition.trials)
    )
    correct = np.full((len(by_reader), len(condition.trials)), np.nan)
    for row, own in zip(correct, by_reader.values(), strict=True):
        row[[answer["trial"] for answer in own]] = list(map(_is_right, own))
    readers = performance(correct) if answers else None
    models = {
        name: ModelScore(performance(reading.correct[np.newaxis]), reading.dprime)
        for name, reading in read_as_models(study, number, viewing).items()
    }
    return ConditionScore(
        task=condition.task,
        condition=condition.name,
        readers=readers,
        binomial=performance(correct, binomial=True) if answers else None,
        by_reader={name: float(np.nanmean(row)) for name, row in zip(by_reader, correct, strict=True)},
        median_response_s=float(np.median([answer["response_s"] for answer in answers])) if answers else None,
        models=models,
        efficiency={
            name: readers.dprime.mapped(partial(_efficiency, model_dprime=model.dprime))
            for name, model in models.items()
            if readers and model.dprime > 0
        },
    )


def _efficiency(dprime: Floats, model_dprime: float) -> Floats:
    return np.square(np.maximum(dprime, 0) / model_dprime)
