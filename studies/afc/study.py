"""A forced-choice study on disk: its regions, and which of them make up each trial."""

import json
import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import Field

from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.formats import read_stack
from tomobench.core.settings import Settings, validated

MAX_TRIALS = 5000
_FORMAT_VERSION = 1
_PLAN = "study.json"
_TRAINING_TRIALS_A_TASK = 24
_TRAINING_SHARE = 6  # Gang et al. embedded six copies of each object, and tested on five


class Design(Settings):
    """The defaults are those of Gang et al. 2011, section II.C."""

    alternatives: int = Field(default=9, ge=2, le=25)
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    """For each condition. By default, one for each present region that training does not use."""
    training: int | None = Field(default=None, ge=0, le=MAX_TRIALS)
    """For each condition. By default a sixth of the present regions, up to 24 for a task."""
    shown_pixel_mm: float = Field(default=0.52, ge=0.05, le=10)
    """The size of an image pixel on the screen. Each reader gets the nearest whole number of screen pixels."""
    window: tuple[float, float] | None = None
    """The values shown as black and white, in place of the paper's rule."""
    seed: int = Field(default_factory=lambda: secrets.randbits(48), ge=0)


@dataclass(frozen=True)
class Regions:
    """What one condition of one task is made from, each `[region, row, column]` and centred on its object."""

    present: Floats
    absent: Floats
    task: str = "signal"
    condition: str = "images"
    signal: Floats | None = None
    """The expected difference of present and absent, if it is known. Only model observers use it."""
    pitch_mm: float | None = None
    simulated: bool = False


@dataclass(frozen=True)
class Condition:
    task: str
    name: str
    present: int
    """The number of present regions, which come first among the condition's regions."""
    window: tuple[float, float]
    training: list[list[int]]
    trials: list[list[int]]
    """The regions of each trial, the present one first."""
    pitch_mm: float | None
    simulated: bool


@dataclass(frozen=True)
class Study:
    folder: Path
    design: Design
    conditions: Sequence[Condition]

    def regions(self, condition: int) -> Floats:
        return np.asarray(read_stack(self.folder / f"regions-{condition}.npy").pixels)

    def signal(self, condition: int) -> Floats | None:
        path = self.folder / f"signal-{condition}.npy"
        return np.array(read_stack(path).pixels) if path.exists() else None

    @property
    def answers_folder(self) -> Path:
        return self.folder / "answers"

    @cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(condition.task for condition in self.conditions))


def check_new_folder(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and a study is never overwritten. Choose another folder.")


def build_study(regions: Sequence[Regions], folder: str | Path, design: Design | None = None) -> Study:
    """Deal the regions into trials, the same for every reader, and write the study to a new folder."""
    folder, design = Path(folder), design or Design()
    check_new_folder(folder)
    if not regions or len({(one.task, one.condition) for one in regions}) < len(regions):
        raise InputError("A study needs one or more conditions, and each condition of a task needs its own name.")
    if design.window and design.window[0] >= design.window[1]:
        raise InputError(f"The window {design.window} must rise. Give the value for black first.")
    sharing_a_task = Counter(one.task for one in regions)
    conditions = [_condition(one, design, sharing_a_task[one.task]) for one in regions]
    study = Study(folder, design, conditions)
    study.answers_folder.mkdir(parents=True)
    for number, one in enumerate(regions):
        np.save(folder / f"regions-{number}.npy", np.concatenate([one.present, one.absent], dtype=np.float32))
        if one.signal is not None:
            np.save(folder / f"signal-{number}.npy", one.signal)
    plan = {
        "format_version": _FORMAT_VERSION,
        "design": design.model_dump(),
        "conditions": list(map(asdict, conditions)),
    }
    (folder / _PLAN).write_text(json.dumps(plan), encoding="utf-8")
    return study


def open_study(folder: str | Path) -> Study:
    path = Path(folder) / _PLAN
    if not path.is_file():
        raise InputError(f"{folder} is not a study: it has no {_PLAN}. Give the folder that afc build made.")
    try:
        plan = json.loads(path.read_bytes())
        version, design = plan["format_version"], plan["design"]
        conditions = [Condition(**one) for one in plan["conditions"]] if version == _FORMAT_VERSION else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None
    if conditions is None:
        raise InputError(f"{folder} is in study format {version}, which this tomobench cannot read. Upgrade tomobench.")
    return Study(Path(folder), validated(Design, design, str(path)), conditions)


def _condition(regions: Regions, design: Design, conditions_of_task: int) -> Condition:
    name = f"{regions.task}, {regions.condition}"
    _check_regions(regions, name)
    present, absent, others = len(regions.present), len(regions.absent), design.alternatives - 1
    training = design.training
    if training is None:
        usual = min(math.ceil(_TRAINING_TRIALS_A_TASK / conditions_of_task), round(present / _TRAINING_SHARE))
        training = usual if absent >= 2 * others else 0
    trials = design.trials or min(present - training, MAX_TRIALS)
    # Feedback would give a region away, so no region of the training comes back in the test.
    absent_in_training = min(training * others, max(others, absent // _TRAINING_SHARE))
    if not 0 < trials <= present - training or absent - absent_in_training < others:
        raise InputError(
            f"{name}: {training} training and {max(trials, 1)} test trials of {design.alternatives} alternatives need "
            f"{training + max(trials, 1)} present and {absent_in_training + others} absent regions, and there are "
            f"{present} and {absent}. Give more regions, or lower --trials, --training or --alternatives."
        )
    # Conditions cut at the same places get the same trials, which makes their differences precise.
    rng = np.random.default_rng(design.seed)
    signals, backgrounds = rng.permutation(present), present + rng.permutation(absent)
    return Condition(
        task=regions.task,
        name=regions.condition,
        present=present,
        window=design.window or _papers_window(np.concatenate([regions.present, regions.absent])),
        training=_dealt(signals[:training], backgrounds[:absent_in_training], others, rng),
        trials=_dealt(signals[training:][:trials], backgrounds[absent_in_training:], others, rng),
        pitch_mm=regions.pitch_mm,
        simulated=regions.simulated,
    )


def _check_regions(regions: Regions, name: str) -> None:
    present, absent, signal = regions.present, regions.absent, regions.signal
    shapes = [present.shape[1:], absent.shape[1:], *([] if signal is None else [signal.shape])]
    if len(set(shapes)) > 1 or present.ndim != 3 or not (present.size and absent.size):
        raise InputError(
            f"{name}: present {present.shape} and absent {absent.shape} must be [region, row, column], of one size"
            + ("." if signal is None else f", which the signal {signal.shape} must have too.")
        )
    if not all(np.isfinite(array).all() for array in (present, absent, signal) if array is not None):
        raise InputError(f"{name}: some pixels are NaN or infinite. Fill them in, or leave those regions out.")
    if np.ptp(absent, axis=0).max() == 0 and len(absent) > 1:
        raise InputError(
            f"{name}: the absent regions are all the same, so there is nothing to choose. Give noisy ones."
        )


def _papers_window(regions: Floats) -> tuple[float, float]:
    """As wide as from 90% of the minimum to 110% of the maximum, and centred on the mean."""
    low, high, level = float(regions.min()), float(regions.max()), float(regions.mean(dtype=float))
    width = high + 0.1 * abs(high) - (low - 0.1 * abs(low)) or 1.0
    return level - width / 2, level + width / 2


def _dealt(signals: Integers, backgrounds: Integers, others: int, rng: np.random.Generator) -> list[list[int]]:
    """A trial for each signal. The backgrounds are shuffled and used again only when they run out."""
    trials, deck = [], backgrounds
    for signal in signals:
        if len(deck) < others:
            deck = rng.permutation(backgrounds)
        trials.append([int(signal), *deck[:others].tolist()])
        deck = deck[others:]
    return trials
