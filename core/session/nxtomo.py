"""The structure of a series file. It is written once, before any frame, and never changes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tomobench.core.errors import InputError
from tomobench.core.session.header import Header, SeriesLayout
from tomobench.core.session.records import INVALID_KEY, ROW

PIXELS = "/entry/instrument/detector/data"
_COLUMNS = {name: f"/entry/tomobench/{name}" for name in ROW.names or ()} | {
    "image_key": "/entry/instrument/detector/image_key",
    "angle_deg": "/entry/sample/rotation_angle",
}
_UNITS = {
    "deg": "degree",
    "s": "s",
    "ms": "ms",
    "kv": "kV",
    "ma": "mA",
    "mas": "mA*s",
    "ugy": "uGy",
    "counts": "counts",
}
_GROUPS = {
    "entry": "NXentry",
    "entry/instrument": "NXinstrument",
    "entry/instrument/detector": "NXdetector",
    "entry/instrument/source": "NXsource",
    "entry/sample": "NXsample",
    "entry/data": "NXdata",
    "entry/tomobench": "NXcollection",
}


@dataclass(frozen=True)
class Contents:
    rows: NDArray[np.void]
    column_offsets: dict[str, int]
    pixel_offset: int | None
    """None where the pixels are in another file, or were compressed by another program."""


def series_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.h5"


def write_structure(path: Path, header: Header, layout: SeriesLayout, slots: int) -> None:
    with h5py.File(path, "w", locking=False) as file:
        for group, nexus_class in _GROUPS.items():
            file.create_group(group).attrs["NX_class"] = nexus_class
        _describe(file, header, layout)
        for name, place in _COLUMNS.items():
            column = file.create_dataset(place, data=np.full(slots, INVALID_KEY * (name == "image_key"), ROW[name]))
            if unit := _UNITS.get(name.rpartition("_")[2]):
                column.attrs["units"] = unit
        shape = (slots, *header.frame_shape)
        if layout.host is None:
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            file.create_dataset(PIXELS, shape, header.dtype, dcpl=early, fill_time="never")
        else:
            # Not an external link, which some NeXus tools look for in the working folder.
            view, host = h5py.VirtualLayout(shape, header.dtype), h5py.VirtualSource(f"{layout.host}.h5", PIXELS, shape)
            for slot in range(slots):  # nexusformat takes the number of mappings for the number of frames
                view[slot] = host[slot]
            file.create_virtual_dataset(PIXELS, view)
        for place in (PIXELS, _COLUMNS["image_key"], _COLUMNS["angle_deg"]):
            file[place].attrs["target"] = place
            file[f"/entry/data/{place.rpartition('/')[2]}"] = file[place]


def read_contents(path: Path, header: Header, layout: SeriesLayout) -> Contents:
    with opened(path) as file:
        # The state is read first: a slot that a live writer has marked already has the rest of its row.
        rows = np.zeros(len(file[_COLUMNS["state"]]), ROW)
        offsets = {}
        for name, place in _COLUMNS.items():
            column = file[place]
            rows[name], offsets[name] = column[()], column.id.get_offset()
        if layout.host is not None:
            return Contents(rows, offsets, None)
        pixels = file[PIXELS]
        if pixels.shape != (len(rows), *header.frame_shape) or pixels.dtype != header.dtype:
            raise ValueError(f"it holds {pixels.dtype} {pixels.shape}, which is not what the journal says")
        return Contents(rows, offsets, pixels.id.get_offset())


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Through a plain file, so that HDF5 takes no lock and keeps nothing from an earlier look."""
    try:
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            yield file
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is missing or damaged: {error}. Restore it from a copy of the session.") from None


def _describe(file: Any, header: Header, layout: SeriesLayout) -> None:
    file.attrs["default"] = "entry"
    entry = file["entry"]
    entry.attrs["default"] = "data"
    entry["data"].attrs["signal"] = "data"
    entry["definition"] = "NXtomo"
    entry["title"] = f"{header.title}: {layout.name}"
    entry["start_time"] = header.created
    entry["sample/name"] = layout.phantom or "unknown"
    entry["instrument/source/probe"] = "x-ray"
    entry["tomobench/format_version"] = header.format_version
    entry["tomobench/header"] = json.dumps(asdict(header))
    lengths_mm = {"detector/x_pixel_size": header.pitch_mm, "detector/y_pixel_size": header.pitch_mm}
    if header.geometry:
        lengths_mm["detector/distance"] = header.geometry["sdd_mm"] - header.geometry["sad_mm"]
        lengths_mm["source/distance"] = -header.geometry["sad_mm"]
    for place, length_mm in lengths_mm.items():
        if length_mm is not None:
            entry["instrument"].create_dataset(place, data=float(length_mm)).attrs["units"] = "mm"
