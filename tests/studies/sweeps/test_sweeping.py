import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.core.errors import InputError, RunError
from tomobench.studies.running import run
from tomobench.studies.sweeps import pools, sweep, sweeping, worker

DESIGNS = """
[vary]
angles_deg = [[0], [-15, 0, 15], [-5, 0, 5]]
bench.panel.additive_noise_electrons = [1000, 40000]
"""


@pytest.fixture(scope="module")
def source(sweep_file):
    return sweep_file(DESIGNS)


@pytest.fixture(scope="module")
def finished(source):
    return sweep(source, source.parent / "out", workers=1)


def figures(result):
    return [one.summary() for one in result.designs]


def test_noisy_panels_rank_last_and_the_best_design_runs(finished, tmp_path):
    noises = [one.design.parameters["bench.panel.additive_noise_electrons"] for one in finished.designs]
    assert noises == [1000] * 3 + [40000] * 3
    assert finished.designs[0].could_be_best and not finished.designs[-1].could_be_best
    assert all(one.ci[0] < one.value < one.ci[1] for one in finished.designs)
    best = finished.designs[0].design
    assert load_bench(finished.best_bench) == best.bench
    session = run(finished.best_protocol, finished.best_bench, tmp_path / "session")
    assert session.series["design"].layout.angles_deg == best.trial.angles_deg
    assert session.series["design"].air_kerma_per_realization_ugy == pytest.approx(best.air_kerma_ugy, rel=0.02)


def test_the_command_reports_stored_scores(finished, source, cli):
    result = cli("sweep", source, "--out", source.parent / "out", "--json").json
    assert result["computed"] == 0
    assert [(one["parameters"], one["value"], tuple(one["ci"])) for one in result["designs"]] == [
        (one.design.parameters, one.value, one.ci) for one in finished.designs
    ]
    assert json.loads((source.parent / "out" / "results.json").read_text()) == result
    assert "Could be best" in (source.parent / "out" / "report.html").read_text(encoding="utf-8")


def test_a_script_with_no_main_guard_continues_a_sweep_to_the_same_bits(finished, source, tmp_path):
    shutil.copytree(source.parent / "out", tmp_path / "out")
    lost, damaged, *_ = (tmp_path / "out" / "scores").iterdir()
    lost.unlink()
    damaged.write_text('{"value": 1.')
    (tmp_path / "script.py").write_text(
        "from tomobench.studies.sweeps import sweep\nprint('started')\n"
        f"result = sweep({str(source)!r}, 'out', workers=2)\n"
        "print(result.computed, [(one.value, one.ci) for one in result.designs])"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["started", f"2 {[(one.value, one.ci) for one in finished.designs]}"]


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ("kv = [41]", 6),
        ("phantom.container.wall_mm = [4]", 6),
        ("[hotelling]\namplitude = 0.02", 6),
        ("[[designs]]\nangles_deg = [1]", 1),
        ("seed", 6),
        ("software", 6),
    ],
)
def test_a_changed_input_is_never_answered_from_old_scores(finished, source, sweep_file, monkeypatch, change, count):
    def count_jobs(workers):
        raise InterruptedError(workers)

    monkeypatch.setattr(sweeping, "local_pool", count_jobs)
    monkeypatch.setattr(sweeping, "core_count", lambda: 100)
    if change == "software":
        monkeypatch.setattr(sweeping, "software", lambda: "another release")
    changed = sweep_file(DESIGNS + change) if "=" in change else source
    with pytest.raises(InterruptedError, match=f"^{count}$"):
        sweep(changed, source.parent / "out", seed=int(change == "seed"))


def test_a_sweep_does_not_overwrite_its_input(finished, source, sweep_file):
    again = sweep_file(f"protocol = {str(finished.best_protocol)!r}\n{DESIGNS}")
    with pytest.raises(InputError, match="its own input"):
        sweep(again, source.parent / "out")


def test_a_worker_with_other_software_refuses(monkeypatch):
    message = worker.packed(int)
    monkeypatch.setattr(worker, "software", lambda: "another release")
    with pytest.raises(InputError, match="same versions"):
        worker.perform(message)


def test_a_local_worker_that_dies_is_a_plain_error():
    with pytest.raises(RunError, match="ended early"), pools.local_pool(1) as pool:
        list(pool([sys.exit, int]))


def test_dask_gives_the_same_bits_though_a_worker_is_killed(finished, source, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, *local]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path / name)}
            process = subprocess.Popen(command, cwd=tmp_path / name, env=environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", str(port))
        workers = [start(name, "worker", address, "--no-nanny", "--nthreads", "1") for name in ("one", "two")]

        def kill_one_midway(label, done, total):
            if (label, done) == ("Scoring designs", 1):
                workers[0].kill()

        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        result = sweep(source, tmp_path / "out", scheduler=address, progress=kill_one_midway)
        assert workers[0].wait(timeout=10) != 0
    assert result.computed == 6 and figures(result) == figures(finished)
