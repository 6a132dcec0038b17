"""What a session says about itself. It is the journal's first entry, and every series file has a copy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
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
            header._check()
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, SyntaxError) as error:
            raise InputError(
                f"{source}: the first line of its journal is damaged ({error}). Restore it from a copy."
            ) from None
        if any(separator in layout.name for layout in series for separator in "/\\:"):
            raise InputError(f"{source}: a series name in its journal points outside the session.")
        return header

    def _check(self) -> None:
        """By hand, since `info` should not wait for pydantic to load."""
        names, tables = [one.name for one in self.series], (self.geometry, self.protocol, self.bench)
        numbers = [self.pitch_mm, *(value for one in self.series for value in (one.kv, one.air_kerma_ugy))]
        texts = [self.title, self.created, self.software, *self.declared, *names]
        counts = [self.seed, *(value for one in self.series for value in (one.realizations, one.slots))]
        sound = {
            "frame_shape": len(self.frame_shape) == 2 and all(type(n) is int and n > 0 for n in self.frame_shape),
            "dtype": np.dtype(self.dtype).kind in "fiu",
            "a series": names and all(one.host in (None, *names) and one.angles_deg for one in self.series),
            "an angle": all(math.isfinite(angle) for one in self.series for angle in one.angles_deg),
            "a pitch, kV or dose": all(value is None or 0 < value < math.inf for value in numbers),
            "a name": all(isinstance(text, str) for text in texts + [one.phantom or "" for one in self.series]),
            "a count": all(type(count) is int and count >= 0 for count in counts),
            "a table": all(table is None or isinstance(table, dict) for table in tables),
            "a flag": type(self.line_integrals) is type(self.simulated) is bool,
        }
        for what in (what for what, is_sound in sound.items() if not is_sound):
            raise ValueError(f"{what} makes no sense")

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.frame_shape) * np.dtype(self.dtype).itemsize

    @property
    def disk_bytes(self) -> int:
        return self.frame_bytes * sum(layout.slots for layout in self.series if layout.host is None)
