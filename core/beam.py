"""The tube and its filters."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, field_validator

from tomobench.core.settings import Settings

# Hydrogen to uranium, which SpekPy has tables for.
_ELEMENTS = (  # noqa: SIM905
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr Nb "
    "Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au "
    "Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U"
).split()


class Beam(Settings):
    """A bench's `[beam]`. The protocol gives the kV."""

    anode: Literal["W", "Mo", "Rh"] = "W"
    anode_angle_deg: float = Field(default=12.0, gt=0, le=45)
    filters_mm: dict[str, NonNegativeFloat] = Field(default={"Al": 1.0})
    """Thickness by chemical symbol."""

    @field_validator("filters_mm")
    @classmethod
    def _filters_are_elements(cls, filters_mm: dict[str, float]) -> dict[str, float]:
        by_symbol = {name.capitalize(): thickness_mm for name, thickness_mm in filters_mm.items()}
        for name in by_symbol.keys() - _ELEMENTS:
            raise ValueError(f"{name} is not a chemical symbol. Name each filter by its element, as in Al or Cu")
        if len(by_symbol) < len(filters_mm):
            raise ValueError("an element is given twice. Add its thicknesses together")
        return by_symbol
