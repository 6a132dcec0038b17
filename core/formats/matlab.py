"""MATLAB's .mat, up to version 7 and in the HDF5 form of version 7.3, with arrays inside structures."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.hdf5 import dataset_pixels, numeric_datasets, open_hdf5
from tomobench.core.formats.matlab5 import arrays_in
from tomobench.core.formats.stack import LazyPixels, Stack, check_loadable, check_shape
from tomobench.core.formats.variables import choose_variable


def read_mat(path: Path, selector: str | None) -> Stack:
    """`selector` is `NAME`, `NAME@first` or `NAME@last`, which says at which end the axes that count images are."""
    variable, _, end = (selector or "").partition("@")
    if end not in ("", "first", "last"):
        raise InputError(f"{path}:{selector}: after @, write first or last.")
    name, backwards = _chosen(path, variable or None)
    shape = backwards.shape[::-1]
    check_shape(path, shape, backwards.dtype)
    if not end and _might_count_images_last(shape):
        raise InputError(
            f"{path}: {name} is {' x '.join(map(str, shape))}, and MATLAB stacks often count their images last. "
            f"Write {path}:{name}@last for (row, column, image), or {path}:{name}@first for (image, row, column)."
        )
    if end != "last":
        check_loadable(path, backwards.size * backwards.dtype.itemsize)
        return Stack(np.asarray(backwards).T)
    if isinstance(backwards, LazyPixels):
        read = backwards.read
        return Stack(replace(backwards, image_shape=shape[:2], read=lambda number: read(number).T))
    return Stack(backwards.swapaxes(-1, -2))


def _might_count_images_last(shape: tuple[int, ...]) -> bool:
    """Whether the first two axes look more like an image than the last two."""
    leading, trailing = (max(pair) / min(pair) for pair in (shape[:2], shape[-2:]))
    return leading < trailing and (leading == 1 or shape[-1] < min(shape[:2]))


def _chosen(path: Path, variable: str | None) -> tuple[str, Pixels | LazyPixels]:
    """The array's name, and the array with its axes in reverse order, as MATLAB stores it."""
    is_hdf5 = h5py.is_hdf5(path)
    found = numeric_datasets(open_hdf5(path)) if is_hdf5 else arrays_in(path)
    arrays = {name.replace("/", "."): array for name, array in found.items() if not name.startswith("#")}
    name = choose_variable(path, {name: array.shape[::-1] for name, array in arrays.items()}, variable)
    return name, dataset_pixels(path, arrays[name]) if is_hdf5 else arrays[name]
