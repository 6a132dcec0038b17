"""X-ray attenuation, from the Elam tables in xraydb."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.material import Material
from tomobench.core.physics.cache import cached_from

_LOWEST_KEV, _HIGHEST_KEV = 0.1, 800.0
_HEAVIEST_ELEMENT = 98


def attenuation_per_mm(
    material: Material, energies_kev: ArrayLike, *, kind: Literal["total", "photo", "coh", "incoh"] = "total"
) -> Floats:
    """The linear attenuation coefficient at each energy: total, photoelectric, coherent or incoherent."""
    energies = np.asarray(energies_kev, dtype=float)
    if not ((energies >= _LOWEST_KEV) & (energies <= _HIGHEST_KEV)).all():
        raise InputError(f"attenuation is tabulated from {_LOWEST_KEV} to {_HIGHEST_KEV:g} keV. Give energies in keV.")
    fractions = tuple((material.weight_fractions or {}).items())
    cm2_per_g = _mass_attenuation(material.formula, fractions, tuple(energies.ravel().tolist()), kind)
    return cm2_per_g.reshape(energies.shape) * material.density_g_cm3 / 10


def weight_fractions(material: Material) -> dict[str, float]:
    """By chemical symbol."""
    return _by_weight(material.formula, material.weight_fractions or {})


@cached_from("xraydb")
def _mass_attenuation(
    formula: str | None, fractions: tuple[tuple[str, float], ...], energies_kev: tuple[float, ...], kind: str
) -> Floats:
    import xraydb

    energies_ev = 1000 * np.array(energies_kev)
    elements = _by_weight(formula, dict(fractions))
    return np.asarray(sum(share * xraydb.mu_elam(symbol, energies_ev, kind) for symbol, share in elements.items()))


def _by_weight(formula: str | None, weights: dict[str, float]) -> dict[str, float]:
    import xraydb

    problem = InputError(
        f"{formula or ', '.join(weights)} is not a composition that the tables cover. "
        "Write chemical symbols from H to Cf with their capitals, as in C5H8O2."
    )
    try:
        if formula:
            weights = {
                symbol: atoms * xraydb.atomic_mass(symbol) for symbol, atoms in xraydb.chemparse(formula).items()
            }
        heaviest = max(xraydb.atomic_number(symbol) for symbol in weights)
    except ValueError:
        raise problem from None
    total = sum(weights.values())
    if heaviest > _HEAVIEST_ELEMENT or not 0 < total < np.inf:
        raise problem
    return {symbol: weight / total for symbol, weight in weights.items()}
