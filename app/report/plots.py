"""One look for every figure. Figures are built without pyplot, so they need no display."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")


def new_figure(
    rows: int = 1, columns: int = 1, *, height_in: float = 3.6, width_in: float = 9.0, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row."""
    figure = Figure(figsize=(width_in, height_in), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for panel in axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    return figure, axes


def show_image(axes: Axes, image: ArrayLike, title: str = "", **scale: Any) -> None:
    """A grey image without axes; `scale` goes to `imshow`."""
    axes.imshow(image, **{"cmap": "gray", **scale})
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()
