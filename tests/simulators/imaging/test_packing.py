import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom, load_phantom
from tomobench.simulators.phantoms import arrange

PARK = load_phantom("park2010-variable")


def worst_overlap_mm(arrangement):
    radii = arrangement.diameters_mm / 2
    return (np.add.outer(radii, radii)[np.triu_indices(len(radii), 1)] - pdist(arrangement.centres_mm)).max()


def test_table_one_is_packed_inside_its_box_with_the_sizes_evenly_mixed():
    stirs = [arrange(PARK, np.random.default_rng(seed)) for seed in range(30)]
    assert max(map(worst_overlap_mm, stirs)) < 0.02
    centres, diameters = np.array([stir.centres_mm for stir in stirs]), stirs[0].diameters_mm
    room_mm = np.array([45, 20.5, 47.5]) - diameters[:, None] / 2
    assert (np.abs(centres) < room_mm + 0.02).all()
    small, large = ((centres / room_mm)[:, sizes, ::2] for sizes in (diameters < 7, diameters > 12))
    np.testing.assert_allclose([small.mean(), large.mean()], 0, atol=0.04)
    assert (large**2).mean() == pytest.approx((small**2).mean(), rel=0.08)


def test_the_seed_alone_decides(stirred):
    np.testing.assert_array_equal(arrange(PARK, np.random.default_rng(0)).centres_mm, stirred.centres_mm)
    assert np.abs(arrange(PARK, np.random.default_rng(1)).centres_mm - stirred.centres_mm).mean() > 10


def test_spheres_settle_against_a_cylinder_and_around_fixed_objects():
    phantom = Phantom(
        container={"shape": "cylinder", "width_mm": 50, "height_mm": 40},
        spheres=[{"material": "pmma", "diameter_mm": size, "count": count} for size, count in ((8, 60), (3, 1400))],
        objects=[
            {"label": "cube", "shape": "cube", "size_mm": 12, "material": "pmma", "centres_mm": [[10, 0, 5]]},
            {"label": "ball", "size_mm": 14, "material": "pmma", "centres_mm": [[-10, 0, -5]]},
        ],
    )
    stir = arrange(phantom, np.random.default_rng(0))
    centres, radii = stir.centres_mm, stir.diameters_mm / 2
    gaps_mm = [
        25 - np.hypot(*centres.T[:2]) - radii,
        np.linalg.norm(centres - (-10, 0, -5), axis=1) - 7 - radii,
        np.linalg.norm(np.maximum(np.abs(centres - (10, 0, 5)) - 6, 0), axis=1) - radii,
    ]
    np.testing.assert_allclose(np.min(gaps_mm, axis=1), 0, atol=0.02)
    assert worst_overlap_mm(stir) < 0.02


@pytest.mark.parametrize(("diameter_mm", "count"), [(30, 2), (8, 160)])
def test_a_jam_is_refused(diameter_mm, count):
    spheres = [{"material": "pmma", "diameter_mm": diameter_mm, "count": count}]
    phantom = Phantom(container={"width_mm": 40, "depth_mm": 40, "height_mm": 40}, spheres=spheres)
    with pytest.raises(InputError, match="jam"):
        arrange(phantom, np.random.default_rng(0))
