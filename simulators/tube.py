"""The simulated tube: the truth about when the beam was on, and how much it gave."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field, NonNegativeFloat, PositiveFloat

from tomobench.core.beam import Beam
from tomobench.core.clock import Clock
from tomobench.core.physics.spectra import tube_output_ugy_per_mas
from tomobench.core.settings import Settings
from tomobench.simulators.draws import Draws


class TubeFlaws(Settings):
    output_factor: PositiveFloat = 0.8
    """True output over the nominal output of this spectrum."""
    rise_ms: NonNegativeFloat = 3.0
    """Output climbs linearly for this long, on top of any ramp of the generator's."""
    jitter: float = Field(default=0.005, ge=0, le=0.2)
    """The relative standard deviation from shot to shot."""


@dataclass
class Pulse:
    kv: float
    rate_at_1m_ugy_s: float
    start_s: float
    rise_s: float
    duration_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    def kerma_at_1m_ugy(self, from_s: float = -math.inf, to_s: float = math.inf) -> float:
        return self.rate_at_1m_ugy_s * (self._full_output_s(to_s) - self._full_output_s(from_s))

    def _full_output_s(self, time_s: float) -> float:
        on_s = min(max(time_s - self.start_s, 0.0), self.duration_s)
        return on_s**2 / (2 * self.rise_s) if on_s < self.rise_s else on_s - self.rise_s / 2


class Tube:
    def __init__(self, beam: Beam, flaws: TubeFlaws, clock: Clock, draws: Draws) -> None:
        self._beam, self._flaws, self._clock, self._draws = beam, flaws, clock, draws
        self.pulses: list[Pulse] = []
        self.drift = 1.0
        """Scales the output of later pulses."""

    @property
    def is_on(self) -> bool:
        """True too while a pulse that was asked for has yet to begin."""
        return bool(self.pulses) and self._clock.now() < self.pulses[-1].end_s

    def switch_on(
        self, kv: float, ma: float, *, delay_s: float = 0.0, duration_s: float = math.inf, ramp_s: float = 0.0
    ) -> None:
        self.switch_off()
        gain = (
            self._flaws.output_factor * self.drift * (1 + self._flaws.jitter * self._draws.generator("tube").normal())
        )
        # Tenths of a kV: finer steps change nothing that matters, and each spectrum is slow to compute.
        kv = round(kv, 1)
        rate = ma * gain * tube_output_ugy_per_mas(self._beam, kv) if kv >= _LEAST_KV else 0.0
        self.pulses.append(
            Pulse(kv, rate, self._clock.now() + delay_s, ramp_s + self._flaws.rise_ms / 1000, duration_s)
        )

    def switch_off(self, *, delay_s: float = 0.0) -> None:
        """End the pulse after `delay_s`, unless it ends sooner."""
        if self.is_on:
            self.end_after(min(delay_s, self.pulses[-1].end_s - self._clock.now()))

    def end_after(self, seconds: float) -> None:
        """Move the end of a pulse that is still on, as feeding a watchdog does."""
        if self.is_on:
            # Rounded, so that a pulse does not depend on the rounding of the time of day.
            self.pulses[-1].duration_s = max(round(self._clock.now() - self.pulses[-1].start_s + seconds, 5), 0.0)

    def pulses_between(self, from_s: float, to_s: float) -> Iterator[Pulse]:
        for pulse in reversed(self.pulses):
            if pulse.end_s <= from_s:
                return
            if pulse.start_s < to_s and pulse.rate_at_1m_ugy_s > 0:
                yield pulse


_LEAST_KV = 10.0  # nothing softer gets through a tube's window
