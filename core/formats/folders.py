"""Many files as one stack."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tomobench.core.arrays import Floats, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.stack import LazyPixels, Stack, lazy

_KINDS = {"darks": re.compile("dark|(?<![a-z])(offset|ofst)"), "flats": re.compile("flat|flood|(?<![a-z])gain")}


def kind_by_name(path: Path) -> str:
    """`darks`, `flats` or `projections`, as far as a file's or folder's name tells."""
    return next((kind for kind, words in _KINDS.items() if words.search(path.name.lower())), "projections")


def stack_files(source: Path, paths: Sequence[Path], read: Callable[[Path], Stack]) -> Stack:
    """The stacks that `read` finds at `paths`, along a new first axis. No file stays open."""
    _refuse_mixed_kinds(source, paths)
    parts, offsets = {}, {}
    for path in paths:
        stack = read(path)
        parts[path] = _without_pixels(path, stack)
        if isinstance(stack.pixels, np.memmap) and stack.pixels.ndim == 2 and stack.pixels.flags.c_contiguous:
            offsets[path] = stack.pixels.offset  # saves parsing the file again
    paths = _in_declared_order(parts)
    first = parts[paths[0]]
    for path in paths:
        _check_alike(path, parts[path], paths[0], first)
    images_each = math.prod(first.pixels.shape[:-2])

    @lru_cache(maxsize=4)
    def frames_at(index: int) -> LazyPixels:
        return read(paths[index]).frames

    def read_image(number: int) -> Pixels:
        index, frame = divmod(number, images_each)
        if paths[index] not in offsets:
            return np.asarray(frames_at(index)[frame])
        part, shape, start = parts[paths[index]], first.pixels.shape, offsets[paths[index]]
        return np.fromfile(part.files[0], part.pixels.dtype, math.prod(shape), offset=start).reshape(shape)

    dtype = np.result_type(*{part.pixels.dtype for part in parts.values()})
    return Stack(
        lazy((len(paths), *first.pixels.shape), dtype, read_image, source),
        angles_deg=_joined_angles([parts[path] for path in paths]),
        files=tuple(file for path in paths for file in parts[path].files),
        **{fact: _shared(fact, parts) for fact in ("pitch_mm", "sad_mm", "sdd_mm", "kv")},
    )


def _refuse_mixed_kinds(source: Path, paths: Sequence[Path]) -> None:
    examples = {kind_by_name(path): path for path in paths}
    if len(examples) > 1:
        names = " and ".join(path.name for path in examples.values())
        raise InputError(
            f"{source} seems to mix projections, darks and flats ({names}). To correct the projections, make a session "
            'with tomobench import. To use one kind as it is, give a pattern such as "scan/proj_*.tif".'
        )


def _without_pixels(path: Path, stack: Stack) -> Stack:
    if stack.darks is not None or stack.flats is not None:
        raise InputError(f"{path} has its own darks or flats, so it cannot join other files. Give it by itself.")
    return replace(stack, pixels=np.broadcast_to(np.zeros((), stack.pixels.dtype), stack.pixels.shape))


def _in_declared_order(parts: dict[Path, Stack]) -> list[Path]:
    """DICOM files are often named at random, but number themselves within their series."""
    numbered = {part.position: path for path, part in parts.items() if part.position}
    if len(numbered) == len(parts) and len({series for series, _ in numbered}) == 1:
        return [numbered[position] for position in sorted(numbered)]
    return list(parts)


def _check_alike(path: Path, part: Stack, first_path: Path, first: Stack) -> None:
    one, other = part.pixels, first.pixels
    # A DICOM series may rescale only some of its files, which makes those float.
    if one.shape != other.shape or (one.dtype.name != other.dtype.name and part.position is None):
        raise InputError(
            f"{path} holds {one.dtype} {one.shape}, but {first_path.name} holds {other.dtype} {other.shape}. "
            "Move the odd one out of the folder."
        )
    if part.pitch_mm and first.pitch_mm and not math.isclose(part.pitch_mm, first.pitch_mm, rel_tol=1e-4):
        raise InputError(
            f"{path} has a pitch of {part.pitch_mm:g} mm, but {first_path.name} has {first.pitch_mm:g} mm. "
            "Move the odd one out of the folder."
        )


def _shared(fact: str, parts: dict[Path, Stack]) -> Any:
    values = [getattr(part, fact) for part in parts.values()]
    return values[0] if None not in values and np.allclose(values, values[0], rtol=1e-4) else None


def _joined_angles(parts: list[Stack]) -> Floats | None:
    angles = [part.angles_deg for part in parts if part.angles_deg is not None]
    if len(angles) < len(parts):
        return None
    if parts[0].pixels.ndim == 2:
        return np.concatenate(angles)
    return angles[0] if np.allclose(angles, angles[0], atol=0.05) else None
