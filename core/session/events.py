"""The fields of the journal's entries, checked in one place so that their readers can rely on them."""

from pathlib import Path
from typing import Any, NoReturn

from tomobench.core.session.journal import Entry, damaged_line

_NUMBER = (int, float)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("at", "time_s", "planned_s", "seconds", "expected_ugy", "heat_j"), _NUMBER),
    **dict.fromkeys(("event", "reason", "purpose"), (str,)),
    **dict.fromkeys(("header", "bench", "devices", "snapshot"), (dict,)),
    **dict.fromkeys(("step", "stirs"), (int,)),
    "air_kerma_ugy": (*_NUMBER, type(None)),
    **dict.fromkeys(("technique", "scene", "ghosts"), (list,)),
}


class _Entry(dict[str, Any]):
    """A lost field stops only the command that needs it, so the frames stay within reach."""

    place: tuple[Path, int]

    def __missing__(self, key: str) -> NoReturn:
        raise damaged_line(*self.place)


def checked_entry(folder: Path, line: int, entry: Entry) -> Entry:
    if any(name in _TYPES and type(value) not in _TYPES[name] for name, value in entry.items()):
        raise damaged_line(folder, line)
    if "technique" in entry and [type(value) in _NUMBER for value in entry["technique"]] != [True] * 3:
        raise damaged_line(folder, line)
    if not abs(entry.get("time_s", 0)) < 1e12:
        raise damaged_line(folder, line)
    checked = _Entry(entry)
    checked.place = folder, line
    if "snapshot" in entry:
        checked["snapshot"] = checked_entry(folder, line, entry["snapshot"])
    return checked
