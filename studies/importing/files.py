"""Gathering the projections, darks and flats of an import."""

import re
from pathlib import Path

from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats import LazyPixels, RawLayout, Stack, read_stack, sorted_by_kind


def gather_stacks(
    files: list[Path], darks: list[Path], flats: list[Path], raw: RawLayout | None, *, no_darks: bool
) -> tuple[Stack, list[Stack], list[Stack]]:
    """The projections, the darks and the flats."""
    kinds = sorted_by_kind(files)
    if files and not kinds["projections"]:
        raise InputError(
            f"{files[0]} has darks and flats, but no other images. Name each kind by a pattern in quotes, as in "
            '"scan/p*.tif" --darks "scan/dark*.tif" --flats "scan/flat*.tif". For an NPS, flats can be both.'
        )
    stack = read_stack(kinds["projections"], raw=raw)

    def calibration(given: list[Path], found: list[Path], own: Pixels | LazyPixels | None) -> list[Stack]:
        # A shell turns `--darks dark*.tif` into one dark for the option, and the rest among the files.
        paths = dict.fromkeys([*given, *found] if len(files) > 1 else given or found)
        stacks = [read_stack(path, raw=raw) for path in paths]
        _check_apart(stack, [one for path, one in zip(paths, stacks, strict=True) if path in given])
        return stacks or ([] if own is None else [Stack(own, files=stack.files)])

    dark_stacks = calibration(darks, kinds["darks"], stack.darks)
    flat_stacks = calibration(flats, kinds["flats"], stack.flats)
    if dark_stacks and not flat_stacks:
        raise InputError("There are darks but no flats, so counts cannot become line integrals. Add --flats.")
    for other in (*dark_stacks, *flat_stacks):
        if other.frames.image_shape != stack.frames.image_shape:
            raise InputError(
                f"{other.files[0]} has frames of {other.frames.image_shape}, and the projections have "
                f"{stack.frames.image_shape}. Give darks and flats with the same crop and binning."
            )
    if flat_stacks and not dark_stacks and not no_darks:
        raise InputError(
            "There are flats but no darks, and a panel's offset would bias every line integral. Add --darks; or, if "
            "the frames have no offset left in them, --no-darks."
        )
    if dark_stacks and no_darks:
        raise InputError(f"{dark_stacks[0].files[0]} holds darks. Leave out either it or --no-darks.")
    if dark_stacks and flat_stacks[0].frames[0].mean() <= dark_stacks[0].frames[0].mean():
        raise InputError(
            f"The flat {flat_stacks[0].files[0]} is no brighter than the dark {dark_stacks[0].files[0]}. "
            "Are the two swapped, or the values inverted?"
        )
    return stack, dark_stacks, flat_stacks


def _check_apart(projections: Stack, others: list[Stack]) -> None:
    """Darks or flats whose names do not say so must not pass as projections."""

    def family(file: Path) -> Path:
        return file.parent / re.sub(r"\d+", "#", file.name)

    if {file for other in others for file in other.files} == set(projections.files):
        return  # floods that serve as their own flats
    families, own = {family(file): file for file in projections.files}, set(projections.files)
    for file in (file for other in others for file in other.files):
        if (len(own) > 1 and file in own) or (len(families) > 1 and family(file) in families):
            raise InputError(
                f"{file if file in own else families[family(file)]} is among the projections, but seems to be a dark "
                'or a flat. Name each kind by a pattern in quotes, as in "scan/p*.tif" --flats "scan/open*.tif".'
            )
