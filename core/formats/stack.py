"""What a reader returns, and the limits that all readers share."""

import errno
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tomobench.core.arrays import Floats, Integers, Pixels
from tomobench.core.errors import InputError

MAX_IMAGES = 2_000_000
MAX_IMAGE_PIXELS = 16384**2
MAX_LOADED_BYTES = 8 * 10**9


@dataclass(frozen=True, eq=False)
class LazyPixels:
    """An array `[..., row, column]` whose images are read when they are indexed. `np.asarray` reads them all."""

    numbers: Integers
    """The argument of `read` for each image; its shape is that of the leading axes."""
    image_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int], Pixels]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.numbers.shape, *self.image_shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if any(part is Ellipsis for part in parts) or sum(part is not None for part in parts) > self.numbers.ndim:
            return self._reaching_into_images(parts)
        chosen = replace(self, numbers=np.asarray(self.numbers[parts]))
        return chosen if chosen.numbers.ndim else np.asarray(chosen)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        if not self.numbers.ndim:
            return np.asarray(self.read(int(self.numbers)), dtype or self.dtype)
        whole = np.empty(self.shape, dtype or self.dtype)
        for place, number in np.ndenumerate(self.numbers):
            whole[place] = self.read(int(number))
        return whole

    def _reaching_into_images(self, parts: tuple[Any, ...]) -> Any:
        if self.numbers.ndim and isinstance(parts[0], int | np.integer):
            return self[parts[0]][parts[1:]]
        return np.asarray(self)[parts]


def lazy(shape: Sequence[int], dtype: np.dtype[Any], read: Callable[[int], Pixels], path: Path) -> LazyPixels:
    """Pixels of `shape`, where `read(n)` gives the nth image of `path`, counting along the last leading axis first."""
    check_shape(path, shape, dtype)

    def read_or_refuse(number: int) -> Pixels:
        with refusing_damage(path):
            return read(number)

    return LazyPixels(np.arange(math.prod(shape[:-2])).reshape(shape[:-2]), tuple(shape[-2:]), dtype, read_or_refuse)


def bare_pixels(path: Path, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...]) -> Pixels | LazyPixels:
    """Uncompressed images, row by row from `offset`. A mapped stack would stay resident as it was read."""
    if len(shape) == 2:
        return np.memmap(path, dtype, "r", offset, shape)
    size, path = math.prod(shape[-2:]), path.absolute()

    def read(number: int) -> Pixels:
        return np.fromfile(path, dtype, size, offset=offset + number * size * dtype.itemsize).reshape(shape[-2:])

    return lazy(shape, dtype, read, path)


@dataclass(frozen=True, eq=False)
class Stack:
    """The images of a file or folder. A fact that it does not give is None."""

    pixels: Pixels | LazyPixels
    """`[..., row, column]`, with up to two leading axes; mapped or lazy, and read-only."""
    pitch_mm: float | None = None
    angles_deg: Floats | None = None
    """One for each image along the last leading axis."""
    sad_mm: float | None = None
    sdd_mm: float | None = None
    kv: float | None = None
    darks: Pixels | LazyPixels | None = None
    flats: Pixels | LazyPixels | None = None
    """`[frame, row, column]`. Where there are darks or flats, `pixels` are counts that still need correcting."""
    files: tuple[Path, ...] = ()
    """In the order of their images. Each holds the same number."""
    position: tuple[str, int] | None = None
    """The series that a file says it belongs to, and its number there."""

    @property
    def frames(self) -> LazyPixels:
        """The same pixels as `[frame, row, column]`, even if there is only one image."""
        pixels, leading = self.pixels, self.pixels.shape[:-2]
        numbers = np.arange(math.prod(leading))
        return LazyPixels(numbers, pixels.shape[-2:], pixels.dtype, lambda n: pixels[np.unravel_index(n, leading)])


def check_shape(path: Path, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse what cannot be a stack of images, before anything is allocated for it."""
    if not 2 <= len(shape) <= 4 or min(shape) < 1 or dtype.kind not in "fiub":
        raise InputError(
            f"{path} holds {dtype} values of shape {tuple(shape)}, not images. "
            "Give real numbers as [(realization,) (view,) row, column]."
        )
    if math.prod(shape[:-2]) > MAX_IMAGES or math.prod(shape[-2:]) > MAX_IMAGE_PIXELS:
        raise InputError(
            f"{path} claims the shape {tuple(shape)}, past the limits of {MAX_IMAGES:,} images and "
            f"{MAX_IMAGE_PIXELS:,} pixels in each. Split the file or, if it is damaged, copy it again."
        )


def check_loadable(path: Path, size_bytes: int) -> None:
    """For data that can only be read whole."""
    if size_bytes > MAX_LOADED_BYTES:
        raise InputError(
            f"{path} would take {size_bytes / 1e9:,.0f} GB of memory; the limit is {MAX_LOADED_BYTES / 1e9:.0f} GB. "
            "Save it as .npy, which is read an image at a time."
        )


def damaged(path: Path, evidence: object) -> InputError:
    return InputError(f"{path} is truncated, damaged or not what its name says ({evidence}). Copy or export it again.")


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """The parsing libraries raise errors of every type on a broken file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, PermissionError | FileNotFoundError):
            raise InputError(
                f"{path} cannot be read ({error.strerror}). Check that it is there and open to you."
            ) from None
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            raise InputError(
                f"{path} needs more memory than there is. Split it or, if it should be small, copy it again."
            ) from None
        raise damaged(path, str(error)[:200] or type(error).__name__) from None


def square_pitch_mm(path: Path, spacings_mm: Sequence[float]) -> float | None:
    """The pitch, from a file's spacing along each axis. Programs write 0 where they do not know it."""
    if not spacings_mm or not all(0 < spacing < math.inf for spacing in spacings_mm):
        return None
    if not math.isclose(min(spacings_mm), max(spacings_mm), rel_tol=1e-3):
        sides = " by ".join(f"{spacing:g}" for spacing in spacings_mm)
        raise InputError(f"{path} has pixels of {sides} mm, and only square pixels are supported. Resample the images.")
    return spacings_mm[0]
