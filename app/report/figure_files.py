"""A figure as a file of its own."""

from pathlib import Path

from matplotlib.figure import Figure

from tomobench.core.errors import InputError

_SUFFIXES = (".png", ".pdf", ".svg")


def save_figure(figure: Figure, path: Path, *, simulated: bool) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(_SUFFIXES)}.")
    if simulated:
        figure.suptitle("Simulated data", x=0.01, horizontalalignment="left", fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
