from .edge import edge_mtf
from .efficiency import Efficiency, detective_quantum_efficiency
from .inserts import sphere_mtf, wire_mtf
from .nps import noise_power_spectrum, volume_noise_power_spectrum
from .panel_fit import PanelFit, fit_panel
from .spectrum import NoiseSpectrum, PowerLaw, Profile
from .transfer import TransferFunction

__all__ = [
    "Efficiency",
    "NoiseSpectrum",
    "PanelFit",
    "PowerLaw",
    "Profile",
    "TransferFunction",
    "detective_quantum_efficiency",
    "edge_mtf",
    "fit_panel",
    "noise_power_spectrum",
    "sphere_mtf",
    "volume_noise_power_spectrum",
    "wire_mtf",
]
