"""What a session says about itself. It is the journal's first entry, and every series file has a copy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from math import prod
from typing import Any

import numpy as np

from tomobench.core.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SeriesLayout:
    name: str
    """Also its file's name, without `.h5`."""
    angles_deg: tuple[float, ...]
    realizations: int
    slots: int
    """Room for this many frames at first: darks, flats and spares too."""
    host: str | None = None
    """The series whose file holds the pixels, where exposures are shared. Its slots are this series' slots."""
    phantom: str | None = None
    kv: float | None = None
    air_kerma_ugy: float | None = None
    """Asked for, at the entrance, for one realization."""


@dataclass(frozen=True)
class Header:
    title: str
    series: tuple[SeriesLayout, ...]
    frame_shape: tuple[int, int]
    dtype: str = "uint16"
    line_integrals: bool = False
    """The pixels are ready for use, and need no darks, flats or logarithm."""
    pitch_mm: float | None = None
    geometry: dict[str, Any] | None = None
    """A `Geometry` for the stored, cropped frames."""
    protocol: dict[str, Any] | None = None
    bench: dict[str, Any] | None = None
    """The bench file, which includes the tables of an `Apparatus`."""
    seed: int = 0
    simulated: bool = False
    declared: tuple[str, ...] = ()
    """The roles whose values are a person's word, not a measurement."""
    replay_of: str | None = None
    created: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    software: str = field(default_factory=lambda: f"tomobench {version('tomobench')}")
    format_version: int = FORMAT_VERSION

    @classmethod
    def from_table(cls, table: Mapping[str, Any], source: str) -> "Header":
        try:
            if table["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{source} is in session format {table['format_version']}, and this tomobench reads formats up "
                    f"to {FORMAT_VERSION}. Upgrade tomobench."
                )
            series = tuple(SeriesLayout(**{**one, "angles_deg": tuple(one["angles_deg"])}) for one in table["series"])
            tuples: dict[str, Any] = {key: tuple(table[key]) for key in ("frame_shape", "declared")}
            header = cls(**{**table, **tuples, "series": series})
        except (KeyError, TypeError) as error:
            raise InputError(f"{source}: the first line of its journal is damaged ({error}).") from None
        if any(separator in layout.name for layout in series for separator in "/\\:"):
            raise InputError(f"{source}: a series name in its journal points outside the session.")
        return header

    @property
    def frame_bytes(self) -> int:
        return prod(self.frame_shape) * np.dtype(self.dtype).itemsize

    @property
    def disk_bytes(self) -> int:
        return self.frame_bytes * sum(layout.slots for layout in self.series if layout.host is None)
