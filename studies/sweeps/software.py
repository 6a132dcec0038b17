"""Naming the software that a score depends on."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tomobench import analysis, core, simulators

_DISTRIBUTIONS = ("tomobench", "numpy", "scipy", "numba", "spekpy", "xraydb")


@cache
def software() -> str:
    """The versions, and a digest of our source, which in a working copy changes while its version does not."""
    digest = hashlib.sha256()
    for folder in (*(Path(package.__path__[0]) for package in (core, analysis, simulators)), Path(__file__).parent):
        for path in sorted(folder.rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return ", ".join([*(f"{name} {version(name)}" for name in _DISTRIBUTIONS), f"source {digest.hexdigest()[:12]}"])
