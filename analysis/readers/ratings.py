"""The ratings of a reader study, from a table with one row for each reading."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tomobench.core.arrays import Floats, Integers, Mask
from tomobench.core.errors import InputError
from tomobench.core.tables import TextTable, read_table

MAX_CELLS = 50_000_000
_ONLY_MODALITY = "all"


@dataclass(frozen=True)
class Ratings:
    modalities: Sequence[str]
    readers: Sequence[str]
    scores: Floats
    """`[modality, reader, case]`: higher means "present", and NaN means not read."""
    truth: Mask
    """Whether the signal is present in each case."""


def read_ratings(
    path: str | Path, *, columns: Mapping[str, str] | None = None, where: Mapping[str, str] | None = None
) -> Ratings:
    """Read the columns reader, case, truth, score and, if there are several modalities, modality.

    `columns` maps these names to the file's headings, and `where` keeps the rows with the given values.
    """
    table = read_table(
        Path(path), ["reader", "case", "truth", "score"], optional=["modality"], columns=columns, where=where
    )
    modality_texts = table.texts("modality") if "modality" in table else [_ONLY_MODALITY] * len(table)
    (modalities, modality), (readers, reader), (cases, case) = map(
        _numbered, (modality_texts, table.texts("reader"), table.texts("case"))
    )
    shape = len(modalities), len(readers), len(cases)
    if np.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{path} has {shape[0]} modalities, {shape[1]} readers and {shape[2]} cases, past the limit of "
            f"{MAX_CELLS:,} combinations. Check that the columns are the right ones."
        )
    cell = np.ravel_multi_index((modality, reader, case), shape)
    earlier = _first_rows(cell)
    for row in np.flatnonzero(earlier != np.arange(len(table)))[:1]:
        raise table.error(
            int(row),
            "case",
            f"was already rated by this reader in this modality, on line {table.lines[earlier[row]]}. Delete one, "
            "name the modality with --column modality=HEADING, or pick one study with --where HEADING=VALUE.",
        )
    scores, truth = np.full(shape, np.nan), np.zeros(len(cases), dtype=bool)
    scores.flat[cell] = table.numbers("score")
    truth[case] = _truth(table, _first_rows(case))
    return Ratings(modalities, readers, scores, truth)


def _numbered(texts: list[str]) -> tuple[list[str], Integers]:
    names = sorted(set(texts))
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers[text] for text in texts])


def _first_rows(keys: Integers) -> Integers:
    """For each row, the first row with the same key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _truth(table: TextTable, first_of_case: Integers) -> Mask:
    present = table.truths("truth")
    for other in np.flatnonzero(present != present[first_of_case])[:1]:
        raise table.error(
            int(other),
            "case",
            f"has another truth on line {table.lines[first_of_case[other]]}. Correct it; if they are different "
            "cases, give them different names.",
        )
    return present
