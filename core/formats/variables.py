"""Choosing among the named arrays of a container file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tomobench.core.errors import InputError
from tomobench.core.settings import choices_hint


def choose_variable(path: Path, shapes: Mapping[str, tuple[int, ...]], wanted: str | None) -> str:
    """`wanted`, or else the only array that could be images."""
    if wanted is not None:
        if wanted not in shapes:
            raise InputError(f"{path} has no array named {wanted}. {choices_hint(wanted, shapes)}")
        return wanted
    # Beside real images, a narrow array is a list of places or angles.
    candidates = (
        [name for name, shape in shapes.items() if sum(np.greater_equal(shape, side)) >= 2] for side in (5, 2)
    )
    images = next(filter(None, candidates), [])
    if not images:
        raise InputError(f"{path} holds no images. Save an array [(realization,) (view,) row, column] in it.")
    if len(images) > 1:
        listed = ", ".join(f"{name} {shapes[name]}" for name in images[:12])
        raise InputError(f"{path} holds several arrays: {listed}. Name one, as in {path}:{images[0]}")
    return images[0]
