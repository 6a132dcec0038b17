"""The steps that a protocol expands to."""

from dataclasses import dataclass, field
from typing import Literal

from tomobench.core.session import FrameKind, Use

OPEN_BEAM = "none"
"""The phantom name for an empty stage."""


@dataclass(frozen=True)
class Dose:
    """One exposure's worth: an entrance air kerma or a plain mAs, in about `exposure_ms`."""

    kv: float
    air_kerma_ugy: float | None
    mas: float | None
    exposure_ms: float
    key: str = field(compare=False)
    """Where the protocol states it, for messages."""

    def __str__(self) -> str:
        amount = f"{self.mas:.6g} mAs" if self.air_kerma_ugy is None else f"{self.air_kerma_ugy:.6g} uGy"
        return f"{amount} at {self.kv:g} kV"


@dataclass(frozen=True)
class Step:
    stir: int | None = field(default=None, kw_only=True)
    """The stirred realization that this step belongs to."""

    @property
    def key(self) -> str:
        """Names the step whatever its place in the list. A simulator keys its random draws by it."""
        return type(self).__name__.lower()


@dataclass(frozen=True)
class Place(Step):
    phantom: str


@dataclass(frozen=True)
class Ask(Step):
    text: str


@dataclass(frozen=True)
class Wait(Step):
    seconds: float


@dataclass(frozen=True)
class Flush(Step):
    frames: int


@dataclass(frozen=True)
class Rotate(Step):
    angle_deg: float


@dataclass(frozen=True)
class Stir(Step):
    phantom: str
    seconds: float

    @property
    def key(self) -> str:
        return f"stir/{self.stir}"


@dataclass(frozen=True)
class WarmUp(Step):
    dose: Dose
    number: int

    @property
    def key(self) -> str:
        return f"warm-up/{self.number}"


@dataclass(frozen=True)
class Calibrate(Step):
    """A shot for the probe alone. `short` and `long` fix output against time; `check` tries the chosen technique."""

    dose: Dose
    purpose: Literal["short", "long", "check"]
    number: int

    @property
    def key(self) -> str:
        return f"calibrate/{self.dose}/{self.dose.exposure_ms:g}/{self.purpose}/{self.number}"


@dataclass(frozen=True)
class Dark(Step):
    uses: tuple[Use, ...]
    number: int

    @property
    def key(self) -> str:
        return f"dark/{self.number}"


@dataclass(frozen=True)
class Expose(Step):
    """A flat or a projection. A flat is taken wherever the stage stands."""

    kind: FrameKind
    dose: Dose
    phantom: str
    angle_deg: float | None
    uses: tuple[Use, ...]
    number: int
    """Counts the realizations, or the flats."""
    judged: bool = True
    """False keeps the frame however it looks, as alignment needs."""

    @property
    def key(self) -> str:
        use = self.uses[0]
        return f"{self.kind.name.lower()}/{use.series}/{self.number}/{use.view}"
