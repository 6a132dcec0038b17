"""Fitting the cascaded panel model to a measured MTF and NNPS."""

from dataclasses import dataclass

import numpy as np

from tomobench.analysis.quality.efficiency import Efficiency
from tomobench.core.arrays import Floats
from tomobench.core.panel import Panel
from tomobench.core.physics import PanelModel, Spectrum, panel_model

FITTED_KEYS = ("blur_mm2", "csi_g_cm2", "optical_swank", "additive_noise_electrons", "electrons_per_count")

_MTF_ERROR = 0.005
_LEAST_NNPS_ERROR = 0.01
_LOG_CSI_SPREAD, _SWANK_SPREAD = 0.1, 0.02


@dataclass(frozen=True)
class PanelFit:
    model: PanelModel
    mtf_misfit: float
    nnps_misfit: float
    """Root-mean-square relative differences between the model and the measurement."""

    @property
    def values(self) -> dict[str, float]:
        """The fitted keys of a bench's `[panel]`."""
        return {key: float(f"{getattr(self.model.panel, key):.4g}") for key in FITTED_KEYS}


def fit_panel(
    measured: Efficiency, start: Panel, spectrum: Spectrum, *, signal_counts: float, dark_noise_counts: float
) -> PanelFit:
    """Adjust `FITTED_KEYS` of `start`. `spectrum` reaches the panel in one flood, and gives `signal_counts` over dark.

    The light yield and the fill factor stay as they are: counts show only their product with the gain.
    """
    from scipy.optimize import least_squares

    frequency = measured.frequency_per_mm
    nnps_error = np.fmax(measured.relative_error, _LEAST_NNPS_ERROR)

    def model_of(values: Floats) -> PanelModel:
        panel = start.model_copy(update=dict(zip(FITTED_KEYS, values.tolist(), strict=False)))
        electrons_per_count = panel_model(panel, spectrum).mean_electrons / signal_counts
        additive = dark_noise_counts * electrons_per_count * panel.binning
        update = {"electrons_per_count": electrons_per_count, "additive_noise_electrons": additive}
        return panel_model(panel.model_copy(update=update), spectrum)

    def residuals(values: Floats) -> Floats:
        model = model_of(values)
        # One beam quality cannot tell thin CsI from a poor Swank factor or a probe's error. So a difference of a few
        # percent goes to the Swank factor, and a larger one to the CsI, whose penalty levels off.
        csi = np.arcsinh(np.log(values[1] / start.csi_g_cm2) / _LOG_CSI_SPREAD)
        priors = csi, (values[2] - start.optical_swank) / _SWANK_SPREAD
        nnps = np.log(model.nnps(frequency) / measured.nnps_mm2) / nnps_error
        return np.concatenate([(model.mtf(frequency) - measured.mtf) / _MTF_ERROR, nnps, priors])

    bounds = (0.0, 0.005, 0.3), (100.0, 2.0, 1.0)
    first = np.clip([getattr(start, key) for key in FITTED_KEYS[:3]], *bounds)
    model = model_of(least_squares(residuals, first, bounds=bounds, x_scale="jac").x)
    pairs = (model.mtf(frequency), measured.mtf), (model.nnps(frequency), measured.nnps_mm2)
    return PanelFit(model, *(float(np.sqrt(np.mean((fitted / found - 1) ** 2))) for fitted, found in pairs))
