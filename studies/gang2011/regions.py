"""Coronal regions through a phantom's labelled objects, as readers see them (Gang et al. 2011, section II.C.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tomobench.analysis.cascade import Task, default_voxel_mm
from tomobench.analysis.images import Images
from tomobench.analysis.reconstruction import Grid, Scan, fdk, load_scan
from tomobench.core.arrays import Floats
from tomobench.core.physics import panel_model
from tomobench.core.progress import Progress, silent
from tomobench.studies.gang2011.inputs import PhantomInBeam

SIDE = 70
_MARGIN = 13  # pixels around a region's shadow
_TYPICAL_OFFSET = 0.21  # of a pixel: interpolation there blurs as much as it does on average


@dataclass(frozen=True)
class TaskRegions:
    """Regions are `[z, x]`, in 1/mm, with the object at their centre."""

    present: Floats
    """`[copy, z, x]`."""
    absent: Floats
    """Each is centred on the object that stands in for the signal: in clutter, a background sphere of its size."""
    signal: Floats
    """Present less absent without noise or clutter, for an object on the axis."""
    voxel_mm: float


def task_regions(images: Images, label: str, *, realization: int = 0, progress: Progress = silent) -> TaskRegions:
    """Reconstruct one task's regions from a session's series."""
    return regions_by_task(images, [label], realization=realization, progress=progress)[label]


def regions_by_task(
    images: Images, labels: Sequence[str], *, realization: int = 0, progress: Progress = silent
) -> dict[str, TaskRegions]:
    """As `task_regions`, for several tasks at the cost of one."""
    seen = PhantomInBeam(images)
    voxel_mm = default_voxel_mm(seen.pixel_mm)
    sites = {label: (seen.phantom.sites_mm(label), seen.phantom.absent_sites_mm(label)) for label in labels}
    centres = sorted({tuple(centre) for pair in sites.values() for centre in np.concatenate(pair).tolist()})
    grids = [Grid((SIDE, 1, SIDE), voxel_mm, centre) for centre in centres]
    slices = dict(zip(centres, fdk(load_scan(images, realization=realization), grids, progress=progress), strict=True))
    found = {}
    for label, pair in sites.items():
        present, absent = (np.array([slices[tuple(centre)][:, 0] for centre in part.tolist()]) for part in pair)
        found[label] = TaskRegions(present, absent, signal_image(seen, seen.task(label), voxel_mm), voxel_mm)
    return found


def signal_image(seen: PhantomInBeam, task: Task, voxel_mm: float, side: int = SIDE) -> Floats:
    """A symmetric task's shadows, blurred by the panel, and reconstructed from the scan's own angles."""
    offsets = dict.fromkeys(("row_offset_mm", "column_offset_mm"), _TYPICAL_OFFSET * seen.geometry.pitch_mm)
    geometry = seen.geometry.model_copy(update=offsets)
    pixels = 2 * round(side * voxel_mm / seen.pixel_mm / 2 + _MARGIN) + side % 2
    step = 0.5 / (pixels * seen.pixel_mm)
    f = (np.arange(2 * pixels) + 0.5) * step  # up to twice the Nyquist frequency
    on_panel = f / geometry.magnification
    down, waves = (
        2 * step * np.cos(2 * np.pi * np.outer(places_mm, on_panel))
        for places_mm in (geometry.rows_mm(pixels), geometry.columns_mm(pixels))
    )
    blur = panel_model(seen.apparatus.panel, seen.hardened).mtf(on_panel, on_panel[:, np.newaxis])
    tables = [(term.across, down @ (blur * term.upright(f, f[:, np.newaxis]))) for term in task.terms]
    round_shadow = sum(table for across, table in tables if across is None) @ waves.T

    def shadow(view: int) -> Floats:
        angle = np.radians(seen.angles_deg[view])
        others = (table * across(f * np.cos(angle), f * np.sin(angle)) @ waves.T for across, table in tables if across)
        return np.asarray(sum(others, round_shadow), np.float32)

    scan = Scan(shadow, (pixels, pixels), seen.angles_deg, geometry)
    return fdk(scan, [Grid((side, 1, side), voxel_mm)], extend_truncated=False)[0][:, 0]
