from .alignment import AxisEstimate, estimate_axis
from .backprojection import fdk
from .filtering import Filter
from .orbit import Orbit
from .pipeline import Reconstruction, reconstruct
from .scan import Grid, Scan, load_scan

__all__ = [
    "AxisEstimate",
    "Filter",
    "Grid",
    "Orbit",
    "Reconstruction",
    "Scan",
    "estimate_axis",
    "fdk",
    "load_scan",
    "reconstruct",
]
