"""Filling the slots of one series file with plain writes, so that a crash cannot damage its structure."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tomobench.core.arrays import Pixels
from tomobench.core.errors import StorageError
from tomobench.core.session.header import Header, SeriesLayout
from tomobench.core.session.journal import write_all
from tomobench.core.session.nxtomo import read_contents, series_path, write_structure
from tomobench.core.session.records import INVALID_KEY, FrameState
from tomobench.core.system import reserve, sync_folder, try_lock

_MARKS = ("state", "image_key")


class SlotFile:
    def __init__(self, folder: Path, header: Header, layout: SeriesLayout) -> None:
        """Open the series' file, making it first if need be."""
        self.layout = layout
        self._header = header
        self._path = series_path(folder, layout.name)
        if not self._path.exists():
            self._build(layout.slots)
        self._open()

    @property
    def used(self) -> int:
        return int(np.count_nonzero(self.rows["state"]))

    def write_pixels(self, slot: int, pixels: Pixels) -> None:
        if self._pixel_offset is None:
            raise StorageError(f"{self._path} was compressed by another program, so no frame can be added to it.")
        self._file.seek(self._pixel_offset + slot * self._header.frame_bytes)
        write_all(self._file, pixels.data)

    def write_row(self, slot: int, row: dict[str, float]) -> None:
        for name, value in row.items():
            column = self.rows[name]
            column[slot] = value
            self._file.seek(self._column_offsets[name] + slot * column.itemsize)
            write_all(self._file, column[slot].tobytes())

    def mark(self, slot: int, state: FrameState) -> None:
        """The commit: only now do readers, ours and others', see the frame."""
        row = self.rows[slot]
        usable = state == FrameState.GOOD and row["in_series"]
        self.write_row(slot, dict(zip(_MARKS, (state, row["kind"] if usable else INVALID_KEY), strict=True)))

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def grow(self, slots: int) -> None:
        """Swap the file for a longer copy. Until the rename, the original is untouched."""
        self.close()
        self._build(slots, carried=self.rows)
        self._open()

    def close(self) -> None:
        self._file.close()

    def _open(self) -> None:
        contents = read_contents(self._path, self._header, self.layout)
        self.rows = contents.rows
        self._column_offsets, self._pixel_offset = contents.column_offsets, contents.pixel_offset
        self._file = self._path.open("r+b", buffering=0)
        # Shared, so that a viewer may look while a program that could change the file is kept out.
        if not try_lock(self._file, shared=True):
            self._file.close()
            raise StorageError(f"Another program holds {self._path} open. Close it there, then resume.")

    def _build(self, slots: int, carried: NDArray[np.void] | None = None) -> None:
        temporary = self._path.with_suffix(".partial")
        try:
            write_structure(temporary, self._header, self.layout, slots)
            contents = read_contents(temporary, self._header, self.layout)
            with temporary.open("r+b") as file:
                reserve(file)
                if carried is not None:
                    for name, offset in contents.column_offsets.items():
                        file.seek(offset)
                        file.write(carried[name].tobytes())
                    if contents.pixel_offset is not None and self._pixel_offset is not None:
                        file.seek(contents.pixel_offset)
                        with self._path.open("rb") as original:
                            original.seek(self._pixel_offset)
                            for _ in carried:
                                file.write(original.read(self._header.frame_bytes))
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(self._path)
            sync_folder(self._path.parent)
        finally:
            temporary.unlink(missing_ok=True)
