"""Storing frames so that every acknowledged one survives a crash."""

import shutil
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError, StorageError
from tomobench.core.session.header import Header
from tomobench.core.session.journal import JOURNAL, Journal
from tomobench.core.session.nxtomo import series_path
from tomobench.core.session.reader import open_session
from tomobench.core.session.records import INVALID_KEY, FrameRecord, FrameState, Use
from tomobench.core.session.slots import SlotFile
from tomobench.core.system import sync_folder

_DISK_MARGIN_BYTES = 20_000_000
_LOG_BYTES_PER_FRAME = 20_000
_GROWTH = 1.25


class SessionWriter:
    """Use as a context manager: `with SessionWriter.create(folder, header) as writer`."""

    def __init__(self, folder: Path, new_header: Header | None = None) -> None:
        self.folder = folder
        self._is_copying = False
        with ExitStack() as stack, self._storing():
            self._journal = Journal(folder)
            stack.callback(self._journal.close)
            if new_header is not None:
                if not self._journal.is_empty:
                    raise _in_use(folder)
                self.log("session", header=asdict(new_header))
                sync_folder(folder)
            session = open_session(folder)
            self.header = session.header
            self.leg = len(session.events("started")) + 1
            self._files: dict[str, SlotFile] = {}
            for layout in self.header.series:
                if self.leg > 1 and not series_path(folder, layout.name).exists():
                    raise InputError(f"{series_path(folder, layout.name)} is missing. Put it back, then resume.")
                self._files[layout.name] = SlotFile(folder, self.header, layout)
                stack.callback(self._files[layout.name].close)
            self._serial = self._finish_last_commit()
            self._checksummer = stack.enter_context(ThreadPoolExecutor(1))
            self._resources = stack.pop_all()

    @classmethod
    def create(cls, folder: Path, header: Header) -> Self:
        """Start a session in a new or empty folder, with all its disk space reserved."""
        check_room(folder, header)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return cls(folder, header)
        except StorageError:
            for path in (folder / JOURNAL, *(series_path(folder, layout.name) for layout in header.series)):
                path.unlink(missing_ok=True)  # ours, and without a frame yet
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def log(self, event: str, **facts: Any) -> None:
        """Add to the journal. The event `finished` makes the session complete."""
        with self._storing():
            self._journal.append({"event": event, "at": round(time.time(), 3), **facts})

    def store(
        self, pixels: Pixels, record: FrameRecord, uses: Sequence[Use], state: FrameState = FrameState.GOOD
    ) -> None:
        """Store one frame for each series in `uses`. It is on the disk when this returns."""
        if pixels.shape != self.header.frame_shape or pixels.dtype != self.header.dtype:
            raise StorageError(
                f"A frame is {pixels.dtype} {pixels.shape}, but the session holds {self.header.dtype} "
                f"{self.header.frame_shape}. Check the panel's size and binning in the bench file."
            )
        pixels = np.ascontiguousarray(pixels)
        checksum = self._checksummer.submit(zlib.crc32, pixels.data)
        self._serial += 1
        with self._storing():
            slots = self._free_slots(uses)
            for file, slot in slots.items():
                if file.layout.host is None:
                    file.write_pixels(slot, pixels)
            row = {**vars(record), "leg": self.leg, "serial": self._serial, "crc32": checksum.result()}
            by_series = {use.series: use for use in uses}
            for file, slot in slots.items():
                use = by_series.get(file.layout.name, Use(""))
                file.write_row(
                    slot, {**row, "in_series": bool(use.series), "realization": use.realization, "view": use.view}
                )
            # No file is marked until all have the frame, so one mark vouches for the rest after a crash.
            self._sync(slots)
            for file, slot in slots.items():
                file.mark(slot, state)
            self._sync(slots)

    @contextmanager
    def copying(self) -> Iterator[None]:
        """For frames that also exist elsewhere: they are on the disk when the block ends, not one by one."""
        self._is_copying = True
        try:
            yield
        finally:
            self._is_copying = False
        with self._storing():
            self._sync(self._files.values())

    def set_aside(self, steps: Sequence[int]) -> None:
        """Keep the frames of these steps, but take them out of use."""
        with self._storing():
            for file in self._files.values():
                for slot in np.flatnonzero((file.rows["state"] == FrameState.GOOD) & np.isin(file.rows["step"], steps)):
                    file.mark(int(slot), FrameState.SET_ASIDE)
                file.sync()

    def _sync(self, files: Iterable[SlotFile]) -> None:
        if not self._is_copying:
            for file in files:
                file.sync()

    def _free_slots(self, uses: Sequence[Use]) -> dict[SlotFile, int]:
        """The next slot in each file that holds or lists the frame, hosts first."""
        slots = {}
        hosts = {self._files[use.series].layout.host or use.series for use in uses}
        for host in sorted(hosts):
            group = [self._files[host], *(file for file in self._files.values() if file.layout.host == host)]
            slot, size = group[0].used, len(group[0].rows)
            size = size if slot < size else int(size * _GROWTH) + 16
            for file in group:
                if len(file.rows) < size:
                    file.grow(size)
                slots[file] = slot
        return slots

    def _finish_last_commit(self) -> int:
        """Complete the marks of a frame whose commit a crash cut short, and return the last serial number."""
        marked: dict[tuple[int, int], FrameState] = {}
        for file in self._files.values():
            rows = file.rows
            for row in rows[(rows["state"] != FrameState.EMPTY) | (rows["image_key"] != INVALID_KEY)][-1:]:
                marked[row["leg"], row["serial"]] = FrameState(row["state"] or FrameState.GOOD)
        for file in self._files.values():
            for slot, row in enumerate(file.rows[: file.used + 1]):
                if row["state"] == FrameState.EMPTY:
                    if (row["leg"], row["serial"]) in marked:
                        file.mark(slot, marked[row["leg"], row["serial"]])
                elif (row["image_key"] != INVALID_KEY) != (row["state"] == FrameState.GOOD and row["in_series"]):
                    file.mark(slot, FrameState(row["state"]))
            file.sync()
        return max((int(serial) for _, serial in marked), default=0)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self.folder}: {error.strerror or error}. Free some space or check the disk and its "
                "permissions. Stored frames are safe."
            ) from error


def check_room(folder: Path, header: Header) -> None:
    """Refuse a folder that is in use, or a run that is too big for its disk."""
    if folder.exists():
        # A run that died before its first entry leaves a journal with no whole line.
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else [folder.name]
        if names and (names != [JOURNAL] or b"\n" in (folder / JOURNAL).read_bytes()):
            raise _in_use(folder)
    frames = sum(layout.slots for layout in header.series if layout.host is None)
    needed = header.disk_bytes + frames * _LOG_BYTES_PER_FRAME + _DISK_MARGIN_BYTES
    free = shutil.disk_usage(next(path for path in (folder, *folder.absolute().parents) if path.exists())).free
    if needed > free:
        raise InputError(
            f"The session needs {needed / 1e9:.2f} GB, and the disk of {folder} has {free / 1e9:.2f} GB free. "
            "Free some space, choose another disk, or crop the frames. Nothing was exposed."
        )


def _in_use(folder: Path) -> InputError:
    return InputError(
        f"{folder} is not empty, and nothing is ever overwritten. Choose another folder, or finish the run there with: "
        f'tomobench resume "{folder}"'
    )
