"""Line integrals from a session, a file or an array, behind one interface that reads an image at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats import LazyPixels
from tomobench.core.geometry import Geometry
from tomobench.core.session import Session

_LEAST_OPEN_BEAM_COUNTS = 200
_LARGEST_VALUE = 1e15  # some programs mark a dead pixel with the largest float, whose square would overflow


@dataclass(frozen=True)
class Images:
    """One series. A fact that its source does not give is None."""

    name: str
    shape: tuple[int, int, int, int]
    """(realizations, views, rows, columns)."""
    read: Callable[[int, int], Floats]
    """`read(realization, view)`: one finite float32 image. Safe to call from threads; do not write to the result."""
    pitch_mm: float | None = None
    angles_deg: Floats | None = None
    geometry: Geometry | None = None
    apparatus: Apparatus | None = None
    kv: float | None = None
    air_kerma_ugy: float | None = None
    """At the phantom's entrance, for all the views of one realization."""
    phantom: str | None = None
    simulated: bool = False
    from_counts: bool = False
    """We took the logarithm, so exp(-image) is in proportion to the panel's signal."""

    def realization(self, index: int) -> Floats:
        """All the views of one realization, `[view, row, column]`."""
        return np.stack([self.read(index, view) for view in range(self.shape[1])])

    def first(self, realizations: int) -> "Images":
        return replace(self, shape=(min(realizations, self.shape[0]), *self.shape[1:]))


ImageSource: TypeAlias = Images | Session | Pixels | str | Path | Sequence[str | Path]


def images_from_array(
    array: Pixels | LazyPixels, *, name: str = "images", first_axis: Literal["realization", "view"] = "realization"
) -> Images:
    """Wrap `[realization, view, row, column]`. `first_axis` says what the first of three axes is."""
    if not 2 <= array.ndim <= 4 or array.size == 0 or array.dtype.kind not in "fiub":
        raise InputError(
            f"{name}: expected real numbers as [realization, (view,) row, column], not {array.dtype} {array.shape}."
        )
    if array.ndim == 3 and first_axis == "realization":
        array = array[:, np.newaxis]
    stack = array[(np.newaxis,) * (4 - array.ndim)]

    def read(realization: int, view: int) -> Floats:
        return checked_finite(np.asarray(stack[realization, view]), name, realization, view)

    realizations, views, rows, columns = stack.shape
    return Images(name, (realizations, views, rows, columns), read)


def holds_counts(images: Images) -> bool:
    """Judged at the images' sides, where even a truncated object's line integrals are far below a panel's counts."""
    return not images.from_counts and bool(np.median(images.read(0, 0)[:, [0, -1]]) > _LEAST_OPEN_BEAM_COUNTS)


def checked_finite(image: Pixels, name: str, realization: int, view: int) -> Floats:
    """The image as float32."""
    if image.dtype.kind == "f" and not -_LARGEST_VALUE < float(image.min()) <= float(image.max()) < _LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(image, dtype=float) < _LARGEST_VALUE))[0]
        raise InputError(
            f"{name}: realization {realization}, view {view} has NaN, infinite or huge pixels, the first at row "
            f"{row}, column {column} ({image[row, column]:.3g}). Fill them in, crop them away or rescale."
        )
    return np.asarray(image, dtype=np.float32)
