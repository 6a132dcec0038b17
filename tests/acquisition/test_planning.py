import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.limits import Limits, TubeLoad
from tomobench.acquisition.planning import plan
from tomobench.acquisition.technique import GeneratorRating, Technique
from tomobench.core.errors import InputError


def test_the_plan_of_the_park_study(cli):
    facts = cli("plan", "park2010-projection", "--bench", "sim-park2010", "--json").json
    assert facts["steps_by_kind"]["projection"] == 600
    assert facts["duration_s"] > 20 * facts["exposures"]  # the PMX's gap
    assert facts["series"]["dbt"]["air_kerma_per_realization_ugy"] == pytest.approx(3 * 33 * 8.764, rel=0.003)
    assert facts["disk_bytes"] < 1.05 * 2 * 370**2 * (600 + 50 + facts["steps_by_kind"]["dark"])


@pytest.mark.parametrize(
    ("overrides", "limits", "message"),
    [
        ({"kv": 80}, {}, "cannot be set to kv = 80"),
        ({"kv": 50}, {}, "limits.max_kv of 49"),
        ({"mas": 5000}, {}, "mas: 5000 mAs at 40 kV needs"),
        ({"series.dbt.air_kerma_ugy": 0.01}, {}, "series.dbt.air_kerma_ugy"),
        ({}, {"limits.max_angle_deg": 15}, "series.dbt: a stage angle of 20 degrees"),
        ({}, {"limits.max_total_air_kerma_ugy": 1000}, "limits.max_total_air_kerma_ugy"),
        ({}, {"limits.max_heat_j": 200}, "limits.max_heat_j"),
        ({"crop.rows": 2000}, {}, "crop: 2000 rows"),
        ({"phantom": "varible"}, {}, "Did you mean variable?"),
    ],
)
def test_the_impossible_is_refused_with_file_and_key(overrides, limits, message):
    with pytest.raises(InputError, match=r"^park2010-projection: ") as refusal:
        plan("park2010-projection", load_bench("sim-park2010", limits), overrides=overrides)
    assert message in str(refusal.value)


def test_the_power_limit_lengthens_the_exposure():
    planned = plan("park2010-projection", "sim-park2010", overrides={"mas": 12.6, "stirs": 1})
    (technique,) = (setting.technique for setting in planned.settings.values())
    assert technique.kv * technique.ma <= 5000
    assert technique.mas == pytest.approx(12.6, rel=0.003)


def test_a_mistake_in_a_device_table_names_its_key():
    with pytest.raises(InputError, match=r"stage\.adress: unknown key\. Did you mean address\?"):
        load_bench("sim-park2010", {"stage.adress": "COM1"})
    with pytest.raises(InputError, match=r"Did you mean esp301\?"):
        load_bench("sim-park2010", {"stage.driver": "esp300"})


@given(st.lists(st.tuples(st.floats(10, 120), st.floats(10, 4000)), min_size=1, max_size=30))
def test_waiting_as_told_keeps_heat_gap_and_duty(shots):
    limits = Limits(max_kv=50, max_power_w=5000, max_heat_j=30_000, cooling_w=100)
    rating = GeneratorRating(*[np.ones(1)] * 3, 5000, True, min_gap_s=20, max_on_s=5, duty_period_s=120)
    load, now_s, fired = TubeLoad(limits, rating, 0.0), 0.0, []
    for ma, ms in shots:
        technique = Technique(40, ma, ms)
        start_s = now_s + load.wait_s(now_s, technique)
        assert start_s - now_s >= 20
        now_s = start_s + ms / 1000
        load.add(now_s, technique)
        fired.append((now_s, technique))
        assert sum(one.ms for end_s, one in fired if end_s > start_s - 120) <= 5000 + 1e-6
        assert sum(one.energy_j * math.exp((end_s - now_s) / 300) for end_s, one in fired) <= 30_000 + 1e-6


def test_a_vendor_program_sets_the_pace_and_short_frames_are_refused_beforehand():
    def duration_s(integration_s):
        bench = load_bench("sim-park2010", {"detector": {"driver": "folder", "integration_s": integration_s}})
        return plan("park2010-modality", bench, overrides={"stirs": 2}).start_s[-1]

    assert duration_s(60) > 70 * 60  # 35 darks and 35 flats
    with pytest.raises(InputError, match="too short"):
        duration_s(1)
