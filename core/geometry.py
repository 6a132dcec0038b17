"""Where the source, the rotation axis and the pixels are.

Projections are `[view, row, column]` and volumes `[z, y, x]`, both centred; z is the rotation axis and runs with the
row index. At view angle t, a point lands at column coordinate SDD (x cos t + y sin t) / (SAD - x sin t + y cos t).
"""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.settings import Settings

Distance = Annotated[float, Field(ge=0.01, le=10**9)]
Offset = Annotated[float, Field(ge=-(10**5), le=10**5)]
PITCH_RANGE_MM = (1e-6, 1000)
Pitch = Annotated[float, Field(ge=PITCH_RANGE_MM[0], le=PITCH_RANGE_MM[1])]


class _Distances(Settings):
    sad_mm: Distance
    """Source to rotation axis."""
    sdd_mm: Distance
    """Source to detector."""
    row_offset_mm: Offset = 0.0
    column_offset_mm: Offset = 0.0
    """The detector coordinates of the image's centre; the central ray lands at (0, 0)."""

    @model_validator(mode="after")
    def _detector_is_beyond_the_axis(self) -> Self:
        if self.sdd_mm < self.sad_mm:
            raise ValueError(f"sdd_mm ({self.sdd_mm:g}) is less than sad_mm ({self.sad_mm:g}). Are they swapped?")
        return self

    @property
    def magnification(self) -> float:
        return self.sdd_mm / self.sad_mm


class Geometry(_Distances):
    """The cone beam of a set of images."""

    pitch_mm: Pitch
    """Between pixel centres on the detector, after any binning."""

    def rows_mm(self, rows: int) -> Floats:
        """The detector coordinate of each row's centre."""
        return (np.arange(rows) - (rows - 1) / 2) * self.pitch_mm + self.row_offset_mm

    def columns_mm(self, columns: int) -> Floats:
        """The detector coordinate of each column's centre."""
        return (np.arange(columns) - (columns - 1) / 2) * self.pitch_mm + self.column_offset_mm

    def project(self, xyz_mm: ArrayLike, angle_deg: ArrayLike) -> tuple[Floats, Floats]:
        """The (row, column) detector coordinates, in mm, of points `[..., (x, y, z)]`."""
        x, y, z = np.moveaxis(np.asarray(xyz_mm, dtype=float), -1, 0)
        angle = np.radians(angle_deg)
        scale = self.sdd_mm / (self.sad_mm - x * np.sin(angle) + y * np.cos(angle))
        return scale * z, scale * (x * np.cos(angle) + y * np.sin(angle))

    def of_window(self, window: tuple[slice, slice], shape: tuple[int, int]) -> "Geometry":
        """The geometry of `image[window]`, for an image of this geometry and `shape`."""
        offsets = {
            "row_offset_mm": float(self.rows_mm(shape[0])[window[0]].mean()),
            "column_offset_mm": float(self.columns_mm(shape[1])[window[1]].mean()),
        }
        return self.model_copy(update=offsets)


class Mounting(_Distances):
    """A bench's `[geometry]`: its distances, and how its hardware maps onto the convention above."""

    entrance_mm: PositiveFloat | None = None
    """Source to the phantom's entrance surface, where dose is stated. The default is the axis."""
    probe_mm: PositiveFloat | None = None
    """Source to the exposure probe. The default is the entrance."""
    probe_factor: PositiveFloat = 1.0
    """Kerma on the central ray over kerma at the probe's place beside the field, at equal distance."""
    flip_rows: bool = False
    flip_columns: bool = False
    stage_direction: Literal[1, -1] = 1
    stage_zero_deg: float = 0.0
    """The stage reads `stage_zero_deg + stage_direction * view angle`."""

    @property
    def source_to_entrance_mm(self) -> float:
        return self.entrance_mm or self.sad_mm

    @property
    def entrance_over_probe(self) -> float:
        """Refers a probe reading to the phantom's entrance."""
        return self.probe_factor * ((self.probe_mm or self.source_to_entrance_mm) / self.source_to_entrance_mm) ** 2

    @property
    def flips(self) -> tuple[slice, slice]:
        """`frame[flips]` turns the panel's order into ours, and back."""
        return slice(None, None, -1 if self.flip_rows else 1), slice(None, None, -1 if self.flip_columns else 1)

    def stage_angle_deg(self, view_deg: float) -> float:
        return self.stage_zero_deg + self.stage_direction * view_deg

    def view_angle_deg(self, stage_deg: float) -> float:
        return self.stage_direction * (stage_deg - self.stage_zero_deg)


class Crop(Settings):
    """The part of the panel that is kept: centred, unless its first row or column is given."""

    rows: PositiveInt
    columns: PositiveInt
    first_row: int | None = Field(default=None, ge=0)
    first_column: int | None = Field(default=None, ge=0)

    def window(self, shape: tuple[int, int]) -> tuple[slice, slice]:
        """The slices that cut this crop from a frame of `shape`."""
        top = (shape[0] - self.rows) // 2 if self.first_row is None else self.first_row
        left = (shape[1] - self.columns) // 2 if self.first_column is None else self.first_column
        if min(top, left) < 0 or top + self.rows > shape[0] or left + self.columns > shape[1]:
            raise InputError(
                f"crop: {self.rows} rows by {self.columns} columns do not fit at that place on a panel of "
                f"{shape[0]} by {shape[1]}. Make the crop smaller."
            )
        return slice(top, top + self.rows), slice(left, left + self.columns)
