"""The views to reconstruct, with their angles and geometry, and the grid to reconstruct them on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tomobench.analysis.images import ImageSource, holds_counts
from tomobench.analysis.reconstruction.orbit import Orbit
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats, Integers
from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.settings import validated
from tomobench.core.tables import read_angles

_LONGEST_SIDE = 8192


@dataclass(frozen=True)
class Grid:
    """Cubic voxels around a centre. A side of 1 makes a single slice."""

    shape: tuple[int, int, int]
    """(z, y, x), as the volume is indexed."""
    voxel_mm: float
    centre_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """(x, y, z), as points are written."""

    def __post_init__(self) -> None:
        if len(self.shape) != 3 or not all(1 <= side <= _LONGEST_SIDE for side in self.shape):
            raise InputError(f"The shape must be Z,Y,X, each from 1 to {_LONGEST_SIDE} voxels, not {self.shape}.")
        if not 1e-6 <= self.voxel_mm <= 1e3:
            raise InputError(f"The voxel size must be between 0.000001 and 1000 mm, not {self.voxel_mm}.")
        if len(self.centre_mm) != 3 or not all(abs(value) < 1e6 for value in self.centre_mm):
            raise InputError(f"The centre must be X,Y,Z in mm, not {self.centre_mm}.")

    @cached_property
    def axes_mm(self) -> tuple[Floats, ...]:
        """The voxels' z, y and x coordinates."""
        sides = zip(self.shape, self.centre_mm[::-1], strict=True)
        return tuple((np.arange(side) - (side - 1) / 2) * self.voxel_mm + centre for side, centre in sides)

    @property
    def radius_mm(self) -> float:
        """The furthest that a voxel lies from the rotation axis."""
        return math.hypot(*(np.abs(axis).max() for axis in self.axes_mm[1:]))

    def slab(self, slices: slice) -> "Grid":
        z_mm = self.axes_mm[0][slices]
        return Grid((len(z_mm), *self.shape[1:]), self.voxel_mm, (*self.centre_mm[:2], float(z_mm.mean())))


@dataclass(frozen=True)
class Scan:
    """One pass around the object, read a view at a time."""

    read: Callable[[int], Floats]
    """`read(view)`: line integrals `[row, column]`."""
    frame_shape: tuple[int, int]
    angles_deg: Floats
    geometry: Geometry

    @cached_property
    def orbit(self) -> Orbit:
        return Orbit.from_angles(self.angles_deg)

    def subset(self, views: Sequence[int] | Integers) -> "Scan":
        return replace(self, read=lambda index: self.read(int(views[index])), angles_deg=self.angles_deg[views])

    def with_column_offset(self, column_offset_mm: float) -> "Scan":
        return replace(self, geometry=self.geometry.model_copy(update={"column_offset_mm": column_offset_mm}))

    def binned(self, binning: int) -> "Scan":
        """Average squares of pixels, dropping any left over at the far sides. A single row stays one."""
        rows, columns = self.frame_shape
        if not 1 <= binning <= (columns // 2 if rows == 1 else min(rows, columns // 2)):
            raise InputError(f"Views of {rows} by {columns} pixels cannot be binned by {binning}.")
        if binning == 1:
            return self
        down = min(binning, rows)
        window = slice(rows - rows % down), slice(columns - columns % binning)

        def read(view: int) -> Floats:
            image = self.read(view)[window]
            lines = image.reshape(-1, down, image.shape[1]).mean(axis=1)
            return np.asarray(np.mean([lines[:, column::binning] for column in range(binning)], axis=0))

        geometry = self.geometry.of_window(window, self.frame_shape)
        geometry = geometry.model_copy(update={"pitch_mm": geometry.pitch_mm * binning})
        return Scan(read, (rows // down, columns // binning), self.angles_deg, geometry)

    def grid(
        self,
        *,
        shape: tuple[int, int, int] | None = None,
        voxel_mm: float | None = None,
        centre_mm: tuple[float, float, float] | None = None,
    ) -> Grid:
        """By default, what the detector sees at the axis, in voxels the size of a pixel there."""
        geometry, (rows, columns) = self.geometry, self.frame_shape
        pixel_mm = geometry.pitch_mm / geometry.magnification
        height_mm = geometry.row_offset_mm / geometry.magnification
        voxel = Grid((1, 1, 1), pixel_mm if voxel_mm is None else voxel_mm, centre_mm or (0.0, 0.0, height_mm))
        if shape is None:
            columns += 2 * round(abs(geometry.column_offset_mm) / geometry.pitch_mm)
            depth, side = (max(1, round(pixels * pixel_mm / voxel.voxel_mm)) for pixels in (rows, columns))
            shape = 1 if rows == 1 else depth, side, side
        return replace(voxel, shape=shape)


def load_scan(
    projections: ImageSource,
    *,
    realization: int = 0,
    angles_deg: ArrayLike | str | Path | None = None,
    sad_mm: float | None = None,
    sdd_mm: float | None = None,
    pitch_mm: float | None = None,
    row_offset_mm: float | None = None,
    column_offset_mm: float | None = None,
) -> Scan:
    """From a session, or line integrals `[view, row, column]`, or a sinogram `[view, column]`.

    The options supply what the source does not say, and override what it does.
    """
    images = load_images(projections, pitch_mm=pitch_mm, first_axis="view")
    realizations, views, rows, columns = images.shape
    if not 0 <= realization < realizations:
        raise InputError(f"{images.name} has realizations 0 to {realizations - 1}, not {realization}.")
    options = {"sad_mm": sad_mm, "sdd_mm": sdd_mm, "pitch_mm": images.pitch_mm}
    options |= {"row_offset_mm": row_offset_mm, "column_offset_mm": column_offset_mm}
    facts = images.geometry.model_dump() if images.geometry else {}
    facts |= {name: value for name, value in options.items() if value is not None}
    angles = images.angles_deg if angles_deg is None else read_angles(angles_deg)
    missing = [name for name in ("sad_mm", "sdd_mm", "pitch_mm") if name not in facts]
    if missing or angles is None:
        wanted = ", ".join("--" + name.replace("_", "-") for name in missing + ["angles_deg"] * (angles is None))
        raise InputError(f"{images.name} does not carry its geometry. Give {wanted}.")
    geometry = validated(Geometry, facts, "The geometry")
    if holds_counts(images):
        raise InputError(
            f"{images.name} holds counts, not line integrals. Use tomobench import, with --darks and --flats."
        )

    if views == 1 and rows == angles.size > 1:
        sinogram = images.read(realization, 0)
        return Scan(lambda view: sinogram[view : view + 1], (1, columns), angles, geometry)
    if angles.shape != (views,):
        raise InputError(
            f"{images.name} has {views} views of {rows} by {columns} pixels, but there are {angles.size} angles. "
            "Give one angle for each view, and the views as [view, row, column]."
        )
    return Scan(lambda view: images.read(realization, view), (rows, columns), angles, geometry)
