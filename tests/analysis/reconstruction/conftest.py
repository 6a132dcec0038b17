import numpy as np
import pytest

from tomobench.analysis.reconstruction import load_scan
from tomobench.core.geometry import Geometry
from tomobench.core.physics import sphere_paths_mm


@pytest.fixture
def sphere_scan():
    """A scan of spheres, each `(centre_mm, diameter_mm, attenuation_per_mm)`. A pixel is 1 mm at the axis."""

    def scan(spheres, angles_deg, *, shape=(48, 96), sad_mm=400.0, **offsets):
        geometry = Geometry(sad_mm=sad_mm, sdd_mm=1.5 * sad_mm, pitch_mm=1.5, **offsets)
        views = [
            sum(
                mu * sphere_paths_mm(centre, diameter, geometry, shape, angle_deg=angle)
                for centre, diameter, mu in spheres
            )
            for angle in angles_deg
        ]
        return load_scan(np.array(views), angles_deg=angles_deg, **geometry.model_dump())

    return scan
