"""Files that are a header and then bare pixels: raw, PerkinElmer/Varex .his, and Varian ViVA .seq and .viv."""

import struct
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, field_validator

from tomobench.core.arrays import Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats.stack import Stack, bare_pixels, check_shape, damaged
from tomobench.core.settings import Settings, validated

RAW_ADVICE = "give its layout as --raw ROWS,COLUMNS[,DTYPE[,HEADER_BYTES]]"

# Magic, header size, version, file size, image header size, two corners, frames, corrections, frame time, type.
_HIS_HEADER = struct.Struct("<HHHIHHHHHHHdH34x")
_HIS_MAGIC = 0x7000
_HIS_IMAGE_HEADER_BYTES = 32
_HIS_TYPES = {4: "<u2", 32: "<u4"}
# Header size, columns, rows, bytes a pixel, frames.
_VIVA_HEADER = struct.Struct("<I12xIIII")
_PIXEL_TYPES = [f"{order}{kind}" for order in "<>" for kind in ("u1", "u2", "u4", "i1", "i2", "i4", "f4", "f8")]


class RawLayout(Settings):
    """How to read a file that does not describe itself: a header to skip, then whole frames, row by row."""

    rows: PositiveInt
    columns: PositiveInt
    dtype: str = "uint16"
    """As numpy names it; little-endian, unless written like ">u2"."""
    header_bytes: NonNegativeInt = 0

    @field_validator("dtype")
    @classmethod
    def _is_a_pixel_type(cls, name: str) -> str:
        # "float" and "int" are left out: they mean 32 bits to C and 64 to numpy.
        types = map(np.dtype, _PIXEL_TYPES)
        if not any(name.lower() in (kind.name, kind.str, kind.str[1:]) for kind in types):
            raise ValueError(
                f"{name!r} is not a pixel type. Write uint16, int16, uint32, float32, or >u2 for big-endian"
            )
        return name.lower()

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `ROWS,COLUMNS[,DTYPE[,HEADER_BYTES]]`."""
        parts = [part.strip() for part in text.split(",")]
        if not 2 <= len(parts) <= len(cls.model_fields):
            raise InputError(f"--raw {text}: write ROWS,COLUMNS[,DTYPE[,HEADER_BYTES]], as in --raw 1536,2048,uint16.")
        return validated(cls, dict(zip(cls.model_fields, parts, strict=False)), "--raw")

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.columns * np.dtype(self.dtype).itemsize


def read_raw(path: Path, layout: RawLayout) -> Stack:
    size = path.stat().st_size
    frames, left_over = divmod(size - layout.header_bytes, layout.frame_bytes)
    if frames < 1 or left_over:
        raise InputError(
            f"{path} has {size:,} bytes, which is not a header of {layout.header_bytes:,} and whole frames of "
            f"{layout.rows} x {layout.columns} {layout.dtype}. Check the raw layout, or copy the file again."
        )
    return _stack(path, layout.header_bytes, (frames, layout.rows, layout.columns), layout.dtype)


def read_his(path: Path) -> Stack:
    magic, size, _, _, image_header, left, top, right, bottom, frames, _, _, kind = _header(path, _HIS_HEADER)
    if (magic, size) != (_HIS_MAGIC, _HIS_HEADER.size):
        raise InputError(f"{path} is not a PerkinElmer or Varex .his file. Export it as TIFF, or {RAW_ADVICE}.")
    if kind not in _HIS_TYPES:
        raise InputError(
            f"{path} has the .his number type {kind}; only 4 (uint16) and 32 (uint32) have an agreed meaning. "
            f"Export it as TIFF, or {RAW_ADVICE}."
        )
    return _stack(path, size + image_header, (frames, bottom - top + 1, right - left + 1), _HIS_TYPES[kind])


def read_viva(path: Path) -> Stack:
    size, columns, rows, pixel_bytes, frames = _header(path, _VIVA_HEADER)
    # There is no magic number, so the length is the only evidence that the header means what we take it to mean.
    expected = size + frames * rows * columns * pixel_bytes
    if pixel_bytes not in (1, 2) or size < _VIVA_HEADER.size or expected != path.stat().st_size:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, which does not fit its ViVA header ({frames} frames of "
            f"{rows} x {columns}, {pixel_bytes} bytes a pixel). If it is cut short, copy it again; or {RAW_ADVICE}."
        )
    return _stack(path, size, (frames, rows, columns), f"<u{pixel_bytes}")


def write_his(path: Path, frames: Pixels, *, frame_time_s: float = 0.0) -> None:
    """Write uint16 or uint32 `[(frame,) row, column]` as the vendor's software does."""
    kind = next((code for code, name in _HIS_TYPES.items() if frames.dtype == name), None)
    if kind is None or frames.ndim not in (2, 3) or max(frames.shape) > 0xFFFF or frames.nbytes > 0xFFFF0000:
        raise InputError(f"A .his file holds up to 4 GB of uint16 or uint32 frames, not {frames.dtype} {frames.shape}.")
    count, rows, columns = (1, *frames.shape)[-3:]
    size = _HIS_HEADER.size + _HIS_IMAGE_HEADER_BYTES + frames.nbytes
    start = _HIS_MAGIC, _HIS_HEADER.size, 100, size, _HIS_IMAGE_HEADER_BYTES
    with path.open("wb") as file:
        file.write(_HIS_HEADER.pack(*start, 1, 1, columns, rows, count, 0, frame_time_s * 1e6, kind))
        file.write(bytes(_HIS_IMAGE_HEADER_BYTES))
        frames.tofile(file)


def _header(path: Path, layout: struct.Struct) -> tuple[int, ...]:
    with path.open("rb") as file:
        start = file.read(layout.size)
    if len(start) < layout.size:
        raise damaged(path, f"it has only {len(start)} bytes")
    return layout.unpack(start)


def _stack(path: Path, offset: int, shape: tuple[int, int, int], dtype: str) -> Stack:
    frames, rows, columns = shape
    size, expected = path.stat().st_size, offset + frames * rows * columns * np.dtype(dtype).itemsize
    if size != expected:
        raise damaged(path, f"{frames} frames of {rows} x {columns} need {expected:,} bytes, and it has {size:,}")
    check_shape(path, shape, np.dtype(dtype))
    return Stack(bare_pixels(path, np.dtype(dtype), offset, shape if frames > 1 else shape[1:]))
