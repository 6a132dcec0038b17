"""Keeping tables from SpekPy and xraydb, which take seconds to import, in memory and in the user's cache folder."""

import functools
import hashlib
import uuid
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
from platformdirs import user_cache_path

from tomobench.core.arrays import Floats

_Lookup = TypeVar("_Lookup", bound=Callable[..., Floats])
_version = functools.cache(version)


def cached_from(library: str) -> Callable[[_Lookup], _Lookup]:
    """For a function of numbers, texts and tuples of them. Its results become read-only."""

    def decorate(lookup: _Lookup) -> _Lookup:
        @functools.lru_cache(maxsize=512)
        def cached(*arguments: object) -> Floats:
            key = repr((_version("tomobench"), _version(library), lookup.__name__, arguments))
            path = user_cache_path("tomobench") / library / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"
            try:
                table: Floats = np.load(path)
            except (OSError, ValueError, EOFError):
                table = lookup(*arguments)
                _store(table, path)
            table.flags.writeable = False
            return table

        return cast(_Lookup, cached)

    return decorate


def _store(table: Floats, path: Path) -> None:
    """All or nothing, since other processes may be reading. A cache that cannot be written only costs time."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial.npy")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.save(partial, table)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
