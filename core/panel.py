"""A flat panel: its pixels, and the parameters of the cascaded model in `physics.PanelModel`."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from tomobench.core.settings import Settings


class Panel(Settings):
    """A bench's `[panel]`. Sizes and pitch are before binning. The model's defaults suit 600 um of CsI."""

    rows: int = Field(gt=0, le=16384)
    columns: int = Field(gt=0, le=16384)
    pitch_mm: PositiveFloat
    binning: int = Field(default=1, ge=1, le=16)
    saturation_counts: int = Field(default=65535, gt=0, le=65535)

    csi_g_cm2: PositiveFloat = 0.216
    csi_density_g_cm3: PositiveFloat = 3.6
    optical_swank: float = Field(default=0.92, gt=0, le=1)
    fill_factor: float = Field(default=0.7, gt=0, le=1)
    electrons_per_kev: PositiveFloat = 18.0
    blur_mm2: NonNegativeFloat = 0.5
    """H in the optical MTF, 1 / (1 + H f^2)."""
    additive_noise_electrons: NonNegativeFloat = 1700.0
    electrons_per_count: PositiveFloat = 1000.0

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.rows // self.binning, self.columns // self.binning

    @property
    def frame_pitch_mm(self) -> float:
        return self.pitch_mm * self.binning
