"""A phantom as one uniform slab, and the breast tissue that transmits as it does (Park et al. 2010, section III.B)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS, Material
from tomobench.core.phantom import Phantom
from tomobench.core.physics.materials import attenuation_per_mm, weight_fractions

_TISSUES = ("glandular", "adipose")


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


def mean_thicknesses_mm(phantom: Phantom) -> dict[str, float]:
    """By material, the path along y through the middle, with the container's contents evenly mixed."""
    container = phantom.container
    if container is None:
        return {}
    volumes_mm3: Counter[str] = Counter({container.fill: container.volume_mm3 * (1 - phantom.packing_fraction)})
    for spheres in phantom.spheres:
        volumes_mm3.update({spheres.material: spheres.volume_mm3})
    for one in phantom.objects:
        volumes_mm3.update({one.material: one.volume_mm3})
        if one.core:
            core_mm3 = len(one.centres_mm) * np.pi / 6 * one.core.diameter_mm**3
            volumes_mm3.update({one.core.material: core_mm3})
            volumes_mm3.update({one.material: -core_mm3})
    paths_mm = {name: volume * container.inside_mm[1] / container.volume_mm3 for name, volume in volumes_mm3.items()}
    return paths_mm | {container.wall: paths_mm.get(container.wall, 0) + 2 * container.wall_mm}
