"""Three slices through a reconstruction."""

import numpy as np
from matplotlib.figure import Figure

from tomobench.analysis.reconstruction import Reconstruction
from tomobench.app.report.plots import new_figure

_PLANES = (("Axial", 1, 2), ("Coronal", 0, 2), ("Sagittal", 0, 1))  # with the axes that run down and across


def volume_figure(result: Reconstruction) -> Figure:
    """On one grey scale. A volume that is a single slice shows only that."""
    grid = result.grid
    planes = list(zip(_PLANES, result.central_slices, strict=True))
    planes = [plane for plane in planes if min(plane[1].shape) > 1] or planes[:1]
    low, high = np.percentile(np.concatenate([image.ravel() for _, image in planes]), [0.5, 99.8])
    figure, panels = new_figure(1, len(planes), width_in=1.6 + 3.4 * len(planes), height_in=3.8)
    edges_mm = [(axis[0] - grid.voxel_mm / 2, axis[-1] + grid.voxel_mm / 2) for axis in grid.axes_mm]
    for panel, ((name, down, across), image) in zip(panels, planes, strict=True):
        normal = 3 - down - across
        drawn = panel.imshow(image, cmap="gray", vmin=low, vmax=high, extent=(*edges_mm[across], *edges_mm[down][::-1]))
        title = f"{name}, {'zyx'[normal]} = {grid.axes_mm[normal][grid.shape[normal] // 2]:.1f} mm"
        panel.set(title=title, xlabel=f"{'zyx'[across]} (mm)", ylabel=f"{'zyx'[down]} (mm)")
        panel.grid(visible=False)
    figure.colorbar(drawn, ax=panels, label=result.units, shrink=0.8)
    return figure
