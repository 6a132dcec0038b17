import numpy as np
import pytest

from tomobench.core.beam import Beam
from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom, load_phantom
from tomobench.core.settings import validated

BOX = {"width_mm": 40, "depth_mm": 20, "height_mm": 40}
CYLINDER = {"shape": "cylinder", "width_mm": 40, "height_mm": 40}


def spheres(diameter_mm=5, count=10, material="nylon"):
    return {"material": material, "diameter_mm": diameter_mm, "count": count}


def lesion(*centres_mm, **keys):
    return {"label": "lesion", "size_mm": 6, "material": "glandular", "centres_mm": centres_mm, **keys}


def test_park_has_the_spheres_of_table_one():
    phantom = load_phantom("park2010-variable")
    assert sum(one.count for one in phantom.spheres) == 563
    assert phantom.packing_fraction == pytest.approx(0.572, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "tasks"), [("gang2011-clutter", ["large", "small", "cube", "shell"]), ("gang2011-uniform", ["uniform"])]
)
def test_gang_absent_regions_are_clear_of_every_signal_and_its_shadow(name, tasks):
    phantom = load_phantom(name)
    half_region_mm = 35 * 0.52
    for task in tasks:
        present, absent = phantom.sites_mm(task), phantom.absent_sites_mm(task)
        assert (len(present), len(absent)) == (6, 48)
        sites = np.concatenate([present, absent])
        np.testing.assert_allclose(sites / 0.52, np.round(sites / 0.52), atol=1e-9)
        assert (np.abs(sites[:, ::2]) + half_region_mm < np.array(phantom.container.inside_mm)[::2] / 2).all()
        for other in tasks:
            clear_mm = half_region_mm + phantom.labelled(other).size_mm / 2
            apart_mm = np.abs(sites[:, None] - phantom.sites_mm(other))
            assert (apart_mm[6:, :, 2] > clear_mm).all()
            assert (apart_mm[:6, :, ::2].max(axis=-1) <= clear_mm).sum() == (6 if other == task else 0)


def test_a_phantom_survives_being_stored():
    phantom = load_phantom("gang2011-clutter")
    assert Phantom.model_validate_json(phantom.model_dump_json()) == phantom


def test_own_materials_come_first_in_any_letter_case():
    own = {"Nylon": {"formula": "C6H11NO", "density_g_cm3": 1.2}}
    phantom = Phantom(container=BOX, spheres=[spheres(material="NYLON")], materials=own)
    assert phantom.material(phantom.spheres[0].material).density_g_cm3 == 1.2


def test_objects_may_touch_each_other_and_the_wall():
    assert len(Phantom(container=BOX, objects=[lesion([11, 0, 0], [17, 0, 0], shape="cube")]).sites_mm("lesion")) == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"container": BOX, "spheres": [spheres(count=400)]}, "would fill 82%"),
        ({"container": BOX, "spheres": [spheres(0.01, 10**12)]}, "less than or equal to 300000"),
        ({"container": BOX, "spheres": [spheres(0.01, 200_000)] * 2}, "limit is 300000"),
        ({"container": BOX, "spheres": [spheres(21, 1)]}, "does not fit"),
        ({"container": BOX, "spheres": [spheres(material="nilon")]}, "Did you mean nylon"),
        ({"spheres": [spheres()]}, "need a .container"),
        ({"container": {"width_mm": 4, "height_mm": 4}}, "needs depth_mm"),
        ({"container": BOX, "objects": [lesion([0, 8, 0])]}, "not inside"),
        ({"container": CYLINDER, "objects": [lesion([13, 13, 0])]}, "not inside"),
        ({"objects": [lesion([0, 0, 0], [4, 4, 0])]}, "overlaps"),
        ({"objects": [lesion([0, 0, 0], [5, 5, 5], shape="cube")]}, "overlaps"),
        ({"objects": [lesion([0, 0, 0]), lesion([9, 0, 0])]}, "same label"),
        ({"objects": [lesion([0, 0, 0], absent_label="none")]}, "no object labelled none"),
        ({"objects": [lesion([0, 0, 0], core={"material": "water", "diameter_mm": 6})]}, "as large as"),
        ({"container": BOX, "edge": {}}, "imaged alone"),
        ({"materials": {"x": {"density_g_cm3": 1}}}, "either formula"),
        ({"materials": {"x": {"density_g_cm3": 1, "weight_fractions": {"H": 11, "O": 89}}}}, "add up to 100"),
    ],
)
def test_impossible_phantoms_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        validated(Phantom, table, "mine.toml")


def test_filters_are_named_by_element():
    assert Beam(filters_mm={"AL": 2}).filters_mm == {"Al": 2}
    with pytest.raises(InputError, match="Aluminium is not a chemical symbol"):
        validated(Beam, {"filters_mm": {"aluminium": 2}}, "bench.toml")
