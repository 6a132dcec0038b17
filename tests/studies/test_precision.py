import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.acquisition.planning import plan
from tomobench.acquisition.surroundings import Surroundings
from tomobench.core.errors import InputError
from tomobench.core.session import session_info
from tomobench.protocols.model import Precision
from tomobench.studies import precision
from tomobench.studies.replaying import replay
from tomobench.studies.running import resume, run

PROTOCOL, BENCH = "park2010-projection", "sim-park2010"
SMALL = {
    "stirs": 30,
    "series.dbt": None,
    "crop": {"rows": 160, "columns": 160},
    "darks": 3,
    "flats": 3,
    "darks_every_frames": 4,
    "periodic_darks": 1,
    "uniform_repeats": 3,
    "precision": {"snr_within": 0.02, "diameters_mm": [1, 3]},
}


@pytest.fixture(scope="module")
def precise(tmp_path_factory):
    return run(PROTOCOL, BENCH, tmp_path_factory.mktemp("precise") / "session", overrides=SMALL)


def stirs_of(session):
    return len(session.series["mammography"].projections)


def test_a_precise_run_stops_early_is_complete_and_says_why(precise, cli):
    info = session_info(precise)
    assert info["complete"] and 5 < stirs_of(precise) < 30
    assert f"After {stirs_of(precise)} stirs" in info["stopped_early_because"]
    assert info["series"]["mammography-uniform"]["realizations"] == 3
    found = cli("hotelling", precise.folder, "--series", "mammography", "--diameters-mm", "1,3", "--json").json
    found = found["series"]["mammography"]
    widest = np.max(np.diff(found["snr_ci"])[:, 0] / 2 / found["snr"])
    assert widest <= 0.02 and f"within {widest:.2%}" in info["stopped_early_because"]


@pytest.mark.parametrize("through_simulators", [False, True])
def test_it_replays(precise, tmp_path, through_simulators):
    again = replay(precise, tmp_path / "again", through_simulators=through_simulators)
    assert again.complete and stirs_of(again) == stirs_of(precise)
    assert again.events("precise")[0]["reason"] == precise.events("precise")[0]["reason"]


def test_a_resumed_run_stops_where_an_unbroken_one_does(precise, tmp_path):
    last_step = precise.series["mammography"].rows["step"][precise.series["mammography"].projections].max()

    def interrupt(label, done, total):
        if done == last_step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(PROTOCOL, BENCH, tmp_path / "broken", overrides=SMALL, progress=interrupt)
    resumed = resume(tmp_path / "broken")
    assert resumed.events("precise")[0]["reason"] == precise.events("precise")[0]["reason"]
    assert resumed.rows["crc32"].tolist() == precise.rows["crc32"].tolist()


@pytest.mark.parametrize(
    ("error", "told"), [(ZeroDivisionError("broken"), "failed: broken"), (InputError("few"), "All 10 stirs were taken")]
)
def test_the_run_outlives_its_analysis(run_simulated, monkeypatch, capsys, error, told):
    calls = []

    def observer(images, signals):
        calls.append(images.shape[0])
        raise error

    monkeypatch.setattr("tomobench.analysis.hotelling.hotelling_observer", observer)
    session = run_simulated(PROTOCOL, overrides=SMALL | {"stirs": 10, "uniform_repeats": 0})
    assert session.complete and stirs_of(session) == 10 and calls == [5, 8]
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "stirs" in line and "goes on" not in line)
    assert told in line


@pytest.fixture
def on_a_real_clock(precise):
    """The stop rule as a real bench has it, and what it told the operator."""
    told = []
    surroundings = Surroundings(SimpleNamespace(tell=told.append))
    with precision.stop_rule_for(plan(PROTOCOL, BENCH, overrides=SMALL), precise.folder, surroundings) as rule:
        yield rule, told


def eventually(condition):
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("it never happened")


def test_on_a_real_clock_the_answer_comes_later(precise, on_a_real_clock):
    rule, told = on_a_real_clock
    assert rule(stirs_of(precise)) is None
    assert eventually(lambda: rule(stirs_of(precise))) == precise.events("precise")[0]["reason"]
    assert not told


def test_a_look_that_dies_is_reported_and_one_that_hangs_is_ended(precise, on_a_real_clock, monkeypatch):
    rule, told = on_a_real_clock
    started, popen = [], subprocess.Popen

    def hanging(command, **options):
        started.append(popen([sys.executable, "-c", "import time; time.sleep(600)"], **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", hanging)
    assert [rule(stirs) for stirs in range(9)] == [None] * 9 and len(started) == 1
    started[0].kill()
    started[0].wait()
    assert rule(9) is None and "ended with status" in told[0]
    rule.close()
    assert len(started) == 2 and started[1].poll() is not None


def test_acquisition_imports_no_analysis():
    code = "import sys, tomobench.studies.running; sys.exit('tomobench.analysis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(st.integers(5, 2000), st.floats(1e-4, 10))
def test_looks_are_spaced_geometrically(stirs, width):
    result = SimpleNamespace(labels=("narrow", "wide"), precision=np.array([width / 2, width]))
    found = precision.judged({"dbt": result}, stirs, Precision(snr_within=0.01))
    assert found.reached == (width <= 0.01) and "dbt, wide" in found.finding
    assert 1.15 * stirs <= found.next_stirs <= max(stirs * (width / 0.01) ** 2, 1.15 * stirs) + 1
