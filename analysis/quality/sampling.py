"""What the measurements of noise and of resolution share."""

from collections.abc import Callable

import numpy as np

from tomobench.analysis.images import Images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.threads import core_count, thread_map


def checked_pitch(images: Images) -> float:
    if images.pitch_mm is None:
        raise InputError(f"{images.name} does not say how far apart its pixels are. Give --pitch-mm.")
    if not 1e-6 <= images.pitch_mm <= 1e3:
        raise InputError(f"The pitch must be between 0.000001 and 1000 mm, not {images.pitch_mm}.")
    return images.pitch_mm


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
