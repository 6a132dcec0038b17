"""NumPy's .npy and .npz. Only the header is parsed, so nothing is ever unpickled."""

import math
import struct
import zipfile
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from tomobench.core.arrays import Pixels
from tomobench.core.formats.stack import LazyPixels, Stack, bare_pixels, check_loadable, check_shape, damaged
from tomobench.core.formats.variables import choose_variable

_ZIP_MEMBER_HEADER = struct.Struct("<26xHH")  # the lengths of the name and the extra field, which precede the data


def read_npy(path: Path) -> Stack:
    with path.open("rb") as file:
        return Stack(_array(path, file, path.stat().st_size, start=0))


def read_npz(path: Path, variable: str | None) -> Stack:
    with zipfile.ZipFile(path) as archive:
        members = {
            one.filename.removesuffix(".npy"): one for one in archive.infolist() if one.filename.endswith(".npy")
        }
        shapes = {}
        for name, member in members.items():
            with archive.open(member) as file:
                shapes[name] = _header(file)[0]
        member = members[choose_variable(path, shapes, variable)]
        with archive.open(member) as file:
            return Stack(_array(path, file, member.file_size, start=_start_if_stored(path, member)))


def _start_if_stored(path: Path, member: zipfile.ZipInfo) -> int | None:
    if member.compress_type != zipfile.ZIP_STORED:
        return None
    with path.open("rb") as file:
        file.seek(member.header_offset)
        lengths: tuple[int, int] = _ZIP_MEMBER_HEADER.unpack(file.read(_ZIP_MEMBER_HEADER.size))
        return file.tell() + sum(lengths)


def _array(path: Path, file: IO[bytes], size: int, *, start: int | None) -> Pixels | LazyPixels:
    """Read as needed, if the `size` bytes of `file` lie uncompressed in `path` from `start` on."""
    shape, fortran_order, dtype = _header(file)
    check_shape(path, shape, dtype)
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if size != needed:
        raise damaged(path, f"an array of shape {shape} needs {needed:,} bytes, and it has {size:,}")
    order: Literal["F", "C"] = "F" if fortran_order else "C"
    if start is not None and not fortran_order:
        return bare_pixels(path, dtype, start + file.tell(), shape)
    if start is not None:
        return np.memmap(path, dtype, "r", start + file.tell(), shape, order)
    check_loadable(path, size)
    return np.frombuffer(file.read(), dtype).reshape(shape, order=order)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = np.lib.format.read_magic(file)
    return (np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0)(file)
