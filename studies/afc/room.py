"""Taking readers through a study, and keeping their answers."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from tomobench.core.errors import InputError, RunError, StorageError
from tomobench.core.session.journal import JOURNAL, Entry, Journal, read_journal
from tomobench.core.settings import Settings
from tomobench.studies.afc.study import Study


class Reader(Settings):
    """Who is reading, and at which screen."""

    name: str = Field(min_length=1, max_length=60)
    screen_pixel_mm: float = Field(ge=0.03, le=2)
    distance_mm: float = Field(ge=100, le=5000)

    @field_validator("name", mode="before")
    @classmethod
    def _without_stray_spaces(cls, name: Any) -> Any:
        return " ".join(name.split()) if isinstance(name, str) else name


@dataclass(frozen=True)
class Question:
    """All that a reader may know before answering."""

    number: int
    """How many answers the reader has given."""
    total: int
    task: str
    training: bool
    grey: NDArray[np.uint8]
    """`[position, row, column]`."""
    scale: int
    """Screen pixels for each image pixel."""


@dataclass(frozen=True)
class _Step:
    condition: int
    training: bool
    trial: int


def read_answers(study: Study) -> list[Entry]:
    """Every answer so far, training included."""
    return read_journal(study.answers_folder, [], 0)[0] if (study.answers_folder / JOURNAL).exists() else []


class ReadingRoom:
    """A context manager that holds a study's answers open. Any number of readers may take turns, from one thread."""

    def __init__(self, study: Study) -> None:
        self.study = study
        study.answers_folder.mkdir(exist_ok=True)
        try:
            self._journal = Journal(study.answers_folder)
        except RunError:
            raise RunError(f"{study.folder} is already being served. Use that page, or stop its server.") from None
        self._names: dict[str, str] = {}
        self._answered: defaultdict[str, set[_Step]] = defaultdict(set)
        for answer in read_answers(study):
            self._remember(answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._journal.close()

    def question(self, reader: Reader) -> Question | None:
        """The reader's first unanswered trial, or None at the end."""
        step = self._next_step(reader)
        if step is None:
            return None
        condition = self.study.conditions[step.condition]
        shown, flips, _ = self._arrangement(reader, step)
        low, high = condition.window
        grey = np.clip((self.study.regions(step.condition)[shown] - low) / (high - low), 0, 1) * 255
        flipped = [
            np.flip(image, tuple(np.flatnonzero(flip).tolist())) for image, flip in zip(grey, flips, strict=True)
        ]
        return Question(
            number=len(self._answered[reader.name.casefold()]),
            total=sum(len(one.training) + len(one.trials) for one in self.study.conditions),
            task=condition.task,
            training=step.training,
            grey=np.rint(flipped).astype(np.uint8),
            scale=self._scale(reader),
        )

    def answer(self, reader: Reader, *, number: int, choice: int, response_s: float) -> int | None:
        """Put an answer on the disk. In training, return the right position.

        An answer to any question but the current one, as from a second tab, is dropped.
        """
        if not 0 <= choice < self.study.design.alternatives:
            raise InputError(f"There is no position {choice}. Positions count from 0.")
        step = self._next_step(reader)
        if step is None or number != len(self._answered[reader.name.casefold()]):
            return None
        shown, flips, position = self._arrangement(reader, step)
        answer = {
            "event": "answer",
            "at": round(time.time(), 3),
            "reader": self._names.get(reader.name.casefold(), reader.name),
            **vars(step),
            "regions": shown,
            "flips": flips.tolist(),
            "position": position,
            "choice": choice,
            "response_s": round(response_s, 3),
            "screen_pixel_mm": reader.screen_pixel_mm,
            "shown_pixel_mm": reader.screen_pixel_mm * self._scale(reader),
            "distance_mm": reader.distance_mm,
        }
        try:
            self._journal.append(answer)
        except OSError as error:
            raise StorageError(f"The answer was not saved ({error.strerror}). Free some disk space.") from error
        self._remember(answer)
        return position if step.training else None

    def _remember(self, answer: Entry) -> None:
        key = answer["reader"].casefold()
        self._names[key] = answer["reader"]
        self._answered[key].add(_Step(answer["condition"], answer["training"], answer["trial"]))

    def _scale(self, reader: Reader) -> int:
        return max(1, round(self.study.design.shown_pixel_mm / reader.screen_pixel_mm))

    def _rng(self, reader: Reader, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.study.design.seed, len(keys), *keys, *map(ord, reader.name.casefold())])

    def _next_step(self, reader: Reader) -> _Step | None:
        answered = self._answered[reader.name.casefold()]
        return next((step for step in self._steps(reader) if step not in answered), None)

    def _steps(self, reader: Reader) -> Iterator[_Step]:
        """The tasks in the reader's own order; within each, training and then the test, with conditions mixed."""
        rng, tasks = self._rng(reader), self.study.tasks
        for task in rng.permutation(len(tasks)):
            for training in (True, False):
                block = [
                    (number, trial)
                    for number, condition in enumerate(self.study.conditions)
                    if condition.task == tasks[task]
                    for trial in range(len(condition.training if training else condition.trials))
                ]
                yield from (_Step(block[i][0], training, block[i][1]) for i in rng.permutation(len(block)))

    def _arrangement(self, reader: Reader, step: _Step) -> tuple[list[int], NDArray[np.int64], int]:
        """The region at each position, its flips (rows, columns), and the position of the present one."""
        condition = self.study.conditions[step.condition]
        regions = (condition.training if step.training else condition.trials)[step.trial]
        rng = self._rng(reader, step.condition, step.training, step.trial)
        shown = rng.permutation(regions).tolist()
        return shown, rng.integers(2, size=(len(shown), 2)), shown.index(regions[0])
