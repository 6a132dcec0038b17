"""A real driver on its simulator. The tests ask the simulated world what happened, not the driver."""

from contextlib import ExitStack

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.tape import Player, Recorder, Tape, TapedClock
from tomobench.acquisition.technique import Technique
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
MODELS = {
    "spellman-pmx": ({}, Technique(40, 50, 100)),
    "spellman-xrv": ({}, Technique(40, 5, 1000)),
    "sourceblock": ({}, Technique(40, 0.2, 2500)),
    "console": ({}, Technique(40, 50, 63)),
    "console by hand": ({"driver": "console", "trigger": "hand"}, Technique(40, 50, 63)),
    "operator": ({}, Technique(40, 50, 63)),
}


def bench_for(role, model, **keys):
    return load_bench("sim-park2010", {role: {"driver": model, **REQUIRED.get(model, {}), **keys}})


class Pair:
    def __init__(self, stack, role, model, *, tape=None, **keys):
        self.bench = bench = bench_for(role, model, **keys)
        simulated = stack.enter_context(SimulatedBench(bench))
        self.clock, self.world, self.simulator = simulated.clock, simulated.world, simulated.devices[role]
        self.operator, tape = simulated.operator, tape or Tape()
        wiring = Wiring(role, TapedClock(self.clock, tape), bench.panel, self.operator, tape, self.simulator.stand_in)
        stack.enter_context(wiring.ports)
        self.driver = driver_class(role, bench.devices[role].driver)(bench.devices[role], wiring)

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


class Source(Pair):
    """A generator, with a technique that suits it."""

    def __init__(self, stack, model, **keys):
        own_keys, self.technique = MODELS[model]
        super().__init__(stack, "generator", model, **own_keys | keys)
        self.tube, self.rating = self.world.tube, self.bench.generator.rating

    def prepare(self, technique=None):
        self.clock.sleep(self.rating.min_gap_s)
        in_force = self.driver.set_technique(technique or self.technique)
        self.driver.prepare()
        return in_force

    def shoot(self, technique=None):
        in_force = self.prepare(technique)
        self.driver.fire()
        return in_force

    def in_mid_exposure(self, action):
        """Do something once, at the first wait that finds the beam on."""
        sleep = self.clock.sleep

        def hooked(seconds):
            if self.tube.is_on:
                self.clock.sleep = sleep
                action()
            sleep(seconds)

        self.clock.sleep = hooked


@pytest.fixture
def source():
    """`source(model, **keys)`: not yet connected."""
    with ExitStack() as stack:
        yield lambda model, **keys: Source(stack, model, **keys)


@pytest.fixture
def bench_with():
    return lambda model, **keys: bench_for("generator", model, **MODELS[model][0] | keys)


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
