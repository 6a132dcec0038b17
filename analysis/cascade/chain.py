"""Stages 8 to 11: the logarithm, the ramp, the apodization and the interpolation, referred to the rotation axis.

fr is the frequency across the detector and fz that along the axis; tables are `[fr, fz]`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.physics import PanelModel

_NOISE_NODES = 129  # the panel's NPS is smooth and periodic, and costly to evaluate with its aliases


@dataclass(frozen=True)
class Chain:
    panel: PanelModel
    magnification: float
    filter: Literal["hann", "ramp"]

    @property
    def pitch_mm(self) -> float:
        return self.panel.panel.frame_pitch_mm / self.magnification

    def signal(self, fr: Floats, fz: Floats) -> Floats:
        """G, in 1/mm."""
        blur = self.panel.mtf(fr[:, np.newaxis] / self.magnification, fz / self.magnification)
        return self._filters(fr, fz) * blur

    def noise(self, fr: Floats, fz: Floats) -> Floats:
        """Q, without a unit: the quantum and electronic noise of one filtered view."""
        nodes = self._nodes
        across, along = (np.maximum(1 - np.abs(self._wrapped(f)[:, None] - nodes) / nodes[1], 0) for f in (fr, fz))
        return np.asarray(self._filters(fr, fz) ** 2 * (across @ self._line_integral_nps @ along.T))

    def _filters(self, fr: Floats, fz: Floats) -> Floats:
        ramp = self._wrapped(fr)  # it is digital, hence periodic
        apodization = np.cos(np.pi * ramp * self.pitch_mm) ** 2 if self.filter == "hann" else 1
        return np.outer(ramp * apodization * np.sinc(fr * self.pitch_mm) ** 2, np.sinc(fz * self.pitch_mm) ** 2)

    def _wrapped(self, frequency: Floats) -> Floats:
        return np.asarray(np.abs(frequency - np.round(frequency * self.pitch_mm) / self.pitch_mm))

    @property
    def _nodes(self) -> Floats:
        return np.linspace(0, 0.5 / self.pitch_mm, _NOISE_NODES)

    @cached_property
    def _line_integral_nps(self) -> Floats:
        on_panel = self._nodes / self.magnification
        return self.panel.nnps(on_panel[:, np.newaxis], on_panel) / self.magnification**2
