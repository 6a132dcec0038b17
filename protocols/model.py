"""A protocol file: what to acquire."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from tomobench.core.geometry import Crop
from tomobench.core.settings import Name, Settings
from tomobench.core.units import UGY_PER_MR
from tomobench.protocols.steps import Dose

MAX_FRAMES = 200_000
MAX_SERIES = 200
_MAX_VIEWS = 20_000
_NAME = re.compile(r"\w[\w.+ -]{0,79}")
AMOUNT_KEYS = ("air_kerma_ugy", "air_kerma_mr", "mas")

Angle = Annotated[float, Field(ge=-3600, le=3600)]
Kilovolts = Annotated[float, Field(ge=10, le=500)]
Count = Annotated[int, Field(ge=0, le=10_000)]


class Exposure(Settings):
    """The keys that a series takes from the top of the file unless it gives its own."""

    kv: Kilovolts | None = None
    air_kerma_ugy: PositiveFloat | None = None
    air_kerma_mr: PositiveFloat | None = None
    mas: PositiveFloat | None = None
    isodose: Literal["projection", "modality"] | None = None
    """Whether the amount is for each view (the default), or for all the views of a series together."""
    exposure_ms: PositiveFloat | None = None
    """Preferred; the current is set to suit."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        given = [key for key in AMOUNT_KEYS if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} both set the dose. Keep one")
        return self

    @property
    def amount_key(self) -> str | None:
        return next((key for key in AMOUNT_KEYS if getattr(self, key) is not None), None)


class SeriesPlan(Exposure):
    angles_deg: tuple[Angle, ...] | None = Field(default=None, min_length=1, max_length=_MAX_VIEWS)
    arc_deg: float | None = Field(default=None, ge=0, le=720)
    views: int | None = Field(default=None, ge=1, le=_MAX_VIEWS)
    step_deg: float | None = Field(default=None, ge=0.01)
    include_ends: bool = False
    """Put views on the ends of the arc, not in the middles of its equal parts."""
    dose_shares: tuple[PositiveFloat, ...] | None = None
    """Relative doses of the views. Their mean is the dose that equal views would get."""
    phantom: Name | None = None
    repeats: int | None = Field(default=None, ge=1, le=MAX_FRAMES)
    """With this, or with a phantom of its own, the series is taken without stirring."""

    @model_validator(mode="after")
    def _one_set_of_angles(self) -> Self:
        given = {key for key in ("angles_deg", "arc_deg", "views", "step_deg") if getattr(self, key) is not None}
        if given not in (set(), {"angles_deg"}, {"arc_deg", "views"}, {"arc_deg", "step_deg"}):
            raise ValueError("give angles_deg, or arc_deg with views, or arc_deg with step_deg")
        if self.dose_shares is not None and len(self.dose_shares) != len(self.view_angles_deg):
            raise ValueError(f"dose_shares needs one number for each of the {len(self.view_angles_deg)} views")
        return self

    @property
    def view_angles_deg(self) -> tuple[float, ...]:
        if self.arc_deg is None:
            return self.angles_deg or (0.0,)
        if self.step_deg is None:
            views = self.views or 1
            step_deg = self.arc_deg / max(views - self.include_ends, 1)
        else:
            views, step_deg = max(round(self.arc_deg / self.step_deg) + self.include_ends, 1), self.step_deg
        return tuple(round((view - (views - 1) / 2) * step_deg, 6) for view in range(views))


class WarmUpShot(Settings):
    kv: Kilovolts
    mas: PositiveFloat
    exposure_ms: PositiveFloat = 100.0
    shots: int = Field(default=1, ge=1, le=100)
    wait_s: NonNegativeFloat = 0.0


class Pause(Settings):
    """Before the stir that follows `after_stirs` stirs: a wait, a request to the operator, or both."""

    after_stirs: int = Field(default=0, ge=0)
    repeat: bool = False
    wait_s: NonNegativeFloat = 0.0
    ask: str | None = None

    def is_due(self, stirs_done: int) -> bool:
        if self.repeat and stirs_done > 0:
            return stirs_done % max(self.after_stirs, 1) == 0
        return stirs_done == self.after_stirs


class Precision(Settings):
    """Stop stirring once every Hotelling SNR is known this well. `stirs` is then the most that are taken."""

    snr_within: float = Field(gt=0, lt=1)
    """The relative half-width of the 95% interval: 0.01 is 1%."""
    min_stirs: int = Field(default=5, ge=5)
    diameters_mm: tuple[PositiveFloat, ...] = Field(default=(1, 2, 3, 4, 5, 6, 7), min_length=1, max_length=50)


class Protocol(Exposure):
    name: str = "protocol"
    series: dict[str, SeriesPlan] = Field(min_length=1, max_length=MAX_SERIES)
    phantom: Name = "variable"
    stirs: int = Field(default=1, ge=1, le=MAX_FRAMES)
    stir_s: NonNegativeFloat = 10.0
    """0 leaves the phantom as it is, and only repeats the series."""
    settle_s: NonNegativeFloat = 5.0
    uniform_phantom: Name = "uniform"
    uniform_repeats: int = Field(default=0, ge=0, le=MAX_FRAMES)
    """Take the stirred series this many times more on the uniform phantom, as `<name>-uniform`."""
    crop: Crop | None = None
    darks: int = Field(default=20, ge=1, le=10_000)
    darks_every_frames: int = Field(default=0, ge=0)
    periodic_darks: int = Field(default=4, ge=1, le=10_000)
    flats: int = Field(default=20, ge=1, le=10_000)
    flat_dose_fraction: float = Field(default=1.0, gt=0, le=10)
    flush_frames: Count = 3
    warm_up: tuple[WarmUpShot, ...] = Field(default=(), max_length=100)
    calibration_shots: int = Field(default=3, ge=1, le=100)
    dose_tolerance: float = Field(default=0.05, gt=0, le=0.5)
    """How far the nearest deliverable dose may be from the one asked for."""
    drift_tolerance: float = Field(default=0.05, gt=0, le=0.5)
    """How far a shot may be from the calibrated output."""
    max_saturated_fraction: float = Field(default=0.005, ge=0, le=1)
    pauses: tuple[Pause, ...] = Field(default=(), max_length=100)
    precision: Precision | None = None

    @field_validator("series")
    @classmethod
    def _names_suit_files(cls, series: dict[str, SeriesPlan]) -> dict[str, SeriesPlan]:
        for name in series:
            if not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot be a file's name. Use letters, digits, spaces, - and _")
        return series

    @model_validator(mode="after")
    def _is_complete_and_finite(self) -> Self:
        frames = 0
        for name, plan in self.series.items():
            if (plan.kv or self.kv) is None:
                raise ValueError(f"series.{name} has no kv. Give one there or at the top of the file")
            if (plan.amount_key or self.amount_key) is None:
                raise ValueError(f"series.{name} has no dose. Give one of {', '.join(AMOUNT_KEYS)} there or at the top")
            repeats = self.stirs + self.uniform_repeats if self.is_stirred(plan) else plan.repeats or 1
            frames += repeats * len(plan.view_angles_deg) + self.flats
            if frames > MAX_FRAMES:
                raise ValueError(f"stirs, views and flats make over {MAX_FRAMES:,} frames, the limit. Split the run")
        if self.darks_every_frames and frames // self.darks_every_frames * self.periodic_darks > MAX_FRAMES:
            raise ValueError(f"darks_every_frames asks for over {MAX_FRAMES:,} darks, the limit. Raise it")
        names = [name.lower() for name in self.series]
        names += [f"{name}-uniform" for name in names if self.uniform_repeats]
        if len(set(names)) < len(names):
            raise ValueError("series: two series would have the same file name. Rename one")
        if self.precision and not (self.stir_s and any(map(self.is_stirred, self.series.values()))):
            raise ValueError("precision needs a stirred series. Remove it, or set stir_s above 0")
        return self

    @staticmethod
    def is_stirred(plan: SeriesPlan) -> bool:
        return plan.phantom is None and plan.repeats is None

    def view_doses(self, name: str) -> list[Dose]:
        """The dose of each view of a series."""
        plan = self.series[name]
        holder, prefix = (plan, f"series.{name}.") if plan.amount_key else (self, "")
        key = str(holder.amount_key)
        amount = getattr(holder, key) * (UGY_PER_MR if key == "air_kerma_mr" else 1)
        shares = plan.dose_shares or (1.0,) * len(plan.view_angles_deg)
        per_share = amount / sum(shares) * (1 if (plan.isodose or self.isodose) == "modality" else len(shares))
        kv, exposure_ms = plan.kv or self.kv or 0.0, plan.exposure_ms or self.exposure_ms or 100.0
        # Rounded, so that equal doses reached by different arithmetic count as one.
        amounts = [float(f"{share * per_share:.9g}") for share in shares]
        if key == "mas":
            return [Dose(kv, None, mas, exposure_ms, prefix + key) for mas in amounts]
        return [Dose(kv, ugy, None, exposure_ms, prefix + key) for ugy in amounts]
