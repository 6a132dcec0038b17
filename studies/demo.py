"""A short Park study on the simulated bench."""

from itertools import count
from pathlib import Path

from tomobench.core.progress import Progress, silent
from tomobench.core.session import Session
from tomobench.studies.running import run

_SHORTER = {"stirs": 10, "uniform_repeats": 10, "darks": 20, "flats": 20}


def acquire_demo(out: str | Path, *, seed: int = 0, progress: Progress = silent) -> Session:
    """Acquire into a new session under `out`. Sessions of earlier demos there are kept."""
    names = (f"session-{number}" if number > 1 else "session" for number in count(1))
    folder = next(Path(out) / name for name in names if not (Path(out) / name).exists())
    return run("park2010-modality", "sim-park2010", folder, seed=seed, overrides=_SHORTER, progress=progress)
