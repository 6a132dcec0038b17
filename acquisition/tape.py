"""The record of all that a run learned from outside: bytes, library calls, the clock and the operator.

A call's arguments are positional. Arguments and results are None, booleans, numbers, text, bytes, or tuples or
dictionaries of those. A result may also be a frame: only its place is noted, since the session holds the pixels. So
every frame that a port returns must reach the executor, as the last call of `Detector.end_frame`.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from tomobench.core import errors
from tomobench.core.arrays import Pixels
from tomobench.core.clock import Clock

_Result = TypeVar("_Result")


def traffic_path(session: Path, leg: int) -> Path:
    """The recording of the first run (leg 1) or of a resume."""
    return session / f"traffic-{leg}.jsonl"


class TapeEnded(BaseException):
    """The recorded process stopped here. Like a kill, no driver may catch it."""

    def __str__(self) -> str:
        return "The recorded run stopped here."


class TapeMismatch(BaseException):
    """A driver did not do what it did in the recording. No driver may catch this and carry on."""


class Tape:
    """Records nothing."""

    def call(self, channel: str, arguments: tuple[Any, ...], action: Callable[[], _Result]) -> _Result:
        return action()

    def flush(self) -> None:
        """Write out what was recorded. Called only with the beam off, since a disk can stall."""

    def cut(self) -> None:
        """Note that the run was interrupted here; what follows is only the way out."""


class Recorder(Tape):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: list[tuple[Any, ...]] = []

    def call(self, channel: str, arguments: tuple[Any, ...], action: Callable[[], _Result]) -> _Result:
        try:
            result = action()
        except errors.TomobenchError as error:
            self._pending.append((channel, arguments, None, type(error).__name__, str(error)))
            raise
        except BaseException:
            self.cut()
            raise
        self._pending.append((channel, arguments, _FRAME if isinstance(result, np.ndarray) else result))
        return result

    def flush(self) -> None:
        lines, self._pending = self._pending, []
        with self._path.open("a", encoding="ascii") as file:
            file.writelines(_ENCODER.encode(line) + "\n" for line in lines)

    def cut(self) -> None:
        self._pending.append((_CUT, (), None))


class Player(Tape):
    """Answers each call as it was answered then, provided that it is the same call."""

    def __init__(self, lines: Iterator[str], frames: Iterator[Pixels]) -> None:
        self._lines, self._frames = enumerate(lines, start=1), frames
        self._stop: BaseException | None = None

    def call(self, channel: str, arguments: tuple[Any, ...], action: Callable[[], _Result]) -> _Result:
        if self._stop is not None:
            raise self._stop
        try:
            return cast(_Result, self._answer(channel, arguments))
        except (TapeEnded, TapeMismatch) as stop:
            self._stop = stop
            raise

    def _answer(self, channel: str, arguments: tuple[Any, ...]) -> Any:
        number, line = next(self._lines, (0, ""))
        if not line.endswith("\n"):
            raise TapeEnded
        expected_channel, expected, result, *failure = _decoded(json.loads(line))
        if expected_channel == _CUT:
            raise TapeEnded
        actual = _decoded(json.loads(_ENCODER.encode(arguments)))
        if (channel, actual) != (expected_channel, expected):
            raise TapeMismatch(f"exchange {number}: expected {expected_channel}{expected}, got {channel}{actual}")
        if failure:
            raise getattr(errors, failure[0], errors.DeviceError)(failure[1])
        if result != _FRAME:
            return result
        frame = next(self._frames, None)
        if frame is None:
            raise TapeEnded
        return frame


class TapedClock:
    def __init__(self, clock: Clock, tape: Tape) -> None:
        self._clock, self._tape = clock, tape

    def now(self) -> float:
        return self._tape.call("clock", (), self._clock.now)

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)


_FRAME = {"frame": "next"}
_CUT = "cut"


def _encoded(value: Any) -> Any:
    return {"bytes": value.decode("latin-1")} if isinstance(value, bytes) else value.item()


_ENCODER = json.JSONEncoder(default=_encoded, separators=(",", ":"), check_circular=False)


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decoded, value))
    if isinstance(value, dict):
        is_bytes = value.keys() == {"bytes"}
        return value["bytes"].encode("latin-1") if is_bytes else {key: _decoded(item) for key, item in value.items()}
    return value
