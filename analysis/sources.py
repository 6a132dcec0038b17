"""Opening whatever a user calls IMAGES."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from tomobench.analysis.correction import Correction, Frame
from tomobench.analysis.images import Images, ImageSource, checked_finite, images_from_array
from tomobench.analysis.sessions import session_images
from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats import LazyPixels, RawLayout, Stack, read_stack
from tomobench.core.geometry import PITCH_RANGE_MM, Geometry
from tomobench.core.session import Session, is_session, open_session
from tomobench.core.settings import choices_hint, validated

_SAME_ANGLE_DEG = 0.05


def load_series(
    source: ImageSource,
    *,
    series: str | None = None,
    pitch_mm: float | None = None,
    raw: RawLayout | None = None,
    first_axis: Literal["realization", "view"] = "realization",
) -> dict[str, Images]:
    """Every series of a session by name (or only `series`), corrected; a file or an array is one series, as it is."""
    if pitch_mm is not None and not PITCH_RANGE_MM[0] <= pitch_mm <= PITCH_RANGE_MM[1]:
        raise InputError("The pitch must be from {:f} to {} mm, not {}.".format(*PITCH_RANGE_MM, pitch_mm))
    if isinstance(source, Images):
        found = {source.name: source}
    elif isinstance(source, Session):
        found = session_images(source)
    elif isinstance(source, str | Path) and is_session(source):
        found = session_images(open_session(source))
    elif isinstance(source, str | Path) and (own := _series_in(Path(source))):
        found = own
    elif isinstance(source, str | Path):
        name = Path(source).absolute().name
        found = {name: _file_images(read_stack(Path(source), raw=raw), name, first_axis)}
    elif isinstance(source, Sequence) and all(isinstance(file, str | Path) for file in source):
        found = {"images": _file_images(read_stack(list(map(Path, source)), raw=raw), "images", first_axis)}
    else:
        found = {"images": images_from_array(_as_array(source), first_axis=first_axis)}
    if series is not None:
        if series not in found:
            raise InputError(f"There is no series {series}. {choices_hint(series, found)}")
        found = {series: found[series]}
    return {name: _with_pitch(images, pitch_mm) if pitch_mm else images for name, images in found.items()}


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
        raise InputError(f"The session has several series. Pick one with --series: {', '.join(found)}.")
    return next(iter(found.values()))


def _series_in(path: Path) -> dict[str, Images]:
    """One file of a session, read with its doses and checksums, which plain NXtomo would pass over."""
    if path.suffix != ".h5" or not is_session(path.parent):
        return {}
    return {name: one for name, one in session_images(open_session(path.parent)).items() if name == path.stem}


def _as_array(source: object) -> Pixels:
    try:
        return np.asarray(source)
    except ValueError:
        raise InputError("The images differ in shape. Crop them to one size.") from None


def _with_pitch(images: Images, pitch_mm: float) -> Images:
    geometry = images.geometry and images.geometry.model_copy(update={"pitch_mm": pitch_mm})
    return replace(images, pitch_mm=pitch_mm, geometry=geometry)


def _file_images(stack: Stack, name: str, first_axis: Literal["realization", "view"]) -> Images:
    angles_deg = stack.angles_deg
    if angles_deg is not None and np.ptp(angles_deg) > _SAME_ANGLE_DEG:
        first_axis = "view"
    images = images_from_array(stack.pixels, name=name, first_axis=first_axis)
    geometry = None
    if stack.pitch_mm and stack.sad_mm and stack.sdd_mm and stack.sdd_mm >= stack.sad_mm:
        geometry = validated(Geometry, {key: getattr(stack, key) for key in ("sad_mm", "sdd_mm", "pitch_mm")}, name)
    angles_deg = None if angles_deg is None else angles_deg[: images.shape[1]]
    described = replace(images, pitch_mm=stack.pitch_mm, angles_deg=angles_deg, geometry=geometry, kv=stack.kv)
    if stack.darks is None and stack.flats is None:
        return described
    # An NXtomo file that comes with darks or flats holds counts.
    correction = Correction(_frames(stack.darks, f"{name}, darks"), _frames(stack.flats, f"{name}, flats"))
    return replace(
        described, from_counts=True, read=lambda *index: correction.line_integrals(Frame(images.read(*index)))
    )


def _frames(stack: Pixels | LazyPixels | None, name: str) -> Iterator[Frame]:
    if stack is not None:
        yield from (Frame(checked_finite(np.asarray(stack[index]), name, index, 0)) for index in range(stack.shape[0]))
