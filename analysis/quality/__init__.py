"""Measured image quality: NPS, MTF, NEQ and DQE."""

from tomobench.analysis.quality.nps import noise_power_spectrum, volume_noise_power_spectrum
from tomobench.analysis.quality.spectrum import NoiseSpectrum, PowerLaw, Profile

__all__ = ["NoiseSpectrum", "PowerLaw", "Profile", "noise_power_spectrum", "volume_noise_power_spectrum"]
