"""The real arrays in a MATLAB file of version 5 to 7. SciPy's reader can crash the interpreter on a damaged one."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tomobench.core.arrays import Pixels

_HEADER_BYTES = 128
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=6))
_STRUCTURE = 2
_IS_COMPLEX = 0x800
_MAX_ELEMENT_BYTES = 2**32


def arrays_in(path: Path) -> dict[str, Pixels]:
    """By dotted name, with their axes in reverse order, as MATLAB stores them. Uncompressed ones are mapped."""
    content = np.memmap(path, mode="r").data
    order = _BYTE_ORDERS.get(bytes(content[_HEADER_BYTES - 2 : _HEADER_BYTES]))
    if order is None:
        raise ValueError("it has no header of MATLAB version 5 or later")
    matrices = (data for kind, data in _elements(content[_HEADER_BYTES:], order) if kind == _MATRIX)
    return dict(found for matrix in matrices for found in _arrays(matrix, order, ""))


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and content of each element. One of up to four bytes is packed into its own tag."""
    while data:
        kind, size = np.frombuffer(data[:8], f"{order}u4", 2).tolist()
        kind, size, start = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
        content = data[start : start + size]
        if len(content) < size:
            raise ValueError(f"a variable needs {size:,} bytes, and {len(content):,} are left")
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            inflated = inflater.decompress(content, _MAX_ELEMENT_BYTES)
            if not inflater.eof:
                raise ValueError("a compressed variable does not end")
            yield from _elements(memoryview(inflated), order)
        else:
            yield kind, content
            size += -(start + size) % 8
        data = data[start + size :]


def _arrays(matrix: memoryview, order: str, name: str) -> Iterator[tuple[str, Pixels]]:
    """The matrix itself if it is real, or the arrays in its fields if it is one structure. A field comes named."""
    parts = list(_elements(matrix, order))

    def numbers(part: int) -> Pixels:
        return np.frombuffer(parts[part][1], order + _STORED_TYPES[parts[part][0]])

    flags = int(numbers(0)[0]) if parts else 0
    kind = flags & 0xFF
    if kind not in (_STRUCTURE, *_CLASSES) or flags & _IS_COMPLEX:
        return
    shape, name = numbers(1).tolist(), name or bytes(parts[2][1]).decode()
    if kind != _STRUCTURE:
        yield name, numbers(3).astype(_CLASSES[kind], copy=False).reshape(shape[::-1])
    elif set(shape) == {1}:
        fields = np.frombuffer(parts[4][1], f"S{numbers(3)[0]}")
        for field, (_, content) in zip(fields, parts[5:], strict=True):
            yield from _arrays(content, order, f"{name}.{field.decode()}")
