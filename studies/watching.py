"""Looking at a session while it is written. Nothing here writes, locks, or keeps a file open between looks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Generic, TypeVar

import numpy as np

from tomobench.analysis.correction import Correction
from tomobench.analysis.hotelling import hotelling_observer
from tomobench.analysis.sessions import series_correction, session_images, stored_frame
from tomobench.core.arrays import Floats, Integers, Pixels
from tomobench.core.errors import InputError
from tomobench.core.session import FrameKind, Series, Session, open_session, session_info

_Result = TypeVar("_Result")

_CPU_SHARE = 0.02
_CPU_SAVED_S = 1.0  # the most that resting can save up, which pays for one-off costs such as a correction
_QUIET_S = 120.0
_FAULTS_SHOWN = 20
_PICTURE_SIDE = 768
_FEWEST_STIRS = 3
_STIRS_GROWTH = 1.4


@dataclass(frozen=True)
class Picture:
    serial: int
    caption: str
    pixels: Floats
    """Averaged in blocks, if the frame is larger than a screen needs."""


class _Paced(Generic[_Result]):
    """Gives the last result again until the work has rested in proportion to its cost, however many viewers ask."""

    def __init__(self, work: Callable[[], _Result], may_hurry: Callable[[], bool]) -> None:
        self._work, self._may_hurry, self._lock, self._rested_s = work, may_hurry, Lock(), -math.inf

    def __call__(self) -> _Result:
        with self._lock:
            if time.monotonic() >= self._rested_s or self._may_hurry():
                start_s = time.process_time()
                self._result = self._work()
                rested_s = max(self._rested_s, time.monotonic() - _CPU_SAVED_S / _CPU_SHARE)
                self._rested_s = min(rested_s, time.monotonic()) + (time.process_time() - start_s) / _CPU_SHARE
            return self._result


class Watcher:
    """`status()`, `picture()` and `snr()` may be called from any thread. Each paces itself while a run is going."""

    def __init__(self, folder: str | Path) -> None:
        self._session = self._newest = open_session(folder)
        self._counts: dict[str, Any] = {}
        self._picture: Picture | None = None
        self._correction: tuple[tuple[str, int], Correction] | None = None
        self._estimates: dict[str, dict[int, dict[str, Any]]] = {}
        self._counted = _Paced(self._count, self._is_idle)
        self.picture = _Paced(self._latest_picture, self._is_idle)
        self.snr = _Paced(self._one_more_estimate, self._is_idle)

    def status(self) -> dict[str, Any]:
        """What the journal says is always fresh. Counting frames means opening every series, so that is paced."""
        self._newest = session = open_session(self._newest.folder, earlier=self._newest)
        state, heats = _state(session), session.events("exposed")
        starts, faults = session.events("started"), session.events("fault")
        limits = (starts[-1]["bench"] if starts else {}).get("limits", {})
        return {
            **self._counted(),
            "state": state,
            "last_entry_s": time.time() - session.journal[-1]["at"],
            "left_s": _left_s(session) if state == "running" else None,
            "heat_j": heats[-1]["heat_j"] if heats else None,
            "max_heat_j": limits.get("max_heat_j"),
            "fault_count": len(faults),
            "faults": [{"at": fault["at"], "reason": fault["reason"]} for fault in faults[-_FAULTS_SHOWN:]],
        }

    def _is_idle(self) -> bool:
        return _state(self._newest) != "running"

    def _count(self) -> dict[str, Any]:
        if not self._counts.get("complete"):
            self._session = session = self._newest
            self._counts = session_info(session) | {"share_done": 1.0 if session.complete else _share_done(session)}
        return self._counts

    def _latest_picture(self) -> Picture | None:
        good = (
            (int(series.rows["serial"][slot]), series, int(slot))
            for series in self._session.series.values()
            for slot in _slots_worth_showing(series)[-1:]
        )
        latest = max(good, key=lambda one: one[0], default=None)
        if latest and (self._picture is None or self._picture.serial != latest[0]):
            serial, series, slot = latest
            caption, pixels = self._corrected(series, slot)
            self._picture = Picture(serial, f"{series.layout.name}: {caption}", _shrunk(pixels))
        return self._picture

    def _corrected(self, series: Series, slot: int) -> tuple[str, Pixels]:
        row, frame = series.rows[slot], stored_frame(series, slot)
        if row["kind"] != FrameKind.PROJECTION:
            return f"{FrameKind(row['kind']).name.lower()}, in counts", frame.counts
        place = f"realization {row['realization'] + 1}, view {row['view'] + 1} at {row['angle_deg']:.1f} degrees"
        flats = len(series.slots(FrameKind.FLAT))
        if not flats:
            return f"{place}, as stored", frame.counts
        if self._correction is None or self._correction[0] != (series.layout.name, flats):
            self._correction = (series.layout.name, flats), series_correction(self._session, series)
        return f"{place}, line integrals", self._correction[1].line_integrals(frame)

    def _one_more_estimate(self) -> dict[str, Any]:
        """Each series' newest estimate first; then some earlier ones, to show how the interval narrowed."""
        session = self._session
        wanted = [
            (rank, len(self._estimates.get(name, ())), name, stirs)
            for name, series in session.series.items()
            for rank, stirs in enumerate(_stirs_to_show(len(series.projections)))
            if stirs not in self._estimates.get(name, ())
        ]
        if wanted:
            *_, name, stirs = min(wanted)
            self._estimates.setdefault(name, {})[stirs] = _estimate(session, name, stirs)
        series = {name: [found[stirs] for stirs in sorted(found)] for name, found in self._estimates.items()}
        return {"series": series, "pending": len(wanted) > 1}


def _state(session: Session) -> str:
    """Only the writer's lock could tell a dead run from a slow one, and to test a lock is to take it."""
    last = session.journal[-1]
    if session.complete:
        return "complete"
    if last["event"] == "stopped":
        return "stopped"
    return "running" if time.time() - last["at"] < _QUIET_S else "quiet"


def _share_done(session: Session) -> float:
    stored = sum(len(series.slots(FrameKind.PROJECTION)) for series in session.series.values())
    return stored / sum(layout.realizations * len(layout.angles_deg) for layout in session.header.series)


def _left_s(session: Session) -> float | None:
    """At the pace of the steps since the run last started; at first, as planned."""
    starts = session.events("started")
    if not starts:
        return None
    start, shots = starts[-1], session.events("exposing")
    steps_left = start["steps"] - (shots[-1]["step"] if shots else 0)
    recent = [shot for shot in shots if shot["at"] >= start["at"]]
    steps_timed = recent[-1]["step"] - recent[0]["step"] if recent else 0
    if steps_timed < 10:
        return float(start["planned_s"] * steps_left / start["steps"])
    return float((recent[-1]["at"] - recent[0]["at"]) * steps_left / steps_timed)


def _slots_worth_showing(series: Series) -> Integers:
    """Its projections, or before the first of them its darks and flats."""
    projections = series.slots(FrameKind.PROJECTION)
    return projections if projections.size else np.union1d(series.slots(FrameKind.DARK), series.slots(FrameKind.FLAT))


def _shrunk(pixels: Pixels) -> Floats:
    block = min(math.ceil(max(pixels.shape) / _PICTURE_SIDE), *pixels.shape)
    rows, columns = (side // block * block for side in pixels.shape)
    parts = (pixels[i:rows:block, j:columns:block] for i in range(block) for j in range(block))
    return np.asarray(sum(parts, start=np.zeros((rows // block, columns // block), np.float32)) / block**2, np.float32)


def _stirs_to_show(stirs: int) -> list[int]:
    ladder = [_FEWEST_STIRS]
    while ladder[-1] < stirs:
        ladder.append(math.ceil(ladder[-1] * _STIRS_GROWTH))
    return [stirs, *ladder[:-1]] if stirs >= _FEWEST_STIRS else []


def _estimate(session: Session, name: str, stirs: int) -> dict[str, Any]:
    try:
        found = hotelling_observer(session_images(session)[name].first(stirs))
    except InputError as refusal:
        return {"stirs": stirs, "refusal": str(refusal)}
    return {"stirs": stirs, "labels": found.labels, "snr": found.snr, "snr_ci": found.snr_ci}
