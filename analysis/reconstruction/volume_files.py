"""Writing a volume a slice at a time, so that it never has to fit in memory."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tomobench.analysis.reconstruction.scan import Grid
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError

_LARGEST_PLAIN_TIFF_BYTES = 4e9


def write_volume(path: Path, slices: Iterator[Floats], grid: Grid, units: str) -> None:
    """The suffix picks the format. The file appears, or replaces an older one, only once it is whole."""
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None or path.is_dir():
        raise InputError(f"{path}: name a file that ends in one of {', '.join(_WRITERS)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    needed, free = 4 * math.prod(grid.shape), shutil.disk_usage(path.parent).free
    if needed > free:
        raise InputError(
            f"The volume takes {needed / 1e9:.1f} GB and {path.parent} has {free / 1e9:.1f} GB free. "
            "Use a smaller shape or another disk."
        )
    partial = path.with_name(f".{path.name}.partial")
    try:
        writer(partial, slices, grid, units)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_npy(path: Path, slices: Iterator[Floats], grid: Grid, units: str) -> None:
    with path.open("wb") as file:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": tuple(map(int, grid.shape))}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(plane.data for plane in slices)


def _write_tiff(path: Path, slices: Iterator[Floats], grid: Grid, units: str) -> None:
    import tifffile

    big = 4 * math.prod(grid.shape) > _LARGEST_PLAIN_TIFF_BYTES
    tifffile.imwrite(
        path,
        slices,
        shape=grid.shape,
        dtype=np.float32,
        photometric="minisblack",
        imagej=not big,
        bigtiff=big,
        resolution=(1 / grid.voxel_mm,) * 2,
        metadata={"axes": "ZYX", "spacing": grid.voxel_mm, "unit": "mm", "vunit": units},
    )


def _write_hdf5(path: Path, slices: Iterator[Floats], grid: Grid, units: str) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        volume = file.create_dataset("volume", grid.shape, np.float32)
        volume.attrs.update(units=units, axes="z,y,x", voxel_mm=grid.voxel_mm, centre_xyz_mm=grid.centre_mm)
        for z, plane in enumerate(slices):
            volume[z] = plane


_WRITERS = {".npy": _write_npy, ".tif": _write_tiff, ".tiff": _write_tiff, ".h5": _write_hdf5, ".hdf5": _write_hdf5}
