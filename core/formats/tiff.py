"""TIFF images and stacks, including ImageJ's and BigTIFF."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile

from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.stack import LazyPixels, Stack, bare_pixels, check_shape, damaged, lazy, square_pitch_mm

_IMAGEJ_UNITS_MM = {"cm": 10.0, "mm": 1.0, "um": 1e-3, "micron": 1e-3, "\\u00B5m": 1e-3}


def read_tiff(path: Path) -> Stack:
    with _refusing_logged_errors(path), tifffile.TiffFile(path) as file:
        if not len(file.pages):  # counting them also finds where a truncated file breaks off
            raise damaged(path, "it has no image")
        return Stack(_pixels(path, file), pitch_mm=_pitch_mm(path, file))


def _pixels(path: Path, file: tifffile.TiffFile) -> Pixels | LazyPixels:
    # A program that appends a page at a time makes a series of each.
    series = [one for one in file.series if not one.keyframe.is_reduced] or file.series
    first = series[0]
    if any((one.shape, one.dtype) != (first.shape, first.dtype) for one in series):
        raise InputError(f"{path} has pages of different sizes or types. Save each kind of image in its own file.")
    if first.keyframe.samplesperpixel > 1 and first.keyframe.axes.endswith("S"):
        raise InputError(f"{path} is a colour image. Export the detector's grey values instead.")
    shape = first.shape if len(series) == 1 else (len(series), *first.shape)
    check_shape(path, shape, first.dtype)
    declared = (file.imagej_metadata or {}).get("images", 0)
    if declared > math.prod(shape[:-2]) or 1 < len(file.pages) < declared:
        raise damaged(path, f"its header promises {declared} images")
    if len(series) == 1 and first.dataoffset is not None:
        _check_length(path, first.dataoffset + first.nbytes)
        return bare_pixels(path, first.dtype.newbyteorder(file.byteorder), first.dataoffset, shape)
    return _paged(path, [page for one in series for page in one.pages], shape)


def _paged(
    path: Path, found: list[tifffile.TiffPage | tifffile.TiffFrame | None], shape: tuple[int, ...]
) -> LazyPixels:
    pages = [page.aspage() for page in found if page is not None and page.parent is found[0].parent]  # type: ignore[union-attr]
    if sum(page.size for page in pages) != math.prod(shape):
        raise damaged(path, "some of its pages are missing")
    for page in pages:
        if not page.databytecounts or not all(page.databytecounts):
            raise damaged(path, "some of its pixels were never written")
        _check_length(path, max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))
    offsets, images_a_page = [page.offset for page in pages], math.prod(shape[:-2]) // len(pages)

    def read(number: int) -> Pixels:
        page, image = divmod(number, images_a_page)
        with tifffile.TiffFile(path) as file:
            file.filehandle.seek(offsets[page])
            pixels: Pixels = tifffile.TiffPage(file, index=page).asarray().reshape(-1, *shape[-2:])[image]
            return pixels

    return lazy(shape, np.dtype(pages[0].dtype), read, path)


def _check_length(path: Path, needed: int) -> None:
    if path.stat().st_size < needed:
        raise damaged(path, f"its pixels need {needed:,} bytes, and it has {path.stat().st_size:,}")


def _pitch_mm(path: Path, file: tifffile.TiffFile) -> float | None:
    # Dots per inch are a printing default far more often than a calibration, so they are not believed.
    page = file.pages.first
    in_centimetres = page.resolutionunit == tifffile.RESUNIT.CENTIMETER
    unit_mm = _IMAGEJ_UNITS_MM.get((file.imagej_metadata or {}).get("unit", "cm" if in_centimetres else ""))
    if unit_mm is None or not all(page.resolution) or round(page.resolution[0] * 25.4 / unit_mm, 1) in (72, 96):
        return None
    return square_pitch_mm(path, [unit_mm / per_unit for per_unit in page.resolution])


@contextmanager
def _refusing_logged_errors(path: Path) -> Iterator[None]:
    """Where a file breaks off, tifffile logs an error and carries on with the pages that it has."""
    errors: list[str] = []
    thread = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage().rpartition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if errors:
        raise damaged(path, errors[0])
