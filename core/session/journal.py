"""The append-only log of a session: one JSON object a line, each with an `event`."""

import json
import os
from pathlib import Path
from typing import Any, TypeAlias

from tomobench.core.errors import InputError, RunError
from tomobench.core.system import try_lock

JOURNAL = "journal.jsonl"

Entry: TypeAlias = dict[str, Any]


def read_journal(folder: Path, known: list[Entry], known_bytes: int) -> tuple[list[Entry], int]:
    """Every whole entry, and their length. A last line that a crash cut short was never acknowledged."""
    entries = known.copy()
    with (folder / JOURNAL).open("rb") as file:
        file.seek(known_bytes)
        *lines, _ = file.read().split(b"\n")
    for line in lines:
        try:
            entry = json.loads(line)
            entry["event"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise damaged_line(folder, len(entries) + 1) from None
        entries.append(entry)
    return entries, known_bytes + sum(map(len, lines)) + len(lines)


def damaged_line(folder: Path, line: int) -> InputError:
    return InputError(f"{folder / JOURNAL}: line {line} is damaged. Restore it from a copy.")


class Journal:
    """Open for writing. Its lock is the session's: it keeps a second run out, and dies with the process."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / JOURNAL).open("a+b", buffering=0)
        if not try_lock(self._file):
            self._file.close()
            raise RunError(f"Another run is writing to {folder}. Wait for it to end, or stop it first.")
        self._file.seek(0)
        self._length = self._file.readall().rfind(b"\n") + 1

    @property
    def is_empty(self) -> bool:
        return self._length == 0

    def append(self, entry: Entry) -> None:
        """The entry is on the disk when this returns."""
        line = json.dumps(entry, separators=(",", ":")).encode("ascii") + b"\n"
        if self._file.seek(0, os.SEEK_END) != self._length:
            self._file.truncate(self._length)
        write_all(self._file, line)
        os.fsync(self._file.fileno())
        self._length += len(line)

    def close(self) -> None:
        self._file.close()


def write_all(file: Any, data: bytes | memoryview) -> None:
    """An unbuffered write may take only part of the data."""
    rest = memoryview(data).cast("B")
    while rest:
        rest = rest[file.write(rest) :]
