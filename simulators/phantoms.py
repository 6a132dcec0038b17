"""A phantom as it lies after one stir."""

from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.core.phantom import Phantom
from tomobench.simulators.packing import pack


@dataclass(frozen=True, eq=False)
class Arrangement:
    phantom: Phantom
    centres_mm: Floats
    """`[sphere, (x, y, z)]` of the loose spheres, in the order that the phantom lists them."""
    diameters_mm: Floats


def arrange(phantom: Phantom, rng: np.random.Generator) -> Arrangement:
    """Pack the loose spheres afresh. The result depends only on the phantom and on `rng`."""
    diameters_mm = np.array([one.diameter_mm for one in phantom.spheres]).repeat([one.count for one in phantom.spheres])
    if phantom.container is None or not diameters_mm.size:
        return Arrangement(phantom, np.empty((0, 3)), diameters_mm)
    return Arrangement(phantom, pack(phantom.container, diameters_mm / 2, phantom.fixed_bodies(), rng), diameters_mm)
