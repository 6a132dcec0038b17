import subprocess
import sys

import numpy as np
import pytest

from tomobench.core.beam import Beam
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS, Material
from tomobench.core.physics import attenuation_per_mm, cache, tube_output_ugy_per_mas, tube_spectrum
from tomobench.core.units import UGY_PER_MR

GANG_BEAM = Beam(anode_angle_deg=14, filters_mm={"Al": 1.53, "Cu": 0.1})


def test_kerma_and_filtering_agree_with_spekpy_alone():
    # SpekPy 2.5.4, with its own 1.44 m of air: 229,748 photons/mm^2/mR, 58.58 keV, 109.80 uGy/mAs referred to 1 m.
    spectrum = tube_spectrum(GANG_BEAM, 120, distance_mm=1440)
    assert spectrum.photons_per_mm2_per_ugy * UGY_PER_MR == pytest.approx(229_748, rel=1e-3)
    assert spectrum.mean_kev == pytest.approx(58.58, abs=0.02)
    assert spectrum.air_kerma_ugy * 1.44**2 == pytest.approx(109.80, rel=1e-3)
    assert spectrum.with_kerma(3).air_kerma_ugy == pytest.approx(3)


def test_a_slab_hardens_the_beam_as_a_tube_filter_does():
    filtered = tube_spectrum(Beam(), 40).filtered(MATERIALS["aluminium"], 1)
    assert filtered.air_kerma_ugy == pytest.approx(tube_output_ugy_per_mas(Beam(filters_mm={"Al": 2}), 40), rel=0.01)


def test_water_matches_nist():
    np.testing.assert_allclose(
        attenuation_per_mm(MATERIALS["water"], [20, 40, 100]), [0.08096, 0.02683, 0.01707], rtol=2e-3
    )


@pytest.mark.parametrize("composition", [{"formula": "h2o"}, {"formula": "H0"}, {"weight_fractions": {"Xx": 1}}])
def test_an_unknown_composition_is_refused(composition):
    with pytest.raises(InputError, match="chemical symbols"):
        attenuation_per_mm(Material(density_g_cm3=1, **composition), 30)


@pytest.mark.parametrize(
    ("beam", "kv", "message"),
    [
        (Beam(anode="Mo"), 60, "20 to 50 kV"),
        (Beam(), np.nan, "10 to 500"),
        (Beam(filters_mm={"Pb": 50}), 40, "nothing"),
    ],
)
def test_an_impossible_beam_is_refused(beam, kv, message):
    with pytest.raises(InputError, match=message):
        tube_spectrum(beam, kv)


def test_a_warm_run_imports_neither_library():
    tube_spectrum(Beam(), 40)
    script = (
        "import sys; from tomobench.core.beam import Beam; from tomobench.core.physics import tube_spectrum;"
        "tube_spectrum(Beam(), 40); print({'spekpy', 'xraydb', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_cache_outlives_a_process_and_survives_damage(tmp_path, monkeypatch):
    folder, calls = tmp_path / "cache", []
    monkeypatch.setattr(cache, "user_cache_path", lambda name: folder)

    def lookup(size):
        calls.append(size)
        return np.arange(float(size))

    def in_a_new_process():
        np.testing.assert_array_equal(cache.cached_from("numpy")(lookup)(3), [0, 1, 2])
        return len(calls)

    assert [in_a_new_process(), in_a_new_process()] == [1, 1]
    (stored,) = folder.rglob("*.npy")
    stored.write_bytes(stored.read_bytes()[:-5])
    assert [in_a_new_process(), in_a_new_process()] == [2, 2]
    folder = stored / "cannot be made"
    assert [in_a_new_process(), in_a_new_process()] == [3, 4]
