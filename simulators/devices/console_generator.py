"""A CPI-style generator. It fires whatever the operator last set at its console."""

from tomobench.simulators.devices.generators import GENERATOR_FAULTS, PulsedGenerator
from tomobench.simulators.devices.wire import CABLE_FAULTS


class SimulatedConsoleGenerator(PulsedGenerator):
    faults = (*CABLE_FAULTS, *GENERATOR_FAULTS)

    def technique(self) -> tuple[float, ...] | None:
        return self.world.console

    def fire(self, kv: float, ma: float, ms: float) -> None:
        super().fire(kv, ma, self.rounded(ms, 4))
