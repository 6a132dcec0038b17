"""Reading a TOML document by path or bundled name, with its `base` and any `key=value` overrides."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tomobench.core.errors import InputError
from tomobench.core.settings import choices_hint

Table: TypeAlias = dict[str, Any]
Overrides: TypeAlias = Mapping[str, Any]
"""Values by dotted key, as in `{"series.dbt.views": 5}`."""

MAX_BYTES = 4_000_000
_MAX_BASES = 8


def read_document(source: str | Path, bundled: Path, *, _depth: int = 0) -> Table:
    """The table in a file, or in `bundled/<source>.toml`. `base = "other"` starts from another document."""
    path = locate(source, bundled)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES // 10**6} MB, the limit for a TOML file. Is it the right file?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Put a Windows path in single quotes." if re.search("escape|hex", str(error), re.IGNORECASE) else ""
        hint += " It has no-break spaces, as pasted text often does: retype them." * ("\xa0" in text)
        raise InputError(f"{source} is not valid TOML: {error}.{hint}") from None
    if not text.strip():
        raise InputError(f"{source} is empty. Save it again.")
    base = table.pop(_spelling_in(table, "base"), None)
    if base is None:
        return table
    if _depth == _MAX_BASES:
        raise InputError(f"{source}: base: these files start from each other in a circle. Remove one base.")
    return _merged(read_document(beside(path, str(base)), bundled, _depth=_depth + 1), table)


def locate(source: str | Path, bundled: Path) -> Path:
    """A bundled name wins over a file of that name, so that a simulated bench's name never reaches hardware."""
    names = {path.stem: path for path in bundled.glob("*.toml")}
    if str(source) in names:
        return names[str(source)]
    if not Path(source).is_file():
        raise InputError(f"{source} is neither a file nor a bundled name. {choices_hint(str(source), names)}")
    return Path(source)


def beside(document: Path, reference: str) -> str | Path:
    """What a document refers to: a TOML path counts from the document's folder, anything else is a bundled name."""
    return document.parent / reference if reference.lower().endswith(".toml") else reference


def overridden(table: Table, overrides: Overrides | None) -> Table:
    """A copy of `table` with each dotted key set. A number picks from a list; None removes a key."""
    for key, value in (overrides or {}).items():
        table = _with_value(table, key.split("."), value, key)
    return table


def parse_overrides(assignments: Iterable[str]) -> Table:
    """Turn `key=value` texts into overrides. A value is read as TOML, or else as bare text; nothing removes the key."""
    overrides: Table = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set {assignment}: write key=value, as in --set stirs=5.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = text or None
    return overrides


def _with_value(node: Any, path: list[str], value: Any, key: str) -> Any:
    if not path:
        return value
    head, *rest = path
    if isinstance(node, list | tuple) and head.isdecimal() and int(head) < len(node):
        return [_with_value(item, rest, value, key) if i == int(head) else item for i, item in enumerate(node)]
    if not isinstance(node, dict):
        raise InputError(f"{key}: there is no {head} to set here. Check the key against the file.")
    head = _spelling_in(node, head)
    changed = {**node, head: _with_value(node.get(head, {}), rest, value, key)}
    return {name: item for name, item in changed.items() if item is not None}


def _merged(base: Table, changes: Table) -> Table:
    merged = dict(base)
    for written, value in changes.items():
        key = _spelling_in(base, written)
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        # Another driver has other keys, so its table starts afresh.
        merged[key] = _merged(base[key], value) if both_tables and "driver" not in value else value
    return merged


def _spelling_in(table: Table, key: str) -> str:
    return key if key in table else next((name for name in table if name.lower() == key.lower()), key)
