"""Every fault ends in recovery or a clear stop, with the beam off and no wrong frame stored as good."""

import errno
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.planning import plan
from tomobench.analysis.sources import load_images
from tomobench.core.errors import BeamStateUnknown, RunError, StorageError
from tomobench.core.session import FrameState, open_session, session_info
from tomobench.studies.replaying import replay
from tomobench.studies.running import resume, run

PROTOCOL = "park2010-modality"
LINK = ["late reply", "garbled reply", "unrequested bytes"]
RECOVERED = [
    *((role, fault, after) for role, after in (("generator", 150), ("stage", 40), ("probe", 60)) for fault in LINK),
    *(
        ("detector", fault, after)
        for fault in ("stale", "dropped", "blank", "half exposed", "saturated")
        for after in (2, 8, 11)
    ),
    ("generator", "link drops", 150),
    ("stage", "link drops", 40),
    ("probe", "link drops", 60),
    ("generator", "arc", 12),
    ("generator", "rounds the technique", 12),
    ("generator", "left on", 0),
    ("stage", "reports idle in mid-move", 2),
    ("stage", "left moving", 0),
    ("probe", "overflow", 12),
    ("probe", "left measuring", 0),
    ("stirrer", "left stirring", 0),
    ("detector", "left acquiring", 0),
]
STOPPED = [
    ("generator", "open interlock", 12, "interlock"),
    ("generator", "link lost", 150, "generator"),
    ("stage", "stalls", 2, "stage"),
    ("stirrer", "stalls", 1, "stirrer"),
    ("probe", "link lost", 60, "probe"),
]


@pytest.fixture(scope="module")
def unspoiled(tmp_path_factory, tiny):
    return run(PROTOCOL, "sim-park2010", tmp_path_factory.mktemp("clean") / "s", overrides=tiny)


class Trial:
    def __init__(self, folder, overrides):
        self.folder, self.overrides = folder, overrides

    def run(self, sabotage, bench="sim-park2010", **overrides):
        def prepare(simulated):
            self.world = simulated.world
            sabotage(simulated)

        try:
            return run(PROTOCOL, bench, self.folder, overrides=self.overrides | overrides, prepare=prepare)
        finally:
            assert not self.world.tube.is_on


@pytest.fixture
def trial(tmp_path, tiny):
    return Trial(tmp_path / "s", tiny)


def before_step(simulated, key, action):
    begin_step = simulated.begin_step

    def hooked(step_key, planned_s):
        begin_step(step_key, planned_s)
        if step_key == key:
            action()

    simulated.begin_step = hooked


def assert_shows_the_same(session, unspoiled):
    """Retakes have their own noise, so compare means."""
    assert session.complete
    for name in unspoiled.series:
        images, expected = (load_images(one.folder, series=name) for one in (session, unspoiled))
        assert images.shape == expected.shape
        for stir in range(images.shape[0]):
            assert np.abs((images.realization(stir) - expected.realization(stir)).mean(axis=2)).max() < 0.05


@pytest.mark.parametrize(("role", "fault", "after"), RECOVERED)
def test_the_run_recovers(trial, unspoiled, role, fault, after):
    assert_shows_the_same(trial.run(lambda bench: bench.devices[role].inject(fault, after=after)), unspoiled)


@pytest.mark.parametrize(("role", "fault", "after", "message"), STOPPED)
def test_the_run_stops_clearly_and_resumes_and_replays(trial, unspoiled, tmp_path, role, fault, after, message):
    with pytest.raises(RunError, match=message):
        trial.run(lambda bench: bench.devices[role].inject(fault, after=after))
    assert message in session_info(trial.folder)["stopped_because"]
    assert_shows_the_same(resume(trial.folder), unspoiled)
    assert replay(trial.folder, tmp_path / "again").complete


def test_a_half_exposed_frame_is_kept_but_rejected(trial):
    session = trial.run(lambda bench: bench.devices["detector"].inject("half exposed", after=11), phantom="uniform")
    assert np.count_nonzero(session.rows["state"] == FrameState.REJECTED) == 1
    assert "brightness" in session.events("fault")[0]["reason"]


def test_drift_stops_the_run_and_resuming_calibrates_again(trial):
    def weaken(bench):
        bench.world.tube.drift = 0.9

    with pytest.raises(RunError, match=r"output is -(9|10)\.\d% from its calibration"):
        trial.run(lambda bench: before_step(bench, "stir/1", lambda: weaken(bench)))
    series = resume(trial.folder, prepare=weaken).series["mammography"]
    assert series.rows["air_kerma_ugy"][series.projections] == pytest.approx(33 * 8.764, rel=0.03)


def test_a_probe_that_sees_almost_nothing_never_raises_the_dose(trial):
    with pytest.raises(RunError, match="times the expected output"):
        trial.run(lambda bench: setattr(bench.world.tube, "drift", 0.02))
    assert (
        max(entry["technique"][1] * entry["technique"][2] for entry in open_session(trial.folder).events("exposing"))
        < 7000
    )


def test_a_stirrer_that_moves_nothing_is_noticed_even_after_a_resume(trial):
    def slip(bench):
        bench.world.sample.paddle_slips = True

    with pytest.raises(RunError, match="did not rearrange"):
        trial.run(lambda bench: before_step(bench, "stir/1", lambda: slip(bench)), crop={"rows": 120, "columns": 120})
    with pytest.raises(RunError, match="did not rearrange"):
        resume(trial.folder, prepare=slip)
    assert len(resume(trial.folder).series["dbt"].projections) == 2


def test_a_link_lost_with_the_beam_on_raises_the_alarm_until_it_is_back(trial, capsys):
    bench = load_bench("sim-park2010", {"generator": {"driver": "spellman-xrv"}})

    def pull_the_cable_in_mid_exposure(simulated):
        tube, generator = simulated.world.tube, simulated.devices["generator"]
        switch_on = tube.switch_on
        tube.switch_on = lambda *technique, **timing: (switch_on(*technique, **timing), generator.unplug(30))

    with pytest.raises(RunError) as stop:
        trial.run(pull_the_cable_in_mid_exposure, bench)
    told = capsys.readouterr().err
    assert told.count("BEAM STATE UNKNOWN") > 1
    assert "confirms that the beam is off" in told
    assert not isinstance(stop.value, BeamStateUnknown)


@pytest.mark.parametrize("syncs_allowed", [20, 70, 101, 102, 103, 104, 105, 106])
def test_a_full_disk_stops_the_run_and_loses_nothing(trial, unspoiled, good_frames, monkeypatch, syncs_allowed):
    budget = iter(range(syncs_allowed))

    def fsync(_):
        assert not trial.world.tube.is_on  # so a slow disk cannot lengthen an exposure
        if next(budget, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        trial.run(lambda _: None)
    resume(trial.folder)
    assert good_frames(trial.folder) == good_frames(unspoiled.folder)


def test_an_abort_at_every_step_resumes_to_the_same_frames_with_no_exposure_repeated(
    trial, unspoiled, good_frames, tmp_path
):
    steps = len(plan(PROTOCOL, "sim-park2010", overrides=trial.overrides).steps)
    reached = [-1]

    def abort_at_the_next_new_step(_, done, total):
        if reached[0] < done < total:
            reached[0] = done
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(PROTOCOL, "sim-park2010", trial.folder, overrides=trial.overrides, progress=abort_at_the_next_new_step)
    for _ in range(steps - 1):
        with pytest.raises(KeyboardInterrupt):
            resume(trial.folder, progress=abort_at_the_next_new_step)
    facts = session_info(resume(trial.folder))
    assert good_frames(trial.folder) == good_frames(unspoiled.folder)
    assert (facts["exposures"], facts["resumes"]) == (session_info(unspoiled)["exposures"], steps)


def test_a_sample_of_the_seeded_fault_schedules(tmp_path):
    schedule = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "fault_schedules.py")["schedule"]
    assert {"finished", "stopped"} <= {schedule(seed, tmp_path / str(seed)) for seed in range(12)}
