"""A phantom as one uniform slab, and the breast tissue that transmits as it does (Park et al. 2010, section III.B)."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS, Material
from tomobench.core.phantom import Phantom
from tomobench.core.physics.materials import attenuation_per_mm, weight_fractions

_ENERGIES = 61


@dataclass(frozen=True)
class TissueMatch:
    """Slabs of two tissues, with thicknesses as ratios to the phantom's."""

    glandular_ratio: float
    adipose_ratio: float
    phantom_thickness_mm: float
    energies_kev: Floats
    attenuation_ratio: Floats
    """The phantom's line integral over the slabs', at each energy."""
    scatter_ratio: Floats
    """The same for coherent and incoherent scatter alone."""

    @property
    def glandular_fraction(self) -> float:
        """By volume."""
        return self.glandular_ratio / (self.glandular_ratio + self.adipose_ratio)

    @property
    def thickness_mm(self) -> float:
        return (self.glandular_ratio + self.adipose_ratio) * self.phantom_thickness_mm


def match_tissue(phantom: Phantom, *, lowest_kev: float = 10.0, highest_kev: float = 40.0) -> TissueMatch:
    """The slabs whose narrow-beam transmission is nearest the phantom's, by RMS error over the energies."""
    from scipy.optimize import least_squares, nnls

    if not lowest_kev < highest_kev:
        raise InputError(f"the energies from {lowest_kev:g} to {highest_kev:g} keV are no range. Give the lower first.")
    slab, thickness_mm = uniform_slab(phantom)
    energies_kev = np.linspace(lowest_kev, highest_kev, _ENERGIES)
    materials = slab, MATERIALS["glandular"], MATERIALS["adipose"]
    total = np.array([attenuation_per_mm(material, energies_kev) for material in materials])
    scatter = total - [attenuation_per_mm(material, energies_kev, kind="photo") for material in materials]
    depths = thickness_mm * total
    ratios = least_squares(
        lambda trial: np.exp(-trial @ depths[1:]) - np.exp(-depths[0]),
        nnls(depths[1:].T, depths[0])[0],
        bounds=(0, np.inf),
        gtol=1e-14,
    ).x
    glandular, adipose = ratios.tolist()
    return TissueMatch(
        glandular,
        adipose,
        thickness_mm,
        energies_kev,
        total[0] / (ratios @ total[1:]),
        scatter[0] / (ratios @ scatter[1:]),
    )


def uniform_slab(phantom: Phantom) -> tuple[Material, float]:
    """The even mixture of the container's contents and its front and back walls, and its thickness in mm."""
    paths_mm = mean_thicknesses_mm(phantom)
    if not paths_mm:
        raise InputError("only a phantom in a container has a thickness and a mean composition. Add a [container].")
    loads: defaultdict[str, float] = defaultdict(float)
    for name, path_mm in paths_mm.items():
        material = phantom.material(name)
        for symbol, share in weight_fractions(material).items():
            loads[symbol] += share * material.density_g_cm3 * path_mm
    load, thickness_mm = sum(loads.values()), sum(paths_mm.values())
    fractions = {symbol: part / load for symbol, part in loads.items()}
    return Material(weight_fractions=fractions, density_g_cm3=load / thickness_mm), thickness_mm


def mean_thicknesses_mm(phantom: Phantom) -> dict[str, float]:
    """By material, the path along y through the middle, with the container's contents evenly mixed."""
    container = phantom.container
    if container is None:
        return {}
    volumes_mm3 = defaultdict(float, {container.fill: container.volume_mm3 * (1 - phantom.packing_fraction)})
    for spheres in phantom.spheres:
        volumes_mm3[spheres.material] += spheres.volume_mm3
    for one in phantom.objects:
        volumes_mm3[one.material] += one.volume_mm3
        if one.core:
            core_mm3 = len(one.centres_mm) * np.pi / 6 * one.core.diameter_mm**3
            volumes_mm3[one.core.material] += core_mm3
            volumes_mm3[one.material] -= core_mm3
    paths_mm = {name: volume * container.inside_mm[1] / container.volume_mm3 for name, volume in volumes_mm3.items()}
    return paths_mm | {container.wall: paths_mm.get(container.wall, 0) + 2 * container.wall_mm}
