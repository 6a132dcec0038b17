import numpy as np
import pytest

from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom, load_phantom
from tomobench.core.physics import match_tissue, uniform_slab

# Park et al. 2010, Table II.
UNIFORM = {"density_g_cm3": 1.034, "weight_fractions": {"H": 0.1053, "C": 0.1260, "O": 0.7687}}
VARIABLE = {"density_g_cm3": 1.048, "weight_fractions": {"H": 0.1089, "C": 0.4573, "N": 0.0111, "O": 0.4226}}
BOX = {"width_mm": 90, "depth_mm": 50, "height_mm": 95}


@pytest.mark.parametrize(("name", "printed"), [("park2010-uniform", UNIFORM), ("park2010-variable", VARIABLE)])
def test_compositions_are_those_of_table_two(name, printed):
    slab, thickness_mm = uniform_slab(load_phantom(name))
    assert thickness_mm == pytest.approx(50)
    assert slab.density_g_cm3 == pytest.approx(printed["density_g_cm3"], abs=5e-4)
    assert slab.weight_fractions == pytest.approx(printed["weight_fractions"], abs=0.003)


def test_the_printed_composition_gives_the_printed_ratios():
    match = match_tissue(Phantom(container={**BOX, "fill": "mixture"}, materials={"mixture": VARIABLE}))
    assert (round(match.glandular_ratio, 2), round(match.adipose_ratio, 2)) == (0.33, 0.76)
    assert (match.glandular_fraction, match.thickness_mm) == pytest.approx((0.30, 54.5), rel=0.02)


def test_the_spheres_give_nearly_the_same():
    match = match_tissue(load_phantom("park2010-variable"))
    assert (match.glandular_ratio, match.adipose_ratio) == pytest.approx((0.33, 0.76), abs=0.02)
    np.testing.assert_allclose(match.attenuation_ratio, 1, atol=0.01)
    np.testing.assert_allclose(match.scatter_ratio, 1, atol=0.02)


def test_water_in_the_box_is_glandular_alone():
    match = match_tissue(load_phantom("park2010-uniform"))
    assert (match.glandular_ratio, match.adipose_ratio) == pytest.approx((1, 0), abs=0.01)


def test_a_mixture_of_the_tissues_is_recovered():
    beads = {"material": "glandular", "diameter_mm": 5, "count": 2000}
    phantom = Phantom(container={**BOX, "fill": "adipose"}, spheres=[beads])
    assert match_tissue(phantom).glandular_fraction == pytest.approx(phantom.packing_fraction, abs=1e-4)


def test_an_edge_has_no_tissue_match():
    with pytest.raises(InputError, match="container"):
        match_tissue(load_phantom("edge"))
