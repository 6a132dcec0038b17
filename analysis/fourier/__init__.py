"""The five Fourier observers, on measured or predicted spectra."""

from tomobench.analysis.fourier.display import Display
from tomobench.analysis.fourier.observers import OBSERVERS, Band, ImageObserver, image_observers, respond
from tomobench.analysis.fourier.performance import (
    az_from_dprime,
    dprime_from_az,
    dprime_from_proportion_correct,
    proportion_correct_from_dprime,
)

__all__ = [
    "OBSERVERS",
    "Band",
    "Display",
    "ImageObserver",
    "az_from_dprime",
    "dprime_from_az",
    "dprime_from_proportion_correct",
    "image_observers",
    "proportion_correct_from_dprime",
    "respond",
]
