"""What simulated probes share."""

from tomobench.simulators.devices.wire import LINK_FAULTS, WireDevice

_NOISE = 1e-5


class SimulatedProbe(WireDevice):
    """Each integration that sees the beam is a chance to overflow."""

    faults = (*LINK_FAULTS, "overflow", "left measuring")

    _since_s = 0.0
    _gain: float | None = None
    overflowed = False

    def begin_integration(self) -> None:
        self._since_s, self._gain, self.overflowed = self.clock.now(), None, False

    @property
    def integration_s(self) -> float:
        return self.clock.now() - self._since_s

    def collected_gy(self) -> float:
        kerma_gy = 1e-6 * self.world.probe_kerma_ugy(self._since_s, self.clock.now())
        if kerma_gy > 0 and self._gain is None:
            # Drawn once, so that a reading does not depend on how often it was asked for.
            self._gain = 1 + _NOISE * self.world.draws.generator("probe").normal()
            self.overflowed = self.strikes("overflow")
        return kerma_gy * (self._gain or 1.0)
