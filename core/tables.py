"""Tables in text files, as spreadsheets really save them: the one reader, and the one writer."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tomobench.core.arrays import Floats, Mask
from tomobench.core.errors import InputError
from tomobench.core.settings import choices_hint

MAX_BYTES = 100_000_000
_MAX_TITLE_ROWS = 50
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_BROKEN_NUMBER = re.compile(r"[-+(\u2212\uff0d]?([.,]?\d|(nan|inf|n/?a)$|#)", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # not a spreadsheet's #DIV/0!
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PRESENT = ("1", "true", "yes", "present", "positive", "abnormal", "diseased")
_ABSENT = ("0", "false", "no", "absent", "negative", "normal", "healthy")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class TextTable:
    """The chosen rows of a file, by the names that the caller asked for."""

    path: Path
    lines: Sequence[int]
    """The line of the file on which each row ends, for messages."""
    cells: Mapping[str, Sequence[str]]
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def subset(self, rows: Sequence[int]) -> "TextTable":
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return TextTable(self.path, [self.lines[row] for row in rows], cells, self.separator)

    def error(self, row: int, column: str, problem: str) -> InputError:
        """The error for one cell; `problem` continues the sentence and gives the fix."""
        return InputError(f"{self.path}, line {self.lines[row]}: {column} {self.cells[column][row][:60]!r} {problem}")

    def texts(self, column: str) -> list[str]:
        """Labels, none empty. Letter case, spacing and a final full stop do not count; the commonest spelling wins."""
        cells = self._filled(column)
        labels = {text: _label(text).removesuffix(".") for text, _ in reversed(Counter(cells).most_common())}
        spellings = {label: text for text, label in labels.items()}
        return [spellings[labels[text]] for text in cells]

    def numbers(self, column: str) -> Floats:
        """Finite numbers, with a decimal point or a decimal comma."""
        cells = self._filled(column)
        values = {text: _number(text) for text in dict.fromkeys(cells)}
        for text, value in values.items():
            if not math.isfinite(value):
                problem = "is not a number. Write a plain number, with no unit or thousands separator."
                raise self.error(cells.index(text), column, problem)
        self._refuse_thousands_marks(column, list(values))
        return np.array([values[text] for text in cells])

    def truths(self, column: str) -> Mask:
        """Whether a signal is present: 1 or 0, or words such as true and false."""
        words = [re.sub("[.,]0+$", "", text.casefold()) for text in self._filled(column)]
        for row, word in enumerate(words):
            if word not in _PRESENT + _ABSENT:
                raise self.error(row, column, "is neither 0 nor 1. Write 1 where the signal is present, else 0.")
        return np.isin(words, _PRESENT)

    def _filled(self, column: str) -> Sequence[str]:
        if "" in self.cells[column]:
            raise self.error(self.cells[column].index(""), column, "is empty. Fill it in, or delete the row.")
        return self.cells[column]

    def _refuse_thousands_marks(self, column: str, texts: list[str]) -> None:
        """1,234 is a thousand or so to some and little more than one to others, unless its column tells."""
        commas, points = ([text for text in texts if mark in text] for mark in ",.")
        if commas and points:
            problem = f"has a comma, but {points[0]!r} has a point. Use one decimal mark, and no thousands separator."
            raise self.error(self.cells[column].index(commas[0]), column, problem)
        doubtful = commas or (points if self.separator == ";" else [])
        has_whole_numbers = len(doubtful) < len(texts)
        if doubtful and all(map(_GROUPED.fullmatch, doubtful)) and (has_whole_numbers or self.separator != ";"):
            whole, decimal = re.sub("[.,]", "", doubtful[0]), doubtful[0].replace(",", ".")
            problem = f"could mean {whole} or {decimal}. Write {whole} or {decimal}0."
            raise self.error(self.cells[column].index(doubtful[0]), column, problem)


def read_table(
    path: Path,
    required: Sequence[str],
    *,
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, str] | None = None,
    may_be_empty: bool = False,
) -> TextTable:
    """Read the named columns. Letter case, spaces and punctuation in a heading do not matter.

    `columns` maps a name to the file's own heading. `where` keeps the rows with these values, by heading or name.
    """
    columns, where = columns or {}, where or {}
    names = [*required, *optional]
    for name in columns:
        if name not in names:
            raise InputError(f"{name} is not a column that can be mapped. {choices_hint(name, names)}")
    headings = {name: columns.get(name, name) for name in (*names, *where)}
    text = _read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty. Export it again.")
    separator, start, header = _find_header(text, headings.values())
    places = _places(path, header, headings, needed=[*required, *columns, *where])
    rows = [(line, row) for line, row in _rows(path, text, separator, start) if row != header]
    for line, row in rows:
        if len(row) > len(header):
            raise InputError(
                f"{path}, line {line} has {len(row)} cells under {len(header)} headings. Give each column a heading, "
                f"and put quotes around a value that contains {separator!r}."
            )
        row.extend([""] * (len(header) - len(row)))
    if not rows and not may_be_empty:
        raise InputError(f"{path} has headings but no rows. Is it the right file?")
    for name, value in where.items():
        rows = _selected(path, rows, places[name], name, value)
    cells = {name: [row[places[name]] for _, row in rows] for name in names if name in places}
    return TextTable(path, [line for line, _ in rows], cells, separator)


def read_numbers(path: Path, name: str = "value", *, heading: str | None = None) -> Floats:
    """One number a line, under any title; or the column headed `heading` (by default `name`) of a wider table."""
    lines = [(line, text.strip(' \t;,"')) for line, text in enumerate(_read_text(path).split("\n"), 1)]
    lines = [(line, text) for line, text in lines if text and not _COMMENT.match(text)]
    if not lines:
        raise InputError(f"{path} has no numbers. Write one number a line.")
    first = next((index for index, (_, text) in enumerate(lines) if not math.isnan(_number(text))), None)
    title = lines[first - 1][1] if first else ""
    if heading is not None or first is None or (re.search("[,;\t]", title) and "," in lines[first][1]):
        return read_table(path, [name], columns={name: heading or name}).numbers(name)
    is_under_heading = first > 1 and _key(lines[first - 2][1]) == _key(name) and re.search(r"\d", title)
    body = lines[first - bool(is_under_heading or _BROKEN_NUMBER.match(title)) :]
    table = TextTable(path, [line for line, _ in body], {name: [text for _, text in body]}, "")
    wholes, _, fractions = zip(*(text.partition(",") for _, text in body), strict=True)
    counts = (tuple(map(str, range(start, start + len(body)))) for start in (0, 1))
    if all(fractions) and len(set(fractions)) > 1 and wholes in counts:
        raise table.error(0, name, f"could be a count and a value. Write one number a line, or head the column {name}.")
    return table.numbers(name)


def read_angles(source: ArrayLike | str | Path) -> Floats:
    """Degrees, from a file with one a line or from a list."""
    if isinstance(source, str | Path):
        return read_numbers(Path(source), "angle_deg")
    angles_deg = np.asarray(source, dtype=float)
    if angles_deg.ndim != 1 or not np.isfinite(angles_deg).all():
        raise InputError("The angles must be a list of finite numbers, one for each view.")
    return angles_deg


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write CSV in which text stays text: a spreadsheet would run a cell that starts like a formula."""

    def inert(cell: object) -> object:
        is_formula = (
            isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell)
        )
        return f"'{cell}" if is_formula else cell

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(inert, row) for row in itertools.chain([header], rows))
    return path


def parse_pairs(option: str, assignments: Iterable[str]) -> dict[str, str]:
    """The `name=value` texts of a repeated option, for `columns` and `where`."""
    pairs: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals) or name in pairs:
            raise InputError(f"{option} {assignment}: write name=value, with each name once.")
        pairs[name] = value
    return pairs


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the name and the folder.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV UTF-8, and give that file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, the limit for a table. Is it the right file?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from None


def _rows(path: Path, text: str, separator: str, start: int) -> Iterable[tuple[int, list[str]]]:
    """The rows after line `start`. Strictly, or a quote left open would swallow the rest without a word."""
    lines = itertools.islice(io.StringIO(text), start, None)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), start
    try:
        for row in reader:
            line = start + reader.line_num
            if (cells := _tidied(row)) and not (len(cells) == 1 and _COMMENT.match(cells[0])):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: {error}. Look for a quote that is out of place.") from None


def _tidied(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_header(text: str, headings: Iterable[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first line with most of the headings, or else the widest one."""
    keys = set(map(_key, headings))
    lines = itertools.islice(io.StringIO(text), _MAX_TITLE_ROWS)
    candidates = [
        (separator, number, _tidied(next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
    ]

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, bool, int]:
        separator, _, cells = candidate
        words = sum(not _NUMBER.fullmatch(cell) for cell in cells)
        return len(keys.intersection(map(_key, cells))), separator != " ", words

    return max(candidates, key=merit, default=(",", 0, []))


def _places(path: Path, header: list[str], headings: Mapping[str, str], needed: Sequence[str]) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    for name, heading in headings.items():
        if keys.count(_key(heading)) > 1:
            raise InputError(f"{path} has two columns headed {heading}. Rename or delete one.")
        if name in needed and _key(heading) not in keys:
            raise InputError(
                f"{path} has no column {heading}. Its headings are: {', '.join(header)[:400] or 'none'}. "
                f"Rename one, or say which it is, as in --column {name}=HEADING."
            )
    return {name: keys.index(_key(heading)) for name, heading in headings.items() if _key(heading) in keys}


def _selected(
    path: Path, rows: list[tuple[int, list[str]]], place: int, name: str, value: str
) -> list[tuple[int, list[str]]]:
    present = {row[place] for _, row in rows}
    matching = {text for text in present if _label(text) == _label(value) or _number(text) == _number(value)}
    if not matching:
        raise InputError(f"{path} has no row where {name} is {value}. {choices_hint(value, sorted(present)[:30])}")
    return [(line, row) for line, row in rows if row[place] in matching]


def _label(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split())


def _key(heading: str) -> str:
    """`Angle (deg)` and `angle_deg` are the same heading."""
    return re.sub(r"[\W_]+", "", _label(heading).replace("\u03bc", "u").replace("°", "deg"))


def _number(text: str) -> float:
    text = text.replace("\u2212", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
