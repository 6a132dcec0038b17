"""Known signals in each view, and the part of the images that follows them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import fft

from tomobench.analysis.images import Images, holds_counts
from tomobench.core import physics
from tomobench.core.arrays import Floats, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats import read_stack
from tomobench.core.geometry import Geometry

DIAMETERS_MM = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0)
AMPLITUDE = 0.01
MAX_SIGNALS = 200
PAPER_REGION = 37
_FINE = 5  # samples a pixel before blurring; odd, so that one lies on the pixel's centre
_MARGIN = 8  # pixels, so that blur does not wrap around
_FAR_MM = 1e5


@dataclass(frozen=True)
class Signals:
    """Signals that share one region in each view."""

    pixels: Floats
    """`[signal, view, row, column]`, in the units of the images."""
    labels: tuple[str, ...]
    diameters_mm: tuple[float, ...] | None = None
    offsets: Floats | None = None
    """`[view, (row, column)]`: whole pixels from the images' centre to the region's. None is the centre."""
    notes: tuple[str, ...] = ()

    @property
    def region(self) -> tuple[int, int]:
        return self.pixels.shape[2], self.pixels.shape[3]

    @property
    def unknowns(self) -> int:
        """The values in one region, over all views."""
        return int(self.pixels[0].size)


SignalSource: TypeAlias = Signals | Pixels | str | Path | None


def sphere_signals(
    images: Images,
    *,
    diameters_mm: Sequence[float] = DIAMETERS_MM,
    amplitude: float = AMPLITUDE,
    region: int | None = None,
    position_mm: Sequence[float] = (0.0, 0.0, 0.0),
    blur: bool = True,
) -> Signals:
    """The shadows of spheres at (x, y, z) `position_mm`, each with a line integral of `amplitude` through its centre.

    They are blurred by the panel's MTF if the images carry a panel. The side of the `region` is by default the 37
    pixels of Park et al. 2010, or more where the largest shadow needs it (47 on their bench).
    """
    geometry, angles_deg = _viewing(images, position_mm)
    if not 0 < len(diameters_mm) <= MAX_SIGNALS or not all(
        0 < size < math.inf for size in (*diameters_mm, abs(amplitude))
    ):
        raise InputError(f"Give 1 to {MAX_SIGNALS} diameters above 0 mm, and an amplitude that is not 0.")
    shadow_pixels = max(diameters_mm) * geometry.magnification / geometry.pitch_mm
    if region is None:
        # In clutter the rim is what gives a sphere away, so the region holds it, its blur and a little more.
        roomy = max(PAPER_REGION, int(min(0.56 * shadow_pixels, 1e9)) * 2 + 3)
        region = roomy if shadow_pixels > min(images.shape[2:]) else min(roomy, *images.shape[2:])
    if not 0 < region <= min(images.shape[2:]):
        raise InputError(
            f"{images.name}: a region of {region} pixels, for spheres up to {shadow_pixels:.0f} pixels across, "
            f"does not fit in images of {images.shape[2]} x {images.shape[3]}. "
            "Check the pitch, or choose --diameters-mm or --region."
        )
    centre_mm = np.array([geometry.row_offset_mm, geometry.column_offset_mm])
    shadows_mm = np.stack(np.broadcast_arrays(*geometry.project(position_mm, angles_deg)), axis=-1)
    offsets = np.round((shadows_mm - centre_mm) / geometry.pitch_mm)
    transfer = _transfer(images, geometry.pitch_mm, region) if blur else None
    pixels = np.empty((len(diameters_mm), len(angles_deg), region, region))
    for view, (row_mm, column_mm) in enumerate(centre_mm + offsets * geometry.pitch_mm):
        local = geometry.model_copy(update={"row_offset_mm": row_mm, "column_offset_mm": column_mm})
        for signal, diameter_mm in enumerate(diameters_mm):
            paths_mm = _shadow(position_mm, diameter_mm, local, float(angles_deg[view]), region, transfer)
            pixels[signal, view] = paths_mm * amplitude / diameter_mm
    if not pixels.any(axis=(1, 2, 3)).all():
        raise InputError(
            f"A sphere of {min(diameters_mm):g} mm falls between pixels of {geometry.pitch_mm:g} mm. Check the pitch, "
            "or choose --diameters-mm."
        )
    notes = [
        f"Signals are spheres with a peak of {amplitude:g}, in regions of {region} x {region} pixels, "
        + ("left sharp" if transfer is None else "blurred by the MTF of the bench file's panel")
        + ("." if images.geometry else " and not magnified, because the images give no geometry.")
    ]
    if shadow_pixels > region:
        notes.append(f"The region cuts off the rim of the {max(diameters_mm):g} mm sphere, which lowers its SNR.")
    if amplitude == AMPLITUDE and holds_counts(images):
        notes.append(
            f"The images seem to hold counts, so that peak is {amplitude:g} of a count. Give --amplitude in their own "
            "units, or make line integrals with tomobench import."
        )
    labels = tuple(f"{diameter_mm:g} mm" for diameter_mm in diameters_mm)
    return Signals(pixels, labels, tuple(map(float, diameters_mm)), offsets, tuple(notes))


def signals_for(images: Images, signal: SignalSource = None) -> Signals:
    """Checked signals: the default spheres, or a file or array `[(signal, view,) (view,) row, column]`.

    One view's signal serves for every view.
    """
    if signal is None:
        return sphere_signals(images)
    if isinstance(signal, str | Path):
        signal = np.asarray(read_stack(signal).pixels)
    signals = signal if isinstance(signal, Signals) else _from_array(np.asarray(signal))
    count, views, rows, columns = signals.pixels.shape
    if views not in (1, images.shape[1]) or rows > images.shape[2] or columns > images.shape[3]:
        raise InputError(
            f"A signal of {views} view(s) of {rows} x {columns} does not fit {images.name}, which has "
            f"{images.shape[1]} view(s) of {images.shape[2]} x {images.shape[3]}. A signal is [(view,) row, column]."
        )
    if not (np.isfinite(signals.pixels).all() and signals.pixels.any(axis=(1, 2, 3)).all()):
        raise InputError("The signal is zero everywhere, or has NaN or infinite pixels. Give present minus absent.")
    return replace(signals, pixels=np.broadcast_to(signals.pixels, (count, images.shape[1], rows, columns)).copy())


def following(images: Images, signals: Signals, field: tuple[int, int] | None = None) -> Images:
    """The images cropped so that the signal's place, and each place beside it, is the same in all views.

    The crop is as large as the views allow, or else `field`, as nearly centred on the signal as it can be.
    """
    size = np.array(images.shape[2:])
    offsets = np.zeros((images.shape[1], 2), int) if signals.offsets is None else signals.offsets.astype(int)
    if (2 * np.abs(offsets) + signals.region > size).any():
        raise InputError(f"{images.name}: the signal's region leaves the images in some view. Move it nearer the axis.")
    shifts = offsets - offsets.min(axis=0)
    common = size - shifts.max(axis=0)
    rows, columns = (common if field is None else np.minimum(field, common)).tolist()
    spare = common - (rows, columns)
    corners = shifts + np.clip((size - (rows, columns)) // 2 + offsets.min(axis=0), 0, spare)

    def read(realization: int, view: int) -> Floats:
        top, left = corners[view]
        return images.read(realization, view)[top : top + rows, left : left + columns]

    return replace(images, shape=(*images.shape[:2], rows, columns), read=read, geometry=None)


def regions_of(views: Floats, region: tuple[int, int]) -> Floats:
    """`[region, value]`: as many regions as fit side by side in the middle of `[view, row, column]`."""
    down, across = views.shape[1] // region[0], views.shape[2] // region[1]
    top, left = views.shape[1] % region[0] // 2, views.shape[2] % region[1] // 2
    middle = views[:, top : top + down * region[0], left : left + across * region[1]]
    return middle.reshape(-1, down, region[0], across, region[1]).transpose(1, 3, 0, 2, 4).reshape(down * across, -1)


def _from_array(array: Pixels) -> Signals:
    if not 2 <= array.ndim <= 4 or array.size == 0 or array.dtype.kind not in "fiub":
        raise InputError(f"A signal is real numbers as [(view,) row, column], not {array.dtype} {array.shape}.")
    pixels = array[(np.newaxis,) * (4 - array.ndim)].astype(float)
    if len(pixels) > MAX_SIGNALS:
        raise InputError(f"There are {len(pixels)} signals, and the limit is {MAX_SIGNALS}. Give fewer at a time.")
    return Signals(pixels, ("signal",) if len(pixels) == 1 else tuple(f"signal {i}" for i in range(len(pixels))))


def _viewing(images: Images, position_mm: Sequence[float]) -> tuple[Geometry, Floats]:
    """The geometry and the angles. A sphere on the axis looks the same at any angle, so it needs only a pitch."""
    if len(position_mm) != 3 or not np.isfinite(position_mm).all():
        raise InputError("A position is three numbers in mm: x, y, z.")
    if any(position_mm[:2]) and (images.geometry is None or images.angles_deg is None):
        raise InputError(f"{images.name} gives no geometry and angles, so the spheres must lie on the axis.")
    angles_deg = np.zeros(images.shape[1]) if images.angles_deg is None else images.angles_deg
    if images.geometry is not None:
        return images.geometry, np.resize(angles_deg, images.shape[1])
    if images.pitch_mm is None:
        raise InputError(f"{images.name} gives no pixel pitch. Add --pitch-mm for spheres, or give --signal.")
    return Geometry(sad_mm=_FAR_MM, sdd_mm=_FAR_MM, pitch_mm=images.pitch_mm), np.zeros(images.shape[1])


def _transfer(images: Images, pitch_mm: float, region: int) -> Floats | None:
    """The presampling MTF on the fine grid of `_shadow`, if the images know their panel."""
    if images.apparatus is None or images.kv is None:
        return None
    model = physics.panel_model(images.apparatus.panel, physics.tube_spectrum(images.apparatus.beam, images.kv))
    side = fft.next_fast_len((region + 2 * _MARGIN) * _FINE, True)
    return model.mtf(fft.rfftfreq(side, pitch_mm / _FINE), fft.fftfreq(side, pitch_mm / _FINE)[:, np.newaxis])


def _shadow(
    position_mm: Sequence[float],
    diameter_mm: float,
    geometry: Geometry,
    angle_deg: float,
    region: int,
    transfer: Floats | None,
) -> Floats:
    if transfer is None:
        return physics.sphere_paths_mm(position_mm, diameter_mm, geometry, (region, region), angle_deg=angle_deg)
    fine, side = geometry.model_copy(update={"pitch_mm": geometry.pitch_mm / _FINE}), (region + 2 * _MARGIN) * _FINE
    sharp = physics.sphere_paths_mm(position_mm, diameter_mm, fine, (side, side), angle_deg=angle_deg)
    grid = (len(transfer),) * 2
    centres = slice(_MARGIN * _FINE + _FINE // 2, side - _MARGIN * _FINE, _FINE)
    return np.asarray(fft.irfft2(fft.rfft2(sharp, grid) * transfer, grid)[centres, centres])
