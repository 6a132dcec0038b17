from .display import Display
from .observers import OBSERVERS, Band, ImageObserver, image_observers, respond
from .performance import az_from_dprime, dprime_from_az, dprime_from_proportion_correct, proportion_correct_from_dprime
from .projections import fourier_observers
from .regions import VolumeDetectability, spectrum_observers, volume_observers
from .result import FourierDetectability

__all__ = [
    "OBSERVERS",
    "Band",
    "Display",
    "FourierDetectability",
    "ImageObserver",
    "VolumeDetectability",
    "az_from_dprime",
    "dprime_from_az",
    "dprime_from_proportion_correct",
    "fourier_observers",
    "image_observers",
    "proportion_correct_from_dprime",
    "respond",
    "spectrum_observers",
    "volume_observers",
]
