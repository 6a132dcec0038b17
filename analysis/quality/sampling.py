"""What the measurements of noise and of resolution share."""

from collections.abc import Callable

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.threads import core_count, thread_map


def checked_spacing(spacing_mm: float | None, name: str, option: str) -> float:
    if spacing_mm is None:
        raise InputError(f"{name} does not say how far apart its pixels are. Give {option}.")
    if not 1e-6 <= spacing_mm <= 1e3:
        raise InputError(f"{option} must be between 0.000001 and 1000 mm, not {spacing_mm}.")
    return spacing_mm


def mean_image(read: Callable[[int], Floats], count: int) -> Floats:
    """The mean of `read(0)` to `read(count - 1)`, with few of them in memory."""
    first, workers = read(0), core_count()

    def sum_of_differences(start: int) -> Floats:
        # Differences from one image are small, so single precision holds their sum.
        total = np.zeros_like(first)
        for index in range(start + 1, count, workers):
            total += read(index) - first
        return total

    return first + sum(thread_map(sum_of_differences, range(workers))) / np.float32(count)
