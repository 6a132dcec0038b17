"""The regions of a study: from files of them, from a volume and a list of places, or from a session."""

from pathlib import Path

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.formats import RawLayout, read_stack
from tomobench.core.progress import Progress, silent
from tomobench.core.tables import read_table
from tomobench.studies.afc.study import Regions

_MAX_SIDE = 512
_MAX_PIXELS = 250_000_000


def regions_from_files(
    present: str | Path, absent: str | Path, *, signal: str | Path | None = None, raw: RawLayout | None = None
) -> Regions:
    """From two stacks in any supported format. The condition takes the name of `present`."""

    def loaded(source: str | Path) -> Floats:
        frames = read_stack(source, raw=raw).frames
        if max(frames.image_shape) > _MAX_SIDE or frames.size > _MAX_PIXELS:
            raise InputError(
                f"{source} holds {frames.shape}, past the limits of {_MAX_SIDE} pixels a side and {_MAX_PIXELS:,} in "
                "all. Cut out regions around the signal's place."
            )
        return np.asarray(frames, dtype=np.float32)

    known = None if signal is None else loaded(signal)
    if known is not None and len(known) > 1:
        raise InputError(f"{signal} holds {len(known)} images. Give one image of the signal.")
    name = Path(present).absolute().name
    return Regions(loaded(present), loaded(absent), condition=name, signal=None if known is None else known[0])


def regions_from_volume(
    volume: str | Path, sites: str | Path, *, voxel_mm: float, size: int = 70, raw: RawLayout | None = None
) -> list[Regions]:
    """Coronal (x-z) regions of a centred `[z, y, x]` volume, one `Regions` for each task.

    `sites` is a table with the columns x_mm, y_mm, z_mm, truth and, if there are several tasks, task.
    """
    voxels = read_stack(volume, raw=raw).pixels
    if voxels.ndim != 3 or not 0 < voxel_mm < np.inf or not 2 <= size <= _MAX_SIDE:
        raise InputError(
            f"Give a volume [z, y, x], a voxel above 0 mm and a size from 2 to {_MAX_SIDE}, not {voxels.shape} "
            f"({volume}), {voxel_mm} and {size}."
        )
    table = read_table(Path(sites), ["x_mm", "y_mm", "z_mm", "truth"], optional=["task"])
    if len(table) * size**2 > _MAX_PIXELS:
        raise InputError(f"{sites} makes over {_MAX_PIXELS:,} pixels of regions. List fewer sites.")
    axes, sides = ("z_mm", "y_mm", "x_mm"), np.array([size, 1, size])
    centres = np.column_stack([table.numbers(axis) for axis in axes]) / voxel_mm
    corners = np.floor(centres + (voxels.shape - sides) / 2 + 0.5)
    for row, axis in np.argwhere((corners < 0) | (corners + sides > voxels.shape))[:1]:
        raise table.error(row, axes[axis], f"puts the region outside {volume}. Delete the row, or lower --size.")
    cut = np.empty((len(table), size, size), np.float32)
    z, y, x = corners.astype(int).T
    for level in range(z.min(), z.max() + size):  # each slice is read once, however many regions cross it
        crossing = np.flatnonzero((z <= level) & (level < z + size))[:, np.newaxis]
        if crossing.size:
            cut[crossing[:, 0], level - z[crossing[:, 0]]] = voxels[level][y[crossing], x[crossing] + np.arange(size)]
    present = table.truths("truth")
    tasks = np.array(table.texts("task") if "task" in table else ["signal"] * len(table))
    name = Path(volume).absolute().name
    return [
        Regions(cut[present & (tasks == task)], cut[~present & (tasks == task)], task, name, pitch_mm=voxel_mm)
        for task in dict.fromkeys(tasks.tolist())
    ]


def regions_from_session(session: str | Path, *, progress: Progress = silent) -> list[Regions]:
    """Every task embedded in the session's phantoms, reconstructed from every series: 70 x 70, as in the paper."""
    from tomobench.analysis.sources import load_series
    from tomobench.studies.gang2011 import regions_by_task, task_labels

    wanted = [images for images in load_series(session).values() if task_labels(images)]
    if not wanted:
        raise InputError(
            f"No phantom of {session} has labelled objects, so their places are not known. Reconstruct a volume, and "
            "give it with --sites."
        )
    found: list[Regions] = []
    for done, images in enumerate(wanted, start=1):
        found += (
            Regions(cut.present, cut.absent, task, images.name, cut.signal, cut.voxel_mm, images.simulated)
            for task, cut in regions_by_task(images, task_labels(images)).items()
        )
        progress("Reconstructing regions", done, len(wanted))
    return found
