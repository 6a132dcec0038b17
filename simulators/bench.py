"""A whole bench in software: one world, and a simulator behind each driver."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from tomobench.acquisition.bench import Bench, BenchSource, load_bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.surroundings import Surroundings
from tomobench.acquisition.wiring import Wiring
from tomobench.core.clock import Clock, VirtualClock
from tomobench.core.settings import validated
from tomobench.simulators.catalogue import simulator_class
from tomobench.simulators.device import SimulatedDevice
from tomobench.simulators.operator import SimulatedOperator
from tomobench.simulators.world import Simulation, World


def as_simulated(source: BenchSource) -> Bench:
    """A real bench's file need not describe phantoms, so it borrows sim-park2010's."""
    bench = load_bench(source)
    phantoms = load_bench("sim-park2010").phantoms | bench.phantoms
    return bench.model_copy(update={"simulation": bench.simulation or {}, "phantoms": phantoms})


class SimulatedBench(Surroundings):
    """Any bench file can be simulated: no address in it is ever opened. The clock is virtual unless one is given."""

    def __init__(
        self,
        bench: BenchSource,
        *,
        seed: int = 0,
        window: tuple[slice, slice] | None = None,
        clock: Clock | None = None,
        world: Callable[..., World] = World,
    ) -> None:
        self.bench = bench = load_bench(bench)
        self.clock = clock or VirtualClock()
        simulation = validated(Simulation, bench.simulation or {}, f"{bench.name}: [simulation]")
        self.world = world(bench, self.clock, simulation=simulation, seed=seed, window=window)
        self.operator = SimulatedOperator(self.world)
        self.devices: dict[str, SimulatedDevice] = {}
        """By role."""
        with ExitStack() as stack:
            for role, settings in bench.devices.items():
                self.devices[role] = simulator_class(role, settings.driver)(settings.model_dump(), self.world)
                stack.callback(self.devices[role].close)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def driver(self, role: str) -> Any:
        """The real driver of one role, connected to its simulator and ready, for trying it by itself."""
        settings = self.bench.devices[role]
        wiring = Wiring(role, self.clock, self.bench.panel, self.operator, stand_in=self.stand_in(role))
        self._resources.enter_context(wiring.ports)
        device = driver_class(role, settings.driver)(settings, wiring)
        device.connect()
        device.make_ready()
        return device

    def stand_in(self, role: str) -> Callable[[str], Any]:
        return self.devices[role].stand_in

    def begin_step(self, key: str, planned_s: float) -> None:
        self.world.begin_step(key, planned_s)

    def snapshot(self) -> dict[str, Any] | None:
        return self.world.snapshot()

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.world.restore(snapshot)
