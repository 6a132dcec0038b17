import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.core.errors import InputError
from tomobench.core.geometry import Geometry
from tomobench.core.physics import sphere_paths_mm

GEOMETRY = Geometry(sad_mm=200, sdd_mm=330, pitch_mm=2.1, row_offset_mm=7, column_offset_mm=-12)
SHAPE = 61, 83


@given(st.tuples(*[st.floats(-60, 60)] * 3), st.floats(1, 50), st.floats(-360, 360))
def test_paths_are_the_chords_of_the_rays(centre, diameter, angle_deg):
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    v, u = np.meshgrid(GEOMETRY.rows_mm(SHAPE[0]), GEOMETRY.columns_mm(SHAPE[1]), indexing="ij")
    rays = np.stack([u * cos - 330 * sin, u * sin + 330 * cos, v], axis=-1)
    from_source = np.array(centre) - (200 * sin, -200 * cos, 0)
    miss2 = (np.cross(from_source, rays) ** 2).sum(axis=-1) / (rays**2).sum(axis=-1)
    paths = sphere_paths_mm(centre, diameter, GEOMETRY, SHAPE, angle_deg=angle_deg)
    np.testing.assert_allclose(paths**2, np.maximum(diameter**2 - 4 * miss2, 0), atol=1e-5 * diameter**2)


def test_a_sphere_lands_where_the_geometry_says():
    centre = 15, -20, 10
    paths = sphere_paths_mm(centre, 12, GEOMETRY, SHAPE, angle_deg=35)
    row_mm = np.average(GEOMETRY.rows_mm(SHAPE[0]), weights=paths.sum(axis=1))
    column_mm = np.average(GEOMETRY.columns_mm(SHAPE[1]), weights=paths.sum(axis=0))
    np.testing.assert_allclose([row_mm, column_mm], GEOMETRY.project(centre, 35), atol=0.1)


@pytest.mark.parametrize(("centre", "diameter"), [((0, -199, 0), 5), ((0, 0, np.nan), 5), ((0, 0, 0), -1)])
def test_impossible_spheres_are_refused(centre, diameter):
    with pytest.raises(InputError, match="in front of the source"):
        sphere_paths_mm(centre, diameter, GEOMETRY, SHAPE)
