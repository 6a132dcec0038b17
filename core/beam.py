"""The tube and its filters."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from tomobench.core.settings import Settings


class Beam(Settings):
    """A bench's `[beam]`. The protocol gives the kV."""

    anode: Literal["W", "Mo", "Rh"] = "W"
    anode_angle_deg: float = Field(default=12.0, gt=0, le=45)
    filters_mm: dict[str, NonNegativeFloat] = Field(default={"Al": 1.0})
    """Thickness by chemical symbol."""
