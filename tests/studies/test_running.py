import json
from pathlib import Path

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.claim import claimed
from tomobench.core.errors import InputError, RunError
from tomobench.core.session import FrameKind, open_session, session_info
from tomobench.studies.running import run


def true_entrance_kerma_ugy(world, series):
    """Summed over each realization's views, from the tube's own pulses."""
    ends_s = np.array([pulse.end_s for pulse in world.tube.pulses])
    fired = np.searchsorted(ends_s, series.rows["time_s"][series.projections], side="right") - 1
    at_1m = np.array([pulse.kerma_at_1m_ugy() for pulse in world.tube.pulses])
    return at_1m[fired].sum(axis=1) * (1000 / 1065) ** 2


@pytest.mark.parametrize(("output_factor", "seed"), [(0.8, 0), (0.8, 1), (1.2, 2)])
def test_isodose_holds_by_the_true_kerma_with_a_tube_that_is_20_percent_off(run_simulated, tiny, output_factor, seed):
    bench = load_bench(
        "sim-park2010", {"simulation.tube": {"output_factor": output_factor, "rise_ms": 8, "jitter": 0.01}}
    )
    benches, overrides = [], tiny | {"stirs": 6, "calibration_shots": 3, "phantom": "uniform"}
    session = run_simulated("park2010-modality", bench, seed=seed, overrides=overrides, prepare=benches.append)
    truth = {name: true_entrance_kerma_ugy(benches[0].world, series).mean() for name, series in session.series.items()}
    assert truth["dbt"] == pytest.approx(truth["mammography"], rel=0.02)
    assert truth["dbt"] == pytest.approx(33 * 8.764, rel=0.02)
    assert session.series["dbt"].air_kerma_per_realization_ugy == pytest.approx(truth["dbt"], rel=1e-3)


def test_a_plain_mas_is_delivered_as_asked_and_still_measured(run_simulated, tiny):
    series = run_simulated("park2010-projection", overrides=tiny | {"mas": 4}).series["dbt"]
    rows = series.rows[series.slots(FrameKind.PROJECTION)]
    assert rows["ma"] * rows["exposure_ms"] / 1000 == pytest.approx(4, rel=0.003)
    assert (rows["air_kerma_ugy"] > 100).all()


def test_a_clean_run_makes_the_exposures_that_its_plan_counts(cli, tmp_path):
    options = [
        "park2010-projection",
        "--bench",
        "sim-park2010",
        "--set",
        "stirs=2",
        "--set",
        "darks=2",
        "--set",
        "flats=2",
        "--json",
    ]
    planned, facts = cli("plan", *options).json, cli("run", *options, "--out", tmp_path / "s").json
    assert facts["complete"]
    assert {name: series["frames"] for name, series in facts["series"].items()} == {"mammography": 2, "dbt": 6}
    assert (facts["exposures"], facts["rejected_frames"]) == (planned["exposures"], 0)
    assert open_session(tmp_path / "s").events("exposing")[-1]["time_s"] == pytest.approx(
        planned["duration_s"], rel=0.1
    )
    assert facts == cli("info", tmp_path / "s", "--json").json == cli("resume", tmp_path / "s", "--json").json
    assert cli("run", *options, "--out", tmp_path / "s").status == 2


def test_frames_depend_on_the_seed_and_the_step_alone(run_simulated, tiny, good_frames):
    def first_mammogram(**options):
        series = run_simulated("park2010-modality", **options).series["mammography"]
        return series.read(series.projections[0, 0])

    assert np.array_equal(first_mammogram(overrides=tiny), first_mammogram(overrides=tiny | {"stirs": 3}))
    assert not np.array_equal(first_mammogram(overrides=tiny), first_mammogram(overrides=tiny, seed=1))


def test_values_from_an_operator_are_stored_as_declared(run_simulated, tiny):
    bench = load_bench("sim-park2010", {role: {"driver": "operator"} for role in ("stage", "probe", "stirrer")})
    session = run_simulated("park2010-modality", bench, overrides=tiny)
    assert session.complete
    assert session_info(session)["declared"] == ("stage", "probe", "stirrer")


class Person:
    def __init__(self, answer):
        self.answer, self.heard = answer, []

    def ask(self, request):
        self.heard.append(request.text)
        return self.answer

    def tell(self, text):
        self.heard.append(text)


def real_bench(**tables):
    return load_bench("sim-park2010", {"simulation": None, **tables})


def test_a_real_bench_shows_the_plan_and_touches_nothing_without_a_yes(tmp_path, tiny):
    person = Person("no")
    with pytest.raises(RunError, match="Nothing was exposed"):
        run("park2010-modality", real_bench(), tmp_path / "s", overrides=tiny, operator=person)
    assert "Tube heat" in person.heard[0]
    assert not (tmp_path / "s").exists()


def test_a_generator_with_no_timer_needs_a_backup_timer_to_run_unattended(tmp_path, tiny):
    bench = real_bench(generator={"driver": "spellman-xrv"})
    with pytest.raises(InputError, match="backup_timer_s"):
        run("park2010-modality", bench, tmp_path / "s", overrides=tiny, yes=True)


def test_two_runs_cannot_share_a_device(tmp_path):
    one, other = (real_bench(**{"name": name, "stage.address": str(tmp_path / "port")}) for name in "ab")
    with claimed(one), pytest.raises(RunError, match="Another tomobench process"), claimed(other):
        pass


def test_a_new_user_goes_from_init_to_a_preview(cli, tmp_path):
    files = cli("init", tmp_path, "--json").json
    assert cli("init", tmp_path).status == 2
    assert cli("check", "--bench", files["bench"], "--json").json["ok"]
    assert cli("plan", files["protocol"], "--bench", files["bench"]).status == 0
    snap = cli(
        "snap", "--bench", files["bench"], "--mas", 40, "--phantom", "none", "--out", tmp_path / "s", "--json"
    ).json
    assert snap["saturated_fraction"] > 0.9
    assert session_info(tmp_path / "s")["exposures"] == 1
    assert (tmp_path / "s" / "preview.png").stat().st_size > 10_000


def test_check_reports_every_device_that_cannot_be_reached(cli, tmp_path):
    bench = Path(cli("init", tmp_path, "--json").json["bench"])
    bench.write_text(bench.read_text().replace("\n[simulation]", ""))
    outcome = cli("check", "--bench", bench, "--json")
    assert outcome.status == 2
    assert all(device["error"] for device in json.loads(outcome.out)["devices"].values())
    assert len(outcome.err.splitlines()) == 5
