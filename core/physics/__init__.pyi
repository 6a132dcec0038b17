from .cascade import Gains, PanelModel, panel_model, scintillator_gains
from .materials import attenuation_per_mm, weight_fractions
from .paths import sphere_paths_mm
from .spectra import Spectrum, tube_output_ugy_per_mas, tube_spectrum
from .tissue import TissueMatch, match_tissue, uniform_slab

__all__ = [
    "Gains",
    "PanelModel",
    "Spectrum",
    "TissueMatch",
    "attenuation_per_mm",
    "match_tissue",
    "panel_model",
    "scintillator_gains",
    "sphere_paths_mm",
    "tube_output_ugy_per_mas",
    "tube_spectrum",
    "uniform_slab",
    "weight_fractions",
]
