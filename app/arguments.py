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
    if len(found) != example.count(",") + 1:
        raise InputError(f"{option} {text}: write it as in {option} {example}.")
    return found


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse to replace an input, a file among the inputs, or a session's own files."""
    from tomobench.core.session import is_session

    if is_session(out.parent) and out.suffix.lower() in (".h5", ".jsonl"):
        raise InputError(f"{out} would lie among a session's frames. Choose another folder.")
    if not out.exists():
        return
    target = out.resolve()
    for source in filter(None, inputs):
        file = Path(re.sub(r"(\.\w+):.+", r"\1", str(source))).resolve()  # without a variable's name
        among = file in target.parents and not is_session(file)
        if among or target.match(str(file)) or (file.exists() and target.samefile(file)):
            raise InputError(f"{out} is one of the inputs, and would be lost. Choose another name.")
