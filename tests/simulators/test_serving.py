"""Served devices, as other programs meet them."""

import json
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import InputError
from tomobench.simulators.bench import SimulatedBench, as_simulated
from tomobench.simulators.serving import serve

PEERS = {
    "generator": {"driver": "spellman-xrv"},
    "probe": {"driver": "unidos"},
    "panel.rows": 32,
    "panel.columns": 32,
}


@pytest.fixture(scope="module")
def served():
    with serve(load_bench("sim-park2010", PEERS)) as served:
        yield served


def visa_name(served, role):
    address = served.addresses[role]["address"]
    return f"TCPIP::127.0.0.1::{address.rpartition(':')[2]}::SOCKET" if "://" in address else f"ASRL{address}::INSTR"


def eventually(is_done):
    for _ in range(500):
        if is_done():
            return True
        time.sleep(0.02)
    return False


@pytest.mark.parametrize("keys", [{"address": "tcp://127.0.0.1:50000"}, *([] if sys.platform == "win32" else [{}])])
def test_pymeasure_works_the_xrv_with_and_without_checksums(keys):
    from pymeasure.instruments.spellmanhv import SpellmanXRV

    with serve(load_bench("sim-park2010", PEERS | {"generator": {"driver": "spellman-xrv", **keys}})) as served:
        xrv = SpellmanXRV(visa_name(served, "generator"), query_delay=0, visa_library="@py")
        with closing(xrv.adapter):
            xrv.voltage_setpoint, xrv.current_setpoint = 40_000, 0.005
            assert xrv.current_setpoint == pytest.approx(0.005, rel=0.002)
            xrv.output_enabled = True
            assert "beam is ON" in served.do("status")
            assert eventually(lambda: xrv.voltage == pytest.approx(40_000, rel=0.002))
            assert xrv.output_enabled
            xrv.output_enabled = False
            assert eventually(lambda: "beam is off" in served.do("status"))
        assert [pulse.kv for pulse in served.simulated.world.tube.pulses] == [40]


def test_pymeasure_turns_the_stage(served):
    from pymeasure.instruments.newport import ESP300

    esp = ESP300(visa_name(served, "stage"), visa_library="@py", write_termination="\r", read_termination="\r\n")
    with closing(esp.adapter):
        esp.x.enable()
        esp.x.position = -2
        esp.x.wait_for_stop()
        assert (esp.x.position, esp.x.units, esp.errors) == (-2, "degree", [])
    assert "at -2.00 degrees" in served.do("status")


def test_pymeasure_reads_the_dose(served):
    from pymeasure.instruments.ptw import ptwUNIDOS

    unidos = ptwUNIDOS(visa_name(served, "probe"), visa_library="@py")
    with closing(unidos.adapter):
        unidos.write_enabled = True
        unidos.measure()
        served.do("set 40 50 20")
        served.do("expose")
        unidos.hold()
        result = unidos.measurement_result
    assert result["status"] == "HOLD"
    true_ugy = served.simulated.world.probe_kerma_ugy(0, served.simulated.clock.now())
    assert 1e6 * result["dose"] == pytest.approx(true_ugy, rel=1e-4)
    assert true_ugy > 0


def test_the_default_frames_hold_a_host_timed_exposure(served):
    with SimulatedBench(as_simulated(served.bench), window=(slice(0, 32), slice(0, 32))) as copy:
        detector = copy.driver("detector")
        detector.set_window(served.bench.generator.rating.window_s(Technique(40, 5, 1900)))
        detector.begin_frame()
        assert detector.end_frame((slice(0, 32), slice(0, 32))).fault is None


@pytest.mark.parametrize(
    "line", ["place teapot", "unplug teapot", "inject stage arc", "rotate nan", "set 40", "set 900 1 1", "dance"]
)
def test_a_line_that_cannot_be_obeyed_changes_nothing(served, line):
    before = served.do("status")
    with pytest.raises(InputError):
        served.do(line)
    assert served.do("status") == before


def test_the_bench_file_lasts_as_long_as_its_one_server(tmp_path):
    out = tmp_path / "new folder" / "served.toml"
    with serve(load_bench("sim-park2010", PEERS), out=out) as served:
        with pytest.raises(InputError, match="Another simulate"), serve(served.bench, out=out):
            pass
        assert load_bench(out).devices == served.bench.devices
    assert not out.exists()


def test_a_users_own_file_is_never_replaced(cli, tmp_path):
    (tmp_path / "bench.toml").write_text("name = 'mine'")
    outcome = cli("simulate", "--bench", "sim-park2010", "--out", tmp_path / "bench.toml")
    assert outcome.status == 2
    assert "Choose another --out" in outcome.err
    assert (tmp_path / "bench.toml").read_text() == "name = 'mine'"


@pytest.mark.skipif(sys.platform == "win32", reason="terminate gives no chance to tidy up")
def test_the_command_serves_a_bench_that_check_reaches_and_tidies_up(cli, tmp_path):
    (tmp_path / "small.toml").write_text("base = 'sim-park2010'\npanel = { rows = 32, columns = 32 }")
    program = "import sys; from tomobench.app.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "simulate", "--bench", "small.toml", "--loopback", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as server:
        try:
            text = ""
            for line in server.stdout:
                text += line
                if line.rstrip().endswith("}") and not line.startswith(" "):
                    break
            bench = json.loads(text)["bench"]
            checked = cli("check", "--bench", bench, "--json").json
            assert checked["simulated"]
            assert checked["devices"]["stage"]["identity"].startswith("ESP301")

            print("place variable", file=server.stdin, flush=True)
            assert "with variable on it" in server.stderr.readline()
        finally:
            server.terminate()
    assert server.returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["small.toml"]
