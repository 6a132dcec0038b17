"""Describing and verifying a session."""

from pathlib import Path
from typing import Any

import numpy as np

from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.session.reader import Series, Session, open_session
from tomobench.core.session.records import FrameKind, FrameState
from tomobench.core.threads import thread_map


def session_info(source: Session | str | Path) -> dict[str, Any]:
    """What `tomobench info --json` prints."""
    session = source if isinstance(source, Session) else open_session(source)
    header, states = session.header, session.rows["state"]
    starts, contacts, precise = map(session.events, ("started", "connected", "precise"))
    latest = next((one for one in reversed(session.journal) if one["event"] in ("started", "stopped")), {})
    return {
        "path": str(session.folder),
        "title": header.title,
        "complete": session.complete,
        "stopped_because": latest.get("reason"),
        "stopped_early_because": precise[-1]["reason"] if precise else None,
        "simulated": header.simulated,
        "created": header.created,
        "format_version": header.format_version,
        "seed": header.seed,
        "frame_shape": header.frame_shape,
        "devices": contacts[-1]["devices"] if contacts else {},
        "declared": header.declared,
        "resumes": max(len(starts) - 1, 0),
        "exposures": len(session.events("exposing")),
        "total_air_kerma_ugy": sum(spent_kerma_ugy(session)),
        "rejected_frames": int(np.count_nonzero(states == FrameState.REJECTED)),
        "set_aside_frames": int(np.count_nonzero(states == FrameState.SET_ASIDE)),
        "series": {name: _series_info(series) for name, series in session.series.items()},
    }


def spent_kerma_ugy(session: Session) -> list[float]:
    """The entrance kerma of every exposure, stored or lost: as measured, or else as expected when it was fired."""
    spent = []
    for entry in session.journal:
        if entry["event"] == "exposing":
            spent.append(entry["expected_ugy"])
        elif entry["event"] == "exposed" and spent and entry["air_kerma_ugy"] is not None:
            spent[-1] = entry["air_kerma_ugy"]
    return spent


def verify_session(folder: str | Path, *, progress: Progress = silent) -> dict[str, Any]:
    """Read every stored frame against its checksum. Returns `session_info`, with `verified_frames` and `damaged`."""
    session = open_session(folder)
    hosts = [series for series in session.series.values() if series.layout.host is None]
    stored = [(series, int(slot)) for series in hosts for slot in np.flatnonzero(series.rows["state"])]
    damaged = []
    for done, problem in enumerate(thread_map(_checksum_problem, stored), start=1):
        progress("Verifying", done, len(stored))
        damaged += [problem] if problem else []
    return {**session_info(session), "verified_frames": len(stored) - len(damaged), "damaged": damaged}


def _checksum_problem(place: tuple[Series, int]) -> str | None:
    series, slot = place
    try:
        series.read(slot)
    except InputError as error:
        return str(error)
    return None


def _series_info(series: Series) -> dict[str, Any]:
    return {
        "frames": len(series.slots(FrameKind.PROJECTION)),
        "realizations": len(series.projections),
        "planned_realizations": series.layout.realizations,
        "views": len(series.layout.angles_deg),
        "darks": len(series.slots(FrameKind.DARK)),
        "flats": len(series.slots(FrameKind.FLAT)),
        "phantom": series.layout.phantom,
        "kv": series.layout.kv,
        "requested_air_kerma_per_realization_ugy": series.layout.air_kerma_ugy,
        "air_kerma_per_realization_ugy": series.air_kerma_per_realization_ugy,
    }
