from .materials import attenuation_per_mm, weight_fractions
from .cascade import Gains, PanelModel, panel_model, scintillator_gains
from .paths import sphere_paths_mm
from .spectra import Spectrum, tube_output_ugy_per_mas, tube_spectrum

__all__ = [
    "Gains",
    "PanelModel",
    "Spectrum",
    "attenuation_per_mm",
    "panel_model",
    "scintillator_gains",
    "sphere_paths_mm",
    "tube_output_ugy_per_mas",
    "tube_spectrum",
    "weight_fractions",
]
