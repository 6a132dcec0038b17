"""Detectability from first principles: a bench, a dose and some tasks, asked about any scan."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from tomobench.analysis.cascade.chain import Chain
from tomobench.analysis.cascade.clutter import Clutter, PowerLaw, path_length_mm, vane_overlap_mm
from tomobench.analysis.cascade.grid import Grid
from tomobench.analysis.cascade.scan import Scan
from tomobench.analysis.cascade.slices import SliceSpectra, SliceTables
from tomobench.analysis.cascade.tasks import TASKS, Task
from tomobench.analysis.cascade.volume import Wedge, region_nps, wedge_spectra
from tomobench.analysis.fourier import OBSERVERS, Band, Display, respond
from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.physics import Spectrum, panel_model, tube_spectrum
from tomobench.core.progress import Progress, silent
from tomobench.core.settings import choices_hint, validated
from tomobench.core.threads import thread_map
from tomobench.core.units import UGY_PER_MR

DEFAULT_KV = 120.0
DEFAULT_DETECTOR_KERMA_UGY = 0.066 * UGY_PER_MR
FIELD_MM = 133.0
"""The width of the image whose FFT has the model's cells. Half of it is enough for surfaces."""
_CELLS = (16, 512)
_VOXEL_OVER_PITCH = (0.25, 4.0)

DPrimes: TypeAlias = dict[str, dict[str, float]]
"""By task, then by observer."""


@dataclass(frozen=True)
class Prediction:
    """For the coronal slice through the rotation axis."""

    dprime: DPrimes
    noise_sd_per_mm: float
    clutter_sd_per_mm: float


def detector_spectrum(
    apparatus: Apparatus, *, kv: float = DEFAULT_KV, air_kerma_ugy: float = DEFAULT_DETECTOR_KERMA_UGY
) -> Spectrum:
    """The bench's beam, scaled to the air kerma that reaches the panel in one view, behind the object."""
    if not 1e-9 <= air_kerma_ugy <= 1e9:
        raise InputError(f"The dose at the detector must be above 0, and is {air_kerma_ugy:g} uGy a view.")
    return tube_spectrum(apparatus.beam, kv, distance_mm=apparatus.geometry.sdd_mm).with_kerma(air_kerma_ugy)


def default_voxel_mm(pixel_mm: float) -> float:
    """The size of a pixel at the rotation axis, to two figures."""
    return float(f"{pixel_mm:.2g}")


class CascadeModel:
    """Stages 0 to 13. Building it makes the tables that all scans share, so keep it for as many as you can.

    `spectrum` is what reaches the panel in one view; `object_mm` is the clutter's width (x) and depth (y).
    With `off_axis_mm`, view aliasing is the mean for signals up to that far from the axis, not that on it.
    The defaults are those of Gang et al.
    """

    def __init__(
        self,
        apparatus: Apparatus,
        *,
        spectrum: Spectrum | None = None,
        tasks: Mapping[str, Task] = TASKS,
        clutter: Clutter | None = None,
        object_mm: tuple[float, float] = (200.0, 125.0),
        off_axis_mm: float = 0.0,
        display: Display | None = None,
        voxel_mm: float | None = None,
        filter: Literal["hann", "ramp"] = "hann",
        field_mm: float = FIELD_MM,
    ) -> None:
        if not all(1 <= size <= 10_000 for size in (*object_mm, field_mm)):
            raise InputError(f"The object {object_mm} and the field ({field_mm:g}) must measure 1 to 10000 mm.")
        if not (off_axis_mm == 0 or 0.01 <= off_axis_mm <= apparatus.geometry.sad_mm / 2):
            raise InputError(f"The signal cannot lie {off_axis_mm:g} mm off the axis. Give 0, or up to half the SAD.")
        if filter not in ("hann", "ramp"):
            raise InputError(f"There is no filter {filter}. Choose from: hann, ramp.")
        panel = panel_model(apparatus.panel, spectrum or detector_spectrum(apparatus))
        self.chain = Chain(panel, apparatus.geometry.magnification, filter)
        self.grid = _grid(self.chain.pitch_mm, voxel_mm, field_mm)
        self.tasks, self.clutter, self.object_mm = dict(tasks), clutter or PowerLaw(), object_mm
        self.display, self._fan = display or Display(), off_axis_mm / apparatus.geometry.sad_mm
        self._tables = SliceTables(self.chain, self.grid, self.tasks, self.clutter)
        frequency = np.hypot(self.grid.folded[:, np.newaxis], self.grid.folded).ravel()
        self._slice_band = Band(frequency, np.full(frequency.size, 4 * self.grid.step**2), self.grid.voxel_mm**-2)

    def slice_spectra(self, scan: Scan) -> SliceSpectra:
        return self._tables.spectra(scan, self._overlap_mm(scan, self.grid.along_vane))

    def predict(self, scan: Scan, observers: tuple[str, ...] = OBSERVERS) -> Prediction:
        """Slice detectability (Eqs. 8 to 12)."""
        spectra = self.slice_spectra(scan)
        return Prediction(
            self._dprimes(spectra.signals, spectra, self._slice_band, observers),
            math.sqrt(spectra.integral(spectra.noise)),
            math.sqrt(spectra.integral(spectra.clutter)),
        )

    def wedge(self, scan: Scan) -> Wedge:
        """The 3D spectra, with the generalized NEQ."""
        return wedge_spectra(self.chain, self.grid, scan, self.clutter, self._overlap_mm(scan, self.grid.folded))

    def volume_dprime(self, scan: Scan) -> DPrimes:
        """3D detectability (Eqs. 2 to 7). No eye filter is established in 3D; the slice's is applied to the radius."""
        wedge = self.wedge(scan)
        signals = {name: wedge.signal(task) for name, task in self.tasks.items()}
        return self._dprimes(signals, wedge, wedge.band, OBSERVERS)

    def volume_nps(self, scan: Scan, side: int = 64) -> Floats:
        """The NPS, without clutter, that cubes of `side` voxels would give: `[fz, fy, fx]` in the order of `fftn`."""
        return region_nps(self.chain, self.grid, scan, side)

    def surface(
        self,
        arcs_deg: Sequence[float],
        views: Sequence[int],
        *,
        observer: str = "NPWEi",
        redundancy: Literal["parker", "half"] = "parker",
        progress: Progress = silent,
    ) -> dict[str, Floats]:
        """Slice d' by task, `[views, arc]`, at a fixed dose a view."""
        scans = [
            validated(Scan, {"arc_deg": arc_deg, "views": count, "redundancy": redundancy}, "The scan")
            for count, arc_deg in itertools.product(views, arcs_deg)
        ]
        values = []
        with threadpool_limits(1):
            for prediction in thread_map(lambda scan: self.predict(scan, (observer,)), scans):
                values.append([dprime[observer] for dprime in prediction.dprime.values()])
                progress("Surface", len(values), len(scans))
        return dict(zip(self.tasks, np.transpose(values).reshape(len(self.tasks), len(views), -1), strict=True))

    def _overlap_mm(self, scan: Scan, fr: Floats) -> Floats:
        return vane_overlap_mm(scan, path_length_mm(scan, *self.object_mm), fr, self._fan)

    def _dprimes(
        self, signals: Mapping[str, Floats], spectra: SliceSpectra | Wedge, band: Band, observers: tuple[str, ...]
    ) -> DPrimes:
        for unknown in set(observers) - set(OBSERVERS):
            raise InputError(f"There is no observer {unknown}. {choices_hint(unknown, OBSERVERS)}")
        found: DPrimes = {name: {} for name in self.tasks}
        for in_clutter in {task.in_clutter for task in self.tasks.values()}:
            names = [name for name, task in self.tasks.items() if task.in_clutter == in_clutter]
            noise = spectra.noise + spectra.clutter if in_clutter else spectra.noise
            stack = np.array([signals[name] for name in names]).reshape(len(names), 1, -1)
            for observer, response in respond(stack, noise.reshape(1, 1, -1), band, self.display, observers).items():
                for name, dprime in zip(names, response.dprime.tolist(), strict=True):
                    found[name][observer] = dprime
        return found


def predict(apparatus: Apparatus, *, arc_deg: float, views: int, **options: Any) -> Prediction:
    """Slice detectability for one scan. The options are those of `CascadeModel`."""
    return CascadeModel(apparatus, **options).predict(validated(Scan, {"arc_deg": arc_deg, "views": views}, "The scan"))


def _grid(pitch_mm: float, voxel_mm: float | None, field_mm: float) -> Grid:
    voxel_mm = default_voxel_mm(pitch_mm) if voxel_mm is None else voxel_mm
    smallest, largest = (ratio * pitch_mm for ratio in _VOXEL_OVER_PITCH)
    if not smallest <= voxel_mm <= largest:
        raise InputError(
            f"The model covers voxels of {smallest:.3g} to {largest:.3g} mm for this panel, not {voxel_mm:g}. "
            "For larger ones, bin the panel."
        )
    periods = math.ceil(voxel_mm / pitch_mm - 0.1)
    return Grid(voxel_mm, int(np.clip(round(field_mm / (2 * voxel_mm)), _CELLS[0], _CELLS[1] // periods)), periods)
