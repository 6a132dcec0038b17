"""Reading a session, finished or not. Nothing here writes, locks or keeps a file open."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tomobench.core.arrays import Integers, Pixels
from tomobench.core.errors import InputError
from tomobench.core.session.events import checked_entry
from tomobench.core.session.header import Header, SeriesLayout
from tomobench.core.session.journal import JOURNAL, Entry, read_journal
from tomobench.core.session.nxtomo import PIXELS, Contents, opened, read_contents, series_path
from tomobench.core.session.records import ROW, FrameKind, FrameState

if TYPE_CHECKING:
    from tomobench.core.apparatus import Apparatus


@dataclass(frozen=True)
class Series:
    layout: SeriesLayout
    rows: NDArray[np.void]
    """The metadata of every slot, with the fields of `records.ROW`."""
    _header: Header
    _pixel_path: Path
    _pixel_offset: int | None

    def slots(self, kind: FrameKind) -> Integers:
        """Where this series' good frames of one kind are, in the order of acquisition."""
        rows = self.rows
        return np.flatnonzero((rows["state"] == FrameState.GOOD) & (rows["in_series"] > 0) & (rows["kind"] == kind))

    @cached_property
    def projections(self) -> Integers:
        """The slots `[realization, view]` of every realization that has all its views."""
        slots = self.slots(FrameKind.PROJECTION)
        views, kermas_ugy = self.rows["view"][slots], self.rows["air_kerma_ugy"][slots]
        for slot in slots[(views < 0) | (views >= len(self.layout.angles_deg)) | np.isinf(kermas_ugy)][:1]:
            path = self._pixel_path.with_stem(self.layout.name)
            raise InputError(f"{path}: frame {slot} has an impossible view or dose. Restore the file from a copy.")
        realizations, numbers = np.unique(self.rows["realization"][slots], return_inverse=True)
        table = np.full((len(realizations), len(self.layout.angles_deg)), -1)
        table[numbers, views] = slots
        complete: Integers = table[(table >= 0).all(axis=1)]
        return complete

    @property
    def air_kerma_per_realization_ugy(self) -> float:
        """Measured at the entrance, summed over the views and averaged over realizations; NaN if there are none."""
        totals = self.rows["air_kerma_ugy"][self.projections].sum(axis=1)
        return float(totals.mean()) if totals.size else np.nan

    def read(self, slot: int) -> Pixels:
        """The pixels in a slot, checked against their checksum."""
        header = self._header
        if self._pixel_offset is None:
            with opened(self._pixel_path) as file:
                pixels: Pixels = file[PIXELS][slot]
        else:
            offset = self._pixel_offset + int(slot) * header.frame_bytes
            pixels = np.fromfile(self._pixel_path, header.dtype, prod(header.frame_shape), offset=offset)
        if zlib.crc32(pixels.data) != self.rows["crc32"][slot]:
            raise InputError(f"{self._pixel_path}: frame {slot} fails its checksum. Restore the file from a copy.")
        return pixels.reshape(header.frame_shape)


@dataclass(frozen=True)
class Session:
    """A session as it was when opened. Open it again to see newer frames."""

    folder: Path
    header: Header
    journal: list[Entry] = field(repr=False)
    journal_bytes: int

    def events(self, event: str) -> list[Entry]:
        return [entry for entry in self.journal if entry["event"] == event]

    @property
    def complete(self) -> bool:
        return any(entry["event"] == "finished" for entry in reversed(self.journal))

    @cached_property
    def series(self) -> dict[str, Series]:
        contents = {layout.name: self._contents(layout) for layout in self.header.series}
        found = {}
        for layout in self.header.series:
            host = layout.host or layout.name
            pixels = series_path(self.folder, host), contents[host].pixel_offset
            found[layout.name] = Series(layout, contents[layout.name].rows, self.header, *pixels)
        return found

    @cached_property
    def frames(self) -> list[tuple[Series, int]]:
        """The series and slot of every stored frame, good or not, once each and in the order of acquisition."""
        by_serial = {
            int(series.rows["serial"][slot]): (series, int(slot))
            for series in self.series.values()
            if series.layout.host is None
            for slot in np.flatnonzero(series.rows["state"])
        }
        return [by_serial[serial] for serial in sorted(by_serial)]

    @cached_property
    def rows(self) -> NDArray[np.void]:
        """The metadata of `frames`."""
        return np.array([series.rows[slot] for series, slot in self.frames], ROW)

    @cached_property
    def apparatus(self) -> "Apparatus | None":
        from tomobench.core.apparatus import Apparatus
        from tomobench.core.settings import validated

        if self.header.bench is None:
            return None
        tables = {key: table for key, table in self.header.bench.items() if key in Apparatus.model_fields}
        return validated(Apparatus, tables, str(self.folder))

    def _contents(self, layout: SeriesLayout) -> Contents:
        path = series_path(self.folder, layout.name)
        if len(self.journal) == 1 and not path.exists():  # still being made
            return Contents(np.zeros(0, ROW), {}, None)
        return read_contents(path, self.header, layout)


def is_session(path: str | Path) -> bool:
    return (Path(path) / JOURNAL).is_file()


def open_session(folder: str | Path, earlier: Session | None = None) -> Session:
    """`earlier` is the same session as opened before, whose part of the journal need not be read again."""
    folder = Path(folder)
    if not is_session(folder):
        raise InputError(f"{folder} is not a session: it has no {JOURNAL}. Give the folder that run or import made.")
    journal, length = read_journal(folder, *((earlier.journal, earlier.journal_bytes) if earlier else ([], 0)))
    if not journal:
        raise InputError(f"The run in {folder} ended before it began, and exposed nothing. Run it again.")
    known = len(earlier.journal) if earlier else 0
    journal[known:] = [checked_entry(folder, line, entry) for line, entry in enumerate(journal[known:], known + 1)]
    return Session(folder, Header.from_table(journal[0].get("header", {}), str(folder)), journal, length)
