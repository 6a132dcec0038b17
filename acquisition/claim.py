"""Keeping two runs on one computer from sharing hardware."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tomobench.acquisition.bench import Bench
from tomobench.core.errors import RunError
from tomobench.core.system import try_lock

_PLACES = ("address", "lines", "library", "prefix", "folder", "file")


@contextmanager
def claimed(bench: Bench) -> Iterator[None]:
    """Hold each device by where it is found, so that two bench files for the same hardware also exclude each other."""
    places = {
        str(value).casefold()
        for device in bench.devices.values()
        for key, value in device
        if key in _PLACES and value is not None and bench.simulation is None
    }
    with ExitStack() as stack:
        for place in sorted(places):
            path = Path(tempfile.gettempdir()) / f"tomobench-{hashlib.sha256(place.encode()).hexdigest()[:16]}.lock"
            # Reading is enough to lock, so it does not matter which user made the file.
            if not try_lock(stack.enter_context(path.open("rb" if path.exists() else "ab"))):
                raise RunError(f"Another tomobench process is using {place}. Wait for it to end, or stop it first.")
        yield
