"""What earlier legs of a run have done, read from its session."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tomobench.acquisition.inspection import fingerprint, thumbnail
from tomobench.acquisition.planning import Plan
from tomobench.core.session import FrameState, Session
from tomobench.core.session.summary import spent_kerma_ugy
from tomobench.protocols.steps import Expose, Stir

_COLD_AFTER_S = 1800.0


@dataclass(frozen=True)
class History:
    """Plain values only, so that it is recorded and a replay resumes from the same place."""

    next_step: int
    """The first step after the last frame that counts."""
    set_aside: tuple[int, ...]
    """The steps whose frames belong to a realization that must be taken again."""
    readings: tuple[tuple[int, float, float, float, float], ...]
    """Step, kV, mA, ms and kerma of the warm-up and calibration shots that still hold."""
    shots: tuple[tuple[float, float, float, float], ...]
    """Time, kV, mA and ms of every exposure, stored or lost."""
    spent_ugy: float
    frames: tuple[tuple[int, float, float], ...]
    """Step, mean counts and kerma of the good frames."""
    fingerprints: tuple[int, ...]
    last_stir: tuple[tuple[float, ...], ...] | None
    """A thumbnail of the last stir's first view."""
    window_s: float | None
    stirs_wanted: int | None
    """Set once a precision was reached."""
    snapshot: dict[str, Any] | None


def read_history(session: Session, plan: Plan, now_s: float) -> History:
    rows = session.rows
    good = np.flatnonzero(rows["state"] == FrameState.GOOD)
    last_step = int(rows["step"][good].max(initial=-1))
    snapshot = next((one["snapshot"] for one in reversed(session.events("world")) if one["step"] == last_step), None)
    next_step = last_step + 1 if snapshot else _start_of_partial_realization(plan, last_step)
    kept = good[rows["step"][good] < next_step]
    shots = tuple((one["time_s"], *one["technique"]) for one in session.events("exposing"))
    windows, precise = session.events("window"), session.events("precise")
    return History(
        next_step=next_step,
        set_aside=tuple(step for step in rows["step"][good].tolist() if step >= next_step),
        readings=_readings(session, is_cold=bool(shots) and now_s - shots[-1][0] > _COLD_AFTER_S),
        shots=shots,
        spent_ugy=sum(spent_kerma_ugy(session)),
        frames=tuple(rows[["step", "mean_counts", "air_kerma_ugy"]][kept].tolist()),
        fingerprints=tuple(fingerprint(series.read(slot)) for series, slot in session.frames[-1:] if not snapshot),
        last_stir=_last_stir(session, plan, kept.tolist()),
        window_s=windows[-1]["seconds"] if windows else None,
        stirs_wanted=precise[-1]["stirs"] if precise else None,
        snapshot=snapshot,
    )


def _start_of_partial_realization(plan: Plan, last_step: int) -> int:
    """Nobody can know that the spheres stayed put meanwhile, so a stir with views missing starts again."""
    stir = plan.steps[last_step].stir if last_step >= 0 else None
    mine = [(index, step) for index, step in enumerate(plan.steps) if stir is not None and step.stir == stir]
    if any(isinstance(step, Expose) and index > last_step for index, step in mine):
        return min(last_step + 1, next(index for index, step in mine if isinstance(step, Stir)))
    return last_step + 1


def _readings(session: Session, *, is_cold: bool) -> tuple[tuple[int, float, float, float, float], ...]:
    """A tube that has gone cold is warmed again, and one whose output drifted is calibrated again."""
    readings = {}
    for entry in session.journal:
        if entry["event"] == "reading" and not (is_cold and entry["purpose"] == "warm-up"):
            readings[entry["step"]] = entry
        elif entry["event"] == "calibration lost":
            readings = {step: one for step, one in readings.items() if one["purpose"] == "warm-up"}
    return tuple((step, *one["technique"], one["air_kerma_ugy"]) for step, one in readings.items())


def _last_stir(session: Session, plan: Plan, kept: list[int]) -> tuple[tuple[float, ...], ...] | None:
    first_views: dict[int, int] = {}
    for frame in kept:
        step = plan.steps[session.rows["step"][frame]]
        if isinstance(step, Expose) and step.stir is not None:
            first_views.setdefault(step.stir, frame)
    if not first_views:
        return None
    series, slot = session.frames[first_views[max(first_views)]]
    return tuple(map(tuple, thumbnail(series.read(slot), plan.bench.panel.frame_pitch_mm).tolist()))
