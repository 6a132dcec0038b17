"""Opening whatever a user calls IMAGES."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from tomobench.analysis.images import Images, ImageSource, images_from_array
from tomobench.core.errors import InputError
from tomobench.core.formats import RawLayout, read_stack
from tomobench.core.settings import choices_hint


def load_series(
    source: ImageSource,
    *,
    series: str | None = None,
    pitch_mm: float | None = None,
    raw: RawLayout | None = None,
    first_axis: Literal["realization", "view"] = "realization",
) -> dict[str, Images]:
    """Every series of a session by name (or only `series`), corrected; a file or an array is one series, as it is."""
    if pitch_mm is not None and not 0 < pitch_mm < np.inf:
        raise InputError(f"The pitch must be above 0 mm, not {pitch_mm}.")
    if isinstance(source, Images):
        found = {source.name: source}
    elif isinstance(source, str | Path):
        stack = read_stack(Path(source), raw=raw)
        images = images_from_array(stack.pixels, name=Path(source).name, first_axis=first_axis)
        found = {images.name: replace(images, pitch_mm=stack.pitch_mm, angles_deg=stack.angles_deg)}
    else:
        found = {"images": images_from_array(np.asarray(source), first_axis=first_axis)}
    if series is not None:
        if series not in found:
            raise InputError(f"There is no series {series}. {choices_hint(series, found)}")
        found = {series: found[series]}
    return {name: replace(images, pitch_mm=pitch_mm or images.pitch_mm) for name, images in found.items()}


def load_images(
    source: ImageSource,
    *,
    series: str | None = None,
    pitch_mm: float | None = None,
    raw: RawLayout | None = None,
    first_axis: Literal["realization", "view"] = "realization",
) -> Images:
    """As `load_series`, where exactly one series is needed."""
    found = load_series(source, series=series, pitch_mm=pitch_mm, raw=raw, first_axis=first_axis)
    if len(found) > 1:
        raise InputError(f"{source} has several series. Pick one with --series: {', '.join(found)}.")
    return next(iter(found.values()))
