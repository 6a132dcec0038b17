"""Compiled kernels, all with the same options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Infinities and NaN keep their meaning; the rest of fast-math lets loops vectorise.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep the result on disk. Kernels release the GIL: see `threads.thread_map`."""
    # Not beside the package: pip would leave those files behind, and they would hide a later editable install.
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or str(user_cache_path("tomobench") / "kernels")
    try:
        return cast(_Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = chosen
