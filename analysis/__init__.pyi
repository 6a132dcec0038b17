from .cascade import predict
from .channelized import Channels, channelized_observer
from .fourier import Display, fourier_observers, volume_observers
from .hotelling import hotelling_observer, snr_ratio, sphere_signals
from .images import Images
from .quality import edge_mtf, noise_power_spectrum, volume_noise_power_spectrum
from .reconstruction import load_scan, reconstruct
from .sources import load_images, load_series

__all__ = [
    "Channels",
    "Display",
    "Images",
    "channelized_observer",
    "edge_mtf",
    "fourier_observers",
    "hotelling_observer",
    "load_images",
    "load_scan",
    "load_series",
    "noise_power_spectrum",
    "predict",
    "reconstruct",
    "snr_ratio",
    "sphere_signals",
    "volume_noise_power_spectrum",
    "volume_observers",
]
