"""Checks on options that several commands take."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tomobench.core.errors import InputError


def numbers(option: str, text: str | None, example: str, kind: Callable[[str], float] = float) -> Any:
    """A tuple of as many numbers as `example` has, or None for an option that was not given."""
    if text is None:
        return None
    try:
        found = tuple(kind(part) for part in re.split("[,x]", text))
    except ValueError:
        found = ()
    if len(found) != example.count(",") + 1 or not all(abs(number) < 1e9 for number in found):
        raise InputError(f"{option} {text}: write it as in {option} {example}.")
    return found


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse to replace an input, a file among the inputs, or a session's own files."""
    from tomobench.core.session import is_session

    target = out.resolve()
    if is_session(target.parent) and target.suffix.lower() in (".h5", ".jsonl"):
        raise InputError(f"{out} would lie among a session's frames. Choose another folder.")
    if not out.exists():
        return
    for source in filter(None, inputs):
        file = Path(re.sub(r"(\.\w+):.+", r"\1", str(source))).resolve()  # without a variable's name
        among = file in target.parents and not is_session(file)
        if among or target.match(str(file)) or (file.exists() and target.samefile(file)):
            raise InputError(f"{out} is one of the inputs, and would be lost. Choose another name.")
    if _holds_frames(out):
        raise InputError(f"{out} holds a detector's frames, which are never overwritten. Choose another name.")


def check_curve_output(out: Path) -> None:
    """A curve replaces only an earlier curve, never someone's own spreadsheet."""
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as file:
            if b"frequency_per_mm" not in file.read(32):
                raise InputError(f"{out} exists, and is not an earlier curve. Give --csv a new name.")


def _holds_frames(path: Path) -> bool:
    """Whatever we write outside a session is floating-point."""
    from tomobench.core.formats import read_stack

    try:
        stack = read_stack(path) if path.is_file() else None
    except InputError:
        return False
    return stack is not None and (stack.pixels.dtype.kind != "f" or stack.angles_deg is not None)
