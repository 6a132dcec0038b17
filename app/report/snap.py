"""The preview of an alignment exposure."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle

from tomobench.app.report.plots import COLOURS, new_figure, show_image
from tomobench.studies.commissioning import Snap


def write_snap_preview(snap: Snap) -> Path:
    """Write preview.png into the snap's session."""
    figure, (whole, cropped) = new_figure(1, 2, height_in=4.6, width_in=11, width_ratios=(4, 3))
    brightness = np.log(np.maximum(snap.counts, 1))
    panels = (
        (whole, (slice(None), slice(None)), "Whole panel. The probe's shadow must lie outside the box"),
        (cropped, snap.crop, f"The crop: {snap.saturated[snap.crop].mean():.2%} saturated (red)"),
    )
    for axes, part, title in panels:
        darkest, brightest = np.percentile(brightness[part], (0.5, 99.5))
        show_image(axes, brightness[part], title, vmin=darkest, vmax=brightest)
        red = np.ma.masked_equal(snap.saturated[part], False)
        axes.imshow(red, cmap=ListedColormap(["red"]), interpolation="nearest")
    rows, columns = snap.crop
    size = columns.stop - columns.start, rows.stop - rows.start
    whole.add_patch(Rectangle((columns.start - 0.5, rows.start - 0.5), *size, fill=False, color=COLOURS[4], lw=1.5))
    figure.suptitle(f"{snap.technique}; {snap.air_kerma_ugy:.3g} uGy at the entrance")
    path = snap.session.folder / "preview.png"
    figure.savefig(path, dpi=110)
    return path
