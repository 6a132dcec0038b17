"""A real driver on its simulator. The tests ask the simulated world what happened, not the driver."""

from contextlib import ExitStack

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.tape import Player, Recorder, Tape, TapedClock
from tomobench.acquisition.wiring import Wiring
from tomobench.simulators.bench import SimulatedBench

REQUIRED = {
    "smc100": {"units_per_revolution": 360},
    "parker-6k": {"counts_per_revolution": 720_000},
    "keithley-6514": {
        "chamber_gy_per_c": 4.7e6,
        "reference_temperature_c": 20,
        "temperature_c": 23,
        "pressure_kpa": 99,
    },
    "sourceblock": {"max_kv": 80, "max_ma": 0.25},
}


class Pair:
    def __init__(self, stack, role, model, *, tape=None, **keys):
        bench = load_bench("sim-park2010", {role: {"driver": model, **REQUIRED.get(model, {}), **keys}})
        simulated = stack.enter_context(SimulatedBench(bench))
        self.clock, self.world, self.simulator = simulated.clock, simulated.world, simulated.devices[role]
        tape = tape or Tape()
        wiring = Wiring(
            role, TapedClock(self.clock, tape), bench.panel, simulated.operator, tape, self.simulator.stand_in
        )
        stack.enter_context(wiring.ports)
        self.driver = driver_class(role, model)(bench.devices[role], wiring)

    def start(self):
        assert self.driver.connect()
        self.driver.make_ready()
        return self

    def reply_to(self, data):
        self.simulator.hear(data)
        self.clock.sleep(0.1)
        return self.simulator.speak()

    def overhear(self):
        """A growing record of all the bytes that reach the simulator."""
        heard, hear = bytearray(), self.simulator.hear
        self.simulator.hear = lambda data: (heard.extend(data), hear(data))
        return heard


@pytest.fixture
def pair():
    """`pair(role, model, **keys)`: not yet connected."""
    with ExitStack() as stack:
        yield lambda role, model, **keys: Pair(stack, role, model, **keys)


@pytest.fixture
def at_every_chance(pair):
    """`at_every_chance(role, model, fault, use)`: call `use` with the fault at each exchange that it has, in turn."""

    def sweep(role, model, fault, use):
        one = pair(role, model)
        for after in range(500):
            one.simulator.inject(fault, after=after)
            use(one)
            if one.simulator._chances_left[fault]:
                assert after > 5
                return
        pytest.fail("the exchanges do not end")

    return sweep


@pytest.fixture
def replays(pair, tmp_path):
    """`replays(role, model, use)`: record `use`, play it back, and return the second pair."""

    def check(role, model, use):
        recorder = Recorder(tmp_path / "tape")
        recorded = pair(role, model, tape=recorder)
        if "late reply" in recorded.simulator.faults:
            recorded.simulator.inject("late reply", after=12)
        outcome = use(recorded.start())
        recorder.flush()
        with (tmp_path / "tape").open() as lines:
            again = pair(role, model, tape=Player(lines, iter(())))
            assert use(again.start()) == outcome
            assert not lines.read()
        return again

    return check
