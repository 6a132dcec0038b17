"""Each generator's real driver on its simulator. The tests ask the simulated tube what happened, not the driver."""

from contextlib import ExitStack

import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.tape import Tape, TapedClock
from tomobench.acquisition.technique import Technique
from tomobench.acquisition.wiring import Wiring
from tomobench.simulators.bench import SimulatedBench

MODELS = {
    "spellman-pmx": ({}, Technique(40, 50, 100)),
    "spellman-xrv": ({}, Technique(40, 5, 1000)),
    "sourceblock": ({"max_kv": 80, "max_ma": 0.25}, Technique(40, 0.2, 2500)),
    "console": ({}, Technique(40, 50, 63)),
    "console by hand": ({"driver": "console", "trigger": "hand"}, Technique(40, 50, 63)),
    "operator": ({}, Technique(40, 50, 63)),
}


def bench_with(model, **keys):
    return load_bench("sim-park2010", {"generator": {"driver": model, **MODELS[model][0], **keys}})


class Source:
    def __init__(self, stack, model, *, tape=None, **keys):
        bench, self.technique = bench_with(model, **keys), MODELS[model][1]
        simulated = stack.enter_context(SimulatedBench(bench))
        self.clock, self.world, self.tube = simulated.clock, simulated.world, simulated.world.tube
        self.simulator, self.operator = simulated.devices["generator"], simulated.operator
        self.rating, tape = bench.generator.rating, tape or Tape()
        wiring = Wiring(
            "generator", TapedClock(self.clock, tape), bench.panel, self.operator, tape, self.simulator.stand_in
        )
        stack.enter_context(wiring.ports)
        self.driver = driver_class("generator", bench.generator.driver)(bench.generator, wiring)

    def start(self):
        self.driver.connect()
        self.driver.make_ready()
        return self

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

    def overhear(self):
        """A growing record of all the bytes that reach the simulator."""
        heard, hear = bytearray(), self.simulator.hear
        self.simulator.hear = lambda data: (heard.extend(data), hear(data))
        return heard


@pytest.fixture
def source():
    """`source(model, **keys)`: not yet connected."""
    with ExitStack() as stack:
        yield lambda model, **keys: Source(stack, model, **keys)


@pytest.fixture(name="bench_with")
def bench_with_fixture():
    return bench_with
