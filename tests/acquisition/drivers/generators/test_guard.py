"""Real processes, signals and ports. Nothing is asserted about speed but the promised second."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.operator import Request
from tomobench.acquisition.technique import Technique
from tomobench.acquisition.wiring import Wiring
from tomobench.core.clock import RealClock
from tomobench.core.errors import DeviceError
from tomobench.simulators.serving import serve

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds the guard through /proc")

PLANNED_S = 0.6
FIRE_ONCE = f"""
import sys
from types import SimpleNamespace
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.technique import Technique
from tomobench.acquisition.wiring import Wiring
from tomobench.core.clock import RealClock

kind = driver_class("generator", sys.argv[1])
wiring = Wiring("generator", RealClock(), None, SimpleNamespace(ask=lambda request: ""))
generator = kind(kind.settings_type.model_validate_json(sys.argv[2]), wiring)
generator.connect()
generator.make_ready()
generator.set_technique(Technique(40, generator.settings.rating.ma[0], {1000 * PLANNED_S}))
generator.prepare()
generator.fire()
sys.stdin.read()
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def guards_of(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [int(child) for child in children if is_guard(child)]


def is_guard(pid):
    with suppress(OSError):
        return b"guard_process" in Path(f"/proc/{pid}/cmdline").read_bytes()
    return False


class Victim:
    """A process that has just turned the beam on."""

    def __init__(self, stack, bench, **options):
        self.served = stack.enter_context(serve(bench, **options))
        self.served.ask(Request("", "set", (40, 10, 1000 * PLANNED_S)))
        self.tube, settings = self.served.simulated.world.tube, self.served.bench.generator
        command = [sys.executable, "-c", FIRE_ONCE, settings.driver, settings.model_dump_json()]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **pipes))
        self.guards = []
        stack.callback(self._kill_all)
        eventually(lambda: self.tube.pulses or self.process.poll() is not None)
        assert self.tube.is_on
        self.guards = guards_of(self.process.pid)

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def assert_off_in_time(self):
        eventually(lambda: not self.tube.is_on)
        (pulse,) = self.tube.pulses
        assert pulse.duration_s < PLANNED_S + 1

    def wait_for_guard_to_go(self):
        (guard,) = self.guards
        eventually(lambda: not is_guard(guard))

    def _kill_all(self):
        self.process.kill()
        for guard in filter(is_guard, self.guards):
            os.kill(guard, signal.SIGKILL)


@pytest.fixture
def victim(bench_with):
    with ExitStack() as stack:
        yield lambda model, **options: Victim(stack, bench_with(model), **options)


@pytest.mark.parametrize("model", ["spellman-pmx", "sourceblock", "console"])
def test_after_a_kill_the_generator_stops_itself(victim, model):
    one = victim(model)
    one.signal(signal.SIGKILL)
    one.assert_off_in_time()
    assert not one.guards


def test_after_a_kill_of_the_whole_group_the_guard_turns_the_beam_off_and_goes(victim):
    one = victim("spellman-xrv")
    os.kill(one.guards[0], signal.SIGINT)
    os.kill(one.guards[0], signal.SIGTERM)
    one.signal(signal.SIGKILL)
    one.assert_off_in_time()
    one.wait_for_guard_to_go()


def test_in_a_hang_the_guard_turns_the_beam_off_and_the_exposure_is_spoiled(victim):
    one = victim("spellman-xrv")
    one.signal(signal.SIGSTOP)
    one.assert_off_in_time()
    one.signal(signal.SIGCONT)
    assert b"ExposureSpoiled" in one.process.communicate()[1]
    one.wait_for_guard_to_go()


@pytest.mark.parametrize("loopback", [False, True])
def test_an_orphaned_guard_raises_the_alarm_and_keeps_trying_until_the_link_is_back(victim, loopback):
    one = victim("spellman-xrv", loopback=loopback)
    one.served.do("unplug generator")
    one.signal(signal.SIGKILL)
    assert b"BEAM STATE UNKNOWN" in one.process.stderr.readline()
    assert one.tube.is_on
    one.served.do("plug generator")
    one.wait_for_guard_to_go()
    assert not one.tube.is_on


def test_a_guard_that_dies_is_replaced_and_none_outlives_the_run(bench_with):
    with serve(bench_with("spellman-xrv", address="tcp://127.0.0.1:1")) as served:
        wiring = Wiring("generator", RealClock(), served.bench.panel, served)
        generator = driver_class("generator", "spellman-xrv")(served.bench.generator, wiring)
        with wiring.ports:
            generator.connect()
            (first,) = guards_of(os.getpid())
            os.kill(first, signal.SIGKILL)
            generator.make_ready()
            assert generator.set_technique(Technique(40, 3, 1000)).kv == pytest.approx(40, abs=0.02)
            (second,) = guards_of(os.getpid())
        assert first != second
        eventually(lambda: not is_guard(second))


def test_a_port_that_cannot_be_opened_is_named(source, tmp_path):
    one = source("spellman-xrv", address=str(tmp_path / "no-port"))
    one.driver.wiring.stand_in = None
    with pytest.raises(DeviceError, match="no-port cannot be opened"):
        one.driver.connect()
