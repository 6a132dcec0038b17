"""What the detector drivers share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tomobench.core.arrays import Pixels
from tomobench.core.errors import DeviceError
from tomobench.core.panel import Panel

PlainCrop: TypeAlias = tuple[tuple[int | None, ...], ...]
"""A crop in a form that can be recorded."""


def plain_crop(crop: tuple[slice, slice]) -> PlainCrop:
    return tuple((part.start, part.stop, part.step) for part in crop)


def cropped(frame: Pixels, crop: PlainCrop) -> NDArray[np.uint16]:
    """A copy that outlives `frame`. Signed 16-bit pixels wrap round to the unsigned values that they stand for."""
    return frame[tuple(slice(*part) for part in crop)].astype(np.uint16)


def check_shape(device: str, shape: tuple[int, ...], panel: Panel) -> None:
    if shape != panel.frame_shape:
        raise DeviceError(
            f"{device}: frames have {shape[0]} rows by {shape[1]} columns, but the bench file gives "
            f"{panel.frame_shape[0]} by {panel.frame_shape[1]}. Correct rows, columns or binning under [panel], "
            "or the detector's own binning."
        )


def overrun(device: str, late_s: float) -> str:
    """The fault of a frame that was ended after its window."""
    return (
        f"{device}: the exposure ran {late_s:.2f} s past the frame's window. If a person makes it, raise the "
        "generator's reaction_s; otherwise close other programs on this computer."
    )
