"""What things are made of. `physics.materials` gives their attenuation."""

from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from tomobench.core.settings import Settings


class Material(Settings):
    """A density, with either a chemical formula or weight fractions by chemical symbol."""

    density_g_cm3: float = Field(gt=0, le=25)
    formula: str | None = Field(default=None, min_length=1, max_length=200)
    weight_fractions: dict[str, NonNegativeFloat] | None = None

    @model_validator(mode="after")
    def _has_one_composition(self) -> Self:
        if (self.formula is None) == (self.weight_fractions is None):
            raise ValueError("give either formula or weight_fractions")
        if self.weight_fractions is not None and abs(sum(self.weight_fractions.values()) - 1) > 0.02:
            raise ValueError(
                f"weight_fractions add up to {sum(self.weight_fractions.values()):g}. Make them add up to 1"
            )
        return self


def _compound(formula: str, density_g_cm3: float) -> Material:
    return Material.model_construct(formula=formula, density_g_cm3=density_g_cm3)


def _mixture(density_g_cm3: float, **weight_fractions: float) -> Material:
    return Material.model_construct(weight_fractions=weight_fractions, density_g_cm3=density_g_cm3)


MATERIALS = {
    "air": _mixture(0.001205, N=0.7553, O=0.2318, Ar=0.0129),
    "water": _compound("H2O", 1.0),
    # Park et al. 2010, Tables I and II.
    "polyethylene": _compound("CH2", 0.9114),
    "pmma": _compound("C5H8O2", 1.189),
    "nylon": _compound("C6H11NO", 1.13),
    "glandular": _mixture(1.04, H=0.102, C=0.184, N=0.032, O=0.677, P=0.005),
    "adipose": _mixture(0.93, H=0.112, C=0.619, N=0.017, O=0.251, P=0.001),
    # Handbook values.
    "polystyrene": _compound("C8H8", 1.06),
    "ptfe": _compound("C2F4", 2.2),
    "hydroxyapatite": _compound("Ca5(PO4)3OH", 3.16),
    "aluminium": _compound("Al", 2.699),
    "copper": _compound("Cu", 8.96),
    "tungsten": _compound("W", 19.3),
    "lead": _compound("Pb", 11.35),
}
