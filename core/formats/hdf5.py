"""Plain HDF5 datasets, and the NXtomo files of other programs."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tomobench.core.arrays import Floats, Mask, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.stack import LazyPixels, Stack, check_shape, damaged, lazy, square_pitch_mm
from tomobench.core.formats.variables import choose_variable

_PROJECTION, _FLAT, _DARK, _INVALID = range(4)
_ALIGNMENT = -1
_DEGREES = {"deg": 1.0, "degree": 1.0, "°": 1.0, "rad": 180 / math.pi, "radian": 180 / math.pi, "mrad": 0.18 / math.pi}
_MILLIMETRES = {
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
}


def read_hdf5(path: Path, variable: str | None) -> Stack:
    """`variable` names an NXtomo entry or a dataset."""
    file = open_hdf5(path)
    variable = variable and variable.strip("/")
    entries = {name: group for name, group in file.items() if _is_nxtomo(group)}
    if entries and (variable is None or variable in entries):
        shapes = {name: _required(path, entry, "instrument/detector/data").shape for name, entry in entries.items()}
        return _nxtomo(path, entries[choose_variable(path, shapes, variable)])
    if variable is not None and isinstance(file.get(variable), h5py.Dataset):
        return Stack(dataset_pixels(path, file[variable]))
    shapes = {name: dataset.shape for name, dataset in numeric_datasets(file).items()}
    return Stack(dataset_pixels(path, file[choose_variable(path, shapes, variable)]))


def open_hdf5(path: Path) -> h5py.File:
    """The file closes when the last of its datasets is dropped. It takes no lock, so it disturbs no writer."""
    return h5py.File(path, "r", locking=False)


def numeric_datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    found = {}

    def note(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.kind in "fiub" and node.shape:
            found[name] = node

    file.visititems(note)
    return found


def dataset_pixels(path: Path, dataset: h5py.Dataset, *, used: Mask | None = None) -> LazyPixels:
    """HDF5 makes up zeros for pixels that were never written or whose file is missing, so those are refused.

    Only the `used` frames need have been written.
    """

    def read(number: int) -> Pixels:
        return np.asarray(dataset[np.unravel_index(number, dataset.shape[:-2])])

    pixels = lazy(dataset.shape, dataset.dtype, read, path)
    if dataset.is_virtual:
        for source in {source.file_name for source in dataset.virtual_sources()} - {"."}:
            if not (Path(dataset.file.filename).parent / source).exists():
                raise InputError(f"{path} takes its pixels from {source}, which is missing. Copy that file too.")
    elif not _is_written(dataset, used):
        raise damaged(path, f"part of {dataset.name} was never written")
    return pixels


def _is_written(dataset: h5py.Dataset, used: Mask | None) -> bool:
    if dataset.chunks is None:
        return bool(dataset.external or dataset.id.get_storage_size())
    layers, *others = (-(-length // chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    if used is None:
        return bool(dataset.id.get_num_chunks() >= layers * math.prod(others))
    written: Counter[int] = Counter()
    dataset.id.chunk_iter(lambda chunk: written.update([chunk.chunk_offset[0] // dataset.chunks[0]]))
    return all(written[layer] >= math.prod(others) for layer in np.flatnonzero(used) // dataset.chunks[0])


def _is_nxtomo(node: Any) -> bool:
    return isinstance(node, h5py.Group) and (
        "instrument/detector/image_key" in node or ("definition" in node and _text(node["definition"][()]) == "NXtomo")
    )


def _nxtomo(path: Path, entry: h5py.Group) -> Stack:
    data = _required(path, entry, "instrument/detector/data")
    control = entry.get("instrument/detector/image_key_control")
    key_dataset = _required(path, entry, "instrument/detector/image_key") if control is None else control
    angle_dataset = _required(path, entry, "sample/rotation_angle")
    if data.ndim != 3 or not key_dataset.shape == angle_dataset.shape == data.shape[:1]:
        raise damaged(
            path, f"frames {data.shape}, image keys {key_dataset.shape} and angles {angle_dataset.shape} differ"
        )
    check_shape(path, data.shape, data.dtype)  # refuses an absurd count before the keys are read
    keys = key_dataset[()]
    unknown = np.setdiff1d(keys, (_ALIGNMENT, _PROJECTION, _FLAT, _DARK, _INVALID))
    if unknown.size:
        raise damaged(path, f"{unknown[0]} is not an NXtomo image key")
    if _PROJECTION not in keys:
        raise InputError(f"{path} has no projections (image key 0). To use its other frames, write {path}:{data.name}")
    frames = dataset_pixels(path, data, used=keys != _INVALID if _INVALID in keys else None)
    sides_mm = (_length_mm(entry.get(f"instrument/detector/{axis}_pixel_size")) for axis in "xy")
    sad_mm, beyond_mm = (_length_mm(entry.get(f"instrument/{part}/distance")) for part in ("source", "detector"))
    return Stack(
        frames[keys == _PROJECTION],
        pitch_mm=square_pitch_mm(path, [side for side in sides_mm if side]),
        angles_deg=_angles_deg(path, angle_dataset, angle_dataset[()][keys == _PROJECTION].astype(float)),
        sad_mm=sad_mm or None,
        sdd_mm=sad_mm + beyond_mm if sad_mm and beyond_mm is not None else None,
        darks=frames[keys == _DARK] if _DARK in keys else None,
        flats=frames[keys == _FLAT] if _FLAT in keys else None,
    )


def _angles_deg(path: Path, dataset: h5py.Dataset, angles: Floats) -> Floats | None:
    if not np.isfinite(angles).all():
        raise damaged(path, "a projection's angle is not a number")
    unit = _unit(dataset)
    if not unit:  # within a turn of radians, bare numbers could be either
        return angles if np.ptp(angles) > 2.1 * math.pi else None
    if unit not in _DEGREES:
        raise InputError(f"{path}: {dataset.name} is in {unit!r}. Set its units attribute to degree or rad.")
    return angles * _DEGREES[unit]


def _length_mm(dataset: h5py.Dataset | None) -> float | None:
    """A length is known only if its unit is."""
    if dataset is None or not dataset.size or _unit(dataset) not in _MILLIMETRES:
        return None
    length_mm = abs(float(dataset[(0,) * dataset.ndim])) * _MILLIMETRES[_unit(dataset)]
    return length_mm if math.isfinite(length_mm) else None


def _required(path: Path, entry: h5py.Group, name: str) -> h5py.Dataset:
    if entry.get(name) is None:
        raise damaged(path, f"{entry.name}/{name} is missing, or is a link to a missing file")
    return entry[name]


def _unit(dataset: h5py.Dataset) -> str:
    return _text(dataset.attrs.get("units", dataset.attrs.get("unit", ""))).lower().removesuffix("s")


def _text(value: Any) -> str:
    first = np.ravel(value)[0]
    return (first.decode() if isinstance(first, bytes) else str(first)).strip()
