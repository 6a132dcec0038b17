"""What the simulated detectors share: a rolling readout, and what can go wrong with a frame."""

import numpy as np
from numpy.typing import NDArray

from tomobench.simulators.device import SimulatedDevice

READOUT_S = 0.133  # 7.5 frames a second

_Span = tuple[float, float]
_OVEREXPOSURE = 256


class SimulatedPanel(SimulatedDevice):
    """Each frame that is delivered is one chance for the first five faults."""

    faults = ("stale", "dropped", "blank", "half exposed", "saturated", "left acquiring")

    def new_frame(self) -> NDArray[np.uint16]:
        return np.zeros(self.world.apparatus.panel.frame_shape, np.uint16)

    def discard(self) -> None:
        """A readout that nobody keeps. It clears lag, and its own light (a calibration shot, say) leaves none."""
        now_s = self.clock.now()
        self.world.flush_panel(now_s, now_s)

    def read_out(self, frame: NDArray[np.uint16], previous_s: float, start_s: float) -> None:
        """Fill `frame` from the readout that began at `start_s`; the one before began at `previous_s`."""
        # Rows are read in turn, so the first and the last half of them integrate over different times.
        early, late = ((previous_s + part * READOUT_S, start_s + part * READOUT_S) for part in (0.25, 0.75))
        unlit = self.clock.now() + 1e3, self.clock.now() + 1e3 + start_s - previous_s
        blank, half_exposed, saturated = map(self.strikes, ("blank", "half exposed", "saturated"))
        if blank:
            self.world.read_panel(frame, *unlit)
        elif half_exposed:
            self._read_halves(frame, early, unlit)
        elif self._beam_was_on(previous_s) or self._beam_was_on(start_s):
            self._read_halves(frame, early, late)
        else:
            self.world.read_panel(frame, *early)
        if saturated:
            frame[:] = np.minimum(frame * np.uint32(_OVEREXPOSURE), self.world.apparatus.panel.saturation_counts)

    def _beam_was_on(self, readout_start_s: float) -> bool:
        return any(self.world.tube.pulses_between(readout_start_s, readout_start_s + READOUT_S))

    def _read_halves(self, frame: NDArray[np.uint16], first: _Span, last: _Span) -> None:
        other = self.new_frame()
        self.world.read_panel(other, *last)
        self.world.read_panel(frame, *first)
        rows = np.flatnonzero(other.any(axis=1))  # the world may compute a crop only
        frame[rows[len(rows) // 2 :]] = other[rows[len(rows) // 2 :]]
