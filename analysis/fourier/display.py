"""How an image reaches the eye: the eye filter and the internal noise (Gang et al. 2011, Eqs. 13 and 14)."""

import numpy as np
from pydantic import Field

from tomobench.core.arrays import Floats
from tomobench.core.settings import Settings

_EYE_DECAY_PER_MM = 2.2 / 500  # puts the peak at 4 cycles a degree


class Display(Settings):
    distance_mm: float = Field(default=500.0, ge=50, le=10_000)
    """From the eye to the screen."""
    zoom: float = Field(default=1.0, ge=0.01, le=100)
    """Millimetres on the screen for each millimetre of the image: screen pixel size over image pixel size."""

    def eye_filter(self, frequency_per_mm: Floats) -> Floats:
        """E = f exp(-c f), where f is the radial frequency on the screen. It is not normalized."""
        on_screen = frequency_per_mm / self.zoom
        return np.asarray(on_screen * np.exp(-_EYE_DECAY_PER_MM * self.distance_mm * on_screen))

    @property
    def internal_noise_share(self) -> float:
        """The internal noise, over the white spectrum that has the image's variance."""
        return 0.001 * (self.distance_mm / 1000) ** 2
