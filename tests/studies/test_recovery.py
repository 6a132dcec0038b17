import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.core.errors import InputError, RunError
from tomobench.core.session import FrameKind, FrameState, open_session, session_info
from tomobench.studies.replaying import replay
from tomobench.studies.running import resume, run

PROTOCOL = "park2010-modality"


def while_the_beam_is_on(simulated, shot, action):
    """Do something in the first wait after the tube's `shot`-th switching on."""
    clock, tube, sleep = simulated.clock, simulated.world.tube, simulated.clock.sleep
    done = []

    def hooked(seconds):
        if tube.is_on and len(tube.pulses) == shot and not done:
            done.append(True)
            action()
        sleep(seconds)

    clock.sleep = hooked


@pytest.mark.parametrize("generator", ["spellman-pmx", "spellman-xrv"])
@pytest.mark.parametrize(
    ("number", "repeats"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGINT, 1), (signal.SIGINT, 50)]
)
def test_the_beam_goes_off_on_a_signal_and_on_more_while_it_is_being_turned_off(
    tmp_path, tiny, generator, number, repeats
):
    worlds, left = [], iter(range(repeats))

    def prepare(simulated):
        worlds.append(simulated.world)
        now = simulated.clock.now

        def now_and_signal_again():
            if next(left, None) is not None and signal.getsignal(number) != signal.default_int_handler:
                signal.raise_signal(number)
            return now()

        def interrupt():
            try:
                signal.raise_signal(number)
            finally:
                simulated.clock.now = now_and_signal_again

        while_the_beam_is_on(simulated, 3, interrupt)

    bench = load_bench("sim-park2010", {"generator": {"driver": generator}})
    with pytest.raises(KeyboardInterrupt):
        run(PROTOCOL, bench, tmp_path / "s", overrides=tiny, prepare=prepare)
    planned_ms = open_session(tmp_path / "s").events("exposing")[-1]["technique"][2]
    assert worlds[0].tube.pulses[-1].duration_s < planned_ms / 1000
    assert signal.getsignal(signal.SIGINT) == signal.default_int_handler


def test_ctrl_c_during_readout_waits_for_the_frame(tmp_path, tiny):
    def prepare(simulated):
        read_panel = simulated.world.read_panel

        def read_and_interrupt(*arguments):
            read_panel(*arguments)
            if simulated.world.sample.scene.phantom:
                signal.raise_signal(signal.SIGINT)

        simulated.world.read_panel = read_and_interrupt

    with pytest.raises(KeyboardInterrupt):
        run(PROTOCOL, "sim-park2010", tmp_path / "s", overrides=tiny, prepare=prepare)
    assert open_session(tmp_path / "s").rows["kind"][-1] == FrameKind.PROJECTION


def test_where_the_arrangement_cannot_be_known_a_partial_stir_is_set_aside_and_its_dose_counted(tmp_path, tiny):
    seeds = iter((1, 2))

    def like_real_hardware(simulated):
        simulated.snapshot = lambda: None
        simulated.world.draws.seed = next(seeds)  # no noise ever repeats

    def crash(simulated):
        like_real_hardware(simulated)
        while_the_beam_is_on(
            simulated, 19, lambda: signal.raise_signal(signal.SIGTERM)
        )  # the third view of the second stir

    tiny = tiny | {"phantom": "uniform"}  # so that no frame needs a second look
    unbroken = session_info(run(PROTOCOL, "sim-park2010", tmp_path / "unbroken", overrides=tiny))
    with pytest.raises(KeyboardInterrupt):
        run(PROTOCOL, "sim-park2010", tmp_path / "s", overrides=tiny, prepare=crash)
    session = resume(tmp_path / "s", prepare=like_real_hardware)
    facts, dbt = session_info(session), session.series["dbt"]
    assert dbt.rows["leg"][dbt.projections].tolist() == [[1, 1, 1], [2, 2, 2]]
    assert facts["set_aside_frames"] == facts["exposures"] - unbroken["exposures"] - 1 > 0
    kept_ugy = session.rows["air_kerma_ugy"][session.rows["state"] == FrameState.SET_ASIDE].sum()
    assert facts["total_air_kerma_ugy"] > unbroken["total_air_kerma_ugy"] + kept_ugy + 90
    assert replay(session, tmp_path / "again").complete


def test_resuming_takes_new_limits_but_not_another_geometry(tmp_path, tiny):
    bench = load_bench("sim-park2010", {"limits.max_total_air_kerma_ugy": 4200, "simulation.tube.output_factor": 1.5})
    with pytest.raises(RunError, match="max_total_air_kerma_ugy"):
        run(
            PROTOCOL,
            bench,
            tmp_path / "s",
            overrides=tiny,
            prepare=lambda one: [one.devices["detector"].inject("dropped", after=n) for n in (9, 11, 13)],
        )
    with pytest.raises(InputError, match="differs from the session's bench in geometry"):
        resume(tmp_path / "s", bench=load_bench(bench, {"geometry.sad_mm": 1100}))
    assert resume(tmp_path / "s", bench=load_bench(bench, {"limits.max_total_air_kerma_ugy": 9000})).complete


def test_a_process_killed_again_and_again_ends_with_the_frames_of_an_unbroken_run(tmp_path, good_frames):
    overrides = {"stirs": 8, "darks": 3, "flats": 3, "crop.rows": 32, "crop.columns": 32}
    folder, rng = tmp_path / "s", np.random.default_rng(0)
    unbroken = run(PROTOCOL, "sim-park2010", tmp_path / "unbroken", overrides=overrides)
    start = [
        "run",
        PROTOCOL,
        "--bench",
        "sim-park2010",
        "--out",
        folder,
        *(f"--set={key}={value}" for key, value in overrides.items()),
    ]
    journal, whole = folder / "journal.jsonl", (unbroken.folder / "journal.jsonl").stat().st_size
    for share, arguments in ((0.3, start), (0.6, ["resume", folder]), (0.9, ["resume", folder])):
        with subprocess.Popen([Path(sys.executable).with_name("tomobench"), *arguments]) as process:
            while process.poll() is None and not (journal.exists() and journal.stat().st_size > share * whole):
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.005))
            process.kill()
        assert not open_session(folder).complete
    assert resume(folder).complete
    assert good_frames(folder) == good_frames(unbroken.folder)
    assert good_frames(replay(folder, tmp_path / "again").folder) == good_frames(folder)
