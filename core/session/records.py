"""What is stored beside each frame."""

import math
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class FrameKind(IntEnum):
    """NXtomo's image keys."""

    PROJECTION = 0
    FLAT = 1
    DARK = 2


INVALID_KEY = 3


class FrameState(IntEnum):
    EMPTY = 0
    GOOD = 1
    REJECTED = 2
    """It failed a check; the journal says which."""
    SET_ASIDE = 3
    """Sound, but its realization was interrupted and taken again."""
    WITNESS = 4
    """Taken to confirm the brightness of the next frame."""


class Use(NamedTuple):
    """A frame's place in one series. Darks and flats have no realization or view."""

    series: str
    realization: int = -1
    view: int = -1


@dataclass(frozen=True)
class FrameRecord:
    """A value that is not known is NaN. Angles are view angles, and kerma is at the phantom's entrance."""

    kind: FrameKind
    step: int = -1
    time_s: float = math.nan
    requested_angle_deg: float = math.nan
    angle_deg: float = 0.0
    requested_kv: float = math.nan
    kv: float = math.nan
    requested_mas: float = math.nan
    ma: float = math.nan
    exposure_ms: float = math.nan
    requested_air_kerma_ugy: float = math.nan
    air_kerma_ugy: float = math.nan
    integration_s: float = math.nan
    mean_counts: float = math.nan

    @classmethod
    def from_row(cls, row: np.void) -> "FrameRecord":
        values = {field.name: row[field.name].item() for field in fields(cls)}
        return cls(**{**values, "kind": FrameKind(values["kind"])})


ROW = np.dtype(
    [
        ("state", "u1"),
        ("image_key", "u1"),
        ("in_series", "u1"),  # 0 where the slot holds a frame of another series with the same host
        ("leg", "<i4"),  # 1 for the first run, and one more for each resume
        ("serial", "<i4"),  # counts the session's frames from 1
        ("realization", "<i4"),
        ("view", "<i4"),
        ("crc32", "<u4"),
        ("kind", "u1"),
        ("step", "<i4"),
        *((field.name, "<f8") for field in fields(FrameRecord) if field.type is float),
    ]
)
"""One slot's metadata. In the file each field is a dataset of its own."""
