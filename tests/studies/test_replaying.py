import shutil

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.core.errors import InputError, RunError
from tomobench.core.session import FrameState
from tomobench.simulators.world import World
from tomobench.studies.running import run

PROTOCOL = "park2010-projection"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, tiny):
    def arc(simulated):
        simulated.devices["generator"].inject("arc", after=11)

    return run(
        PROTOCOL,
        "sim-park2010",
        tmp_path_factory.mktemp("recorded") / "s",
        seed=5,
        overrides=tiny | {"stirs": 3},
        prepare=arc,
    )


def good_readings(session):
    rows = session.rows[session.rows["state"] == FrameState.GOOD]
    return [rows[key].tobytes() for key in ("angle_deg", "ma", "exposure_ms", "air_kerma_ugy")]


def test_the_drivers_alone_reproduce_every_frame_and_reading(recorded, replay_session, good_frames, monkeypatch):
    monkeypatch.delattr(World, "__init__")
    again = replay_session(recorded)
    assert again.complete
    assert good_frames(again.folder) == good_frames(recorded.folder)
    assert again.rows.tobytes() == recorded.rows.tobytes()
    assert FrameState.REJECTED in again.rows["state"]


def test_a_session_that_needed_an_operator_replays_without_one(run_simulated, replay_session, tiny):
    bench = load_bench("sim-park2010", {role: {"driver": "operator"} for role in ("stage", "probe", "stirrer")})
    session = run_simulated(PROTOCOL, bench, overrides=tiny)
    assert replay_session(session).rows.tobytes() == session.rows.tobytes()


def test_a_changed_command_fails_at_that_exchange_with_both_sets_of_bytes(recorded, replay_session, tmp_path):
    traffic = shutil.copytree(recorded.folder, tmp_path / "edited") / "traffic-1.jsonl"
    traffic.write_text(traffic.read_text().replace("1PA-20", "1PA-21", 1))
    with pytest.raises(RunError, match=r"exchange \d+: expected stage.*b'1PA-21.*got stage.*b'1PA-20"):
        replay_session(traffic.parent)


def test_traffic_that_is_cut_short_is_not_passed_off_as_a_replay(recorded, replay_session, tmp_path):
    traffic = shutil.copytree(recorded.folder, tmp_path / "edited") / "traffic-1.jsonl"
    traffic.write_bytes(traffic.read_bytes()[:-9000])
    with pytest.raises(RunError, match="cut short"):
        replay_session(traffic.parent)


def test_the_simulators_serve_the_recorded_frames_and_readings(recorded, replay_session, good_frames):
    again = replay_session(recorded, through_simulators=True)
    assert good_frames(again.folder) == good_frames(recorded.folder)
    assert good_readings(again) == good_readings(recorded)


def test_another_protocol_may_take_fewer_stirs_angles_and_pixels(recorded, replay_session):
    smaller = {"stirs": 2, "series.dbt.angles_deg": [20, -20], "crop.columns": 12, "calibration_shots": 2}
    old, new = recorded.series["dbt"], replay_session(recorded, overrides=smaller).series["dbt"]
    assert new.projections.shape == (2, 2)
    assert np.array_equal(new.read(new.projections[1, 0]), old.read(old.projections[1, 2])[:, 6:18])


@pytest.mark.parametrize(
    "overrides", [{"stirs": 4}, {"series.dbt.angles_deg": [10]}, {"air_kerma_mr": 20}, {"crop.rows": 18}]
)
def test_what_was_never_recorded_is_refused_beforehand(recorded, replay_session, tmp_path, overrides):
    with pytest.raises(InputError, match="never recorded"):
        replay_session(recorded, overrides=overrides)
    assert list(tmp_path.iterdir()) == []
