"""A spreadsheet of angles and doses, matched to the frames that it describes."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.formats import Stack
from tomobench.core.tables import TextTable, read_table
from tomobench.core.units import UGY_PER_MR

_FILE_HEADINGS = ("file", "file_name", "image")
_DOSE_WORDS = ("air_kerma", "kerma", "dose", "exposure")
_FACTORS = {
    "angle_deg": {"angle_deg": 1.0, "angle_degrees": 1.0, "angle_rad": 180 / math.pi, "angle": 1.0},
    "air_kerma_ugy": {
        f"{word}_{unit}": factor
        for unit, factor in {"ugy": 1.0, "mgy": 1000.0, "mr": UGY_PER_MR}.items()
        for word in _DOSE_WORDS
    },
    "kv": {"kv": 1.0, "kvp": 1.0},
    "requested_mas": {"mas": 1.0},
}
"""For each field of a frame's record, the headings that can give it, with their factors."""
_NO_UNIT = _DOSE_WORDS[:3]


@dataclass(frozen=True)
class Sheet:
    table: TextTable
    headings: dict[str, str]
    """The one chosen for each field, and for `file`."""

    def values(self, rows: Integers, *, only: str | None = None) -> dict[str, Floats]:
        """The fields of these rows, in our units."""
        table, found = self.table.subset(rows.tolist()), {}
        for field, heading in self.headings.items():
            if field in _FACTORS and only in (None, field):
                found[field] = table.numbers(heading) * _FACTORS[field][heading]
                if field != "angle_deg" and found[field].min() <= 0:
                    raise table.error(int(found[field].argmin()), heading, "must be above 0. Correct it.")
                if heading == "angle" and 0 < np.ptp(found[field]) < 2.1 * math.pi:
                    raise InputError(
                        f"{table.path}: the angles could be in degrees or in radians. Say which, with "
                        "--column angle_deg=angle or --column angle_rad=angle."
                    )
        return found

    def rows_of(self, stack: Stack) -> Integers:
        """The row that names each frame's file, or -1. A file of several frames has a row for each, in order."""
        listed = defaultdict(list)
        for row, text in enumerate(self.table.texts(self.headings["file"])):
            listed[text.casefold().replace("\\", "/").removeprefix("./")].append(row)
        frames_each = len(stack.frames) // len(stack.files)
        rows = np.full((len(stack.files), frames_each), -1)
        taken: dict[int, Path] = {}
        for number, path in enumerate(stack.files):
            names = [f"{path.parent.name}/{path.name}", path.name, path.stem, path.absolute().as_posix()]
            found = next((listed[name] for name in map(str.casefold, names) if name in listed), None)
            if found is None:
                continue
            if len(found) != frames_each or taken.setdefault(found[0], path) != path:
                problem = f"must name one file, with a row for each of its {frames_each} frames, as in {names[0]}."
                raise self.table.error(found[-1], self.headings["file"], problem)
            rows[number] = found
        return rows.ravel()


def read_sheet(path: Path, columns: Mapping[str, str], where: Mapping[str, str]) -> Sheet:
    choices = {"file": _FILE_HEADINGS, **_FACTORS}
    names = [*(heading for headings in choices.values() for heading in headings), *_NO_UNIT]
    table = read_table(path, [], optional=names, columns=columns, where=where)
    chosen = {}
    for field, headings in choices.items():
        if present := [heading for heading in headings if heading in columns] or [h for h in headings if h in table]:
            chosen[field] = present[0]
    for field in ("kv", "requested_mas"):  # a template's column that nobody filled in
        if field in chosen and not any(table.cells[chosen[field]]):
            del chosen[field]
    for word in _NO_UNIT:
        if word in table and "air_kerma_ugy" not in chosen:
            raise InputError(
                f"{path}: the column {word} has no unit. Say which it is, with --column dose_ugy={word}, "
                f"dose_mgy={word} or dose_mr={word}."
            )
    if not {"angle_deg", "air_kerma_ugy"} & set(chosen):
        raise InputError(
            f"{path} has no column of angles or doses. Head them angle_deg and dose_ugy, or say which they are, "
            "as in --column angle_deg=HEADING."
        )
    return Sheet(table, chosen)
