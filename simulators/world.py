"""The one physical world that all simulated devices act on, and that the panel and the probe observe."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobench.core.apparatus import Apparatus
from tomobench.core.clock import Clock
from tomobench.core.settings import Settings
from tomobench.simulators.chain import Illumination, ImagingChain, PanelFlaws
from tomobench.simulators.draws import Draws, keyed_generator
from tomobench.simulators.mechanics import Sample, Scene, Turntable
from tomobench.simulators.phantoms import Arrangement, arrange
from tomobench.simulators.tube import Tube, TubeFlaws

_LAG_FRAMES = 4  # older light is far below one count
_MOTION_SLICES = 4


class Simulation(Settings):
    """A bench's `[simulation]`: how the simulated hardware departs from the ideal."""

    tube: TubeFlaws = TubeFlaws()
    panel: PanelFlaws = PanelFlaws()


@dataclass(frozen=True)
class _Light:
    scene: Scene
    angle_deg: float
    kv: float
    kerma_at_1m_ugy: float
    frames_ago: int = 0


class World:
    def __init__(
        self,
        apparatus: Apparatus,
        clock: Clock,
        *,
        simulation: Simulation | None = None,
        seed: int = 0,
        window: tuple[slice, slice] | None = None,
    ) -> None:
        """Only the pixels in `window` are computed; by default, all."""
        self.apparatus = apparatus
        self.clock = clock
        self._simulation = simulation or Simulation()
        self.draws = Draws(seed)
        self.tube = Tube(apparatus.beam, self._simulation.tube, clock, self.draws)
        self.turntable = Turntable(clock)
        self.sample = Sample(clock, self.draws)
        self.console: tuple[float, ...] | None = None
        """The kV, mA and ms that the operator last set at a generator's console."""
        self.acquire_pressed_s: float | None = None
        """When the operator last started a frame in a vendor's program."""
        self._window = window
        self._ghosts: list[_Light] = []
        self._switched_on_s = clock.now()
        self._planned_age_s: float | None = None
        self.arrangement = lru_cache(maxsize=3)(self._arrange)

    def begin_step(self, key: str, planned_s: float) -> None:
        """Drift follows the plan's time, not the clock's, so that an interruption changes no frame."""
        self.draws.begin_step(key)
        self._planned_age_s = planned_s

    def probe_kerma_ugy(self, from_s: float, to_s: float) -> float:
        """The true air kerma at the probe."""
        mounting = self.apparatus.geometry
        at_1m = sum(pulse.kerma_at_1m_ugy(from_s, to_s) for pulse in self.tube.pulses_between(from_s, to_s))
        return at_1m * (1000 / mounting.source_to_entrance_mm) ** 2 / mounting.entrance_over_probe

    def read_panel(self, frame: NDArray[np.uint16], from_s: float, to_s: float) -> None:
        """Write what the panel integrated between two times into a whole `frame`, in the panel's own order."""
        frame[self.apparatus.geometry.flips][self._window or ()] = self._counts(from_s, to_s)

    def flush_panel(self, from_s: float, to_s: float) -> None:
        """A readout that nobody keeps. It costs no rendering."""
        self._age_ghosts(self._lights(from_s, to_s))

    def warm_up(self, kv: float) -> None:
        """Load all that a first frame needs, which in real time would hold up every device for seconds."""
        lit = [self._illumination(_Light(Scene(name), 0.0, kv, 1.0)) for name in self.apparatus.phantoms]
        self._chain.read_out(lit, earlier=[], integration_s=1.0, age_s=0.0, rng=np.random.default_rng(0))

    def snapshot(self) -> dict[str, Any]:
        """All that later frames depend on, as plain values."""
        return {"scene": astuple(self.sample.scene), "ghosts": [astuple(ghost) for ghost in self._ghosts]}

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        self.sample.scene = Scene(*snapshot["scene"])
        self._ghosts = [_Light(Scene(*scene), *rest) for scene, *rest in snapshot["ghosts"]]

    def _counts(self, from_s: float, to_s: float) -> NDArray[np.uint16]:
        lights = self._lights(from_s, to_s)
        counts = self._chain.read_out(
            [self._illumination(light) for light in lights],
            earlier=[(ghost.frames_ago, self._illumination(ghost)) for ghost in self._ghosts],
            integration_s=round(to_s - from_s, 4),
            age_s=to_s - self._switched_on_s if self._planned_age_s is None else self._planned_age_s,
            rng=self.draws.generator("panel"),
        )
        self._age_ghosts(lights)
        return counts

    def _lights(self, from_s: float, to_s: float) -> list[_Light]:
        lights = []
        for pulse in self.tube.pulses_between(from_s, to_s):
            start_s, end_s = max(from_s, pulse.start_s), min(to_s, pulse.end_s)
            steady = (
                self.turntable.angle_deg(start_s) == self.turntable.angle_deg(end_s) and not self.sample.is_stirring
            )
            times_s = np.linspace(start_s, end_s, 3 if steady else 2 * _MOTION_SLICES + 1)[1::2]
            for time_s in times_s:
                if self.sample.is_stirring:
                    self.sample.rearrange()
                angle_deg = self.apparatus.geometry.view_angle_deg(self.turntable.angle_deg(float(time_s)))
                kerma_ugy = pulse.kerma_at_1m_ugy(from_s, to_s) / len(times_s)
                lights.append(_Light(self.sample.scene, angle_deg, pulse.kv, kerma_ugy))
        return lights

    def _age_ghosts(self, lights: list[_Light]) -> None:
        recent = [light for light in (*self._ghosts, *lights) if light.frames_ago < _LAG_FRAMES]
        self._ghosts = [replace(light, frames_ago=light.frames_ago + 1) for light in recent]

    def _illumination(self, light: _Light) -> Illumination:
        return Illumination(self.arrangement(light.scene), light.angle_deg, light.kv, light.kerma_at_1m_ugy)

    def _arrange(self, scene: Scene) -> Arrangement | None:
        if scene.phantom is None:
            return None
        return arrange(self.apparatus.phantoms[scene.phantom], keyed_generator(self.draws.seed, scene.arrangement))

    @cached_property
    def _chain(self) -> ImagingChain:
        return ImagingChain(self.apparatus, self._simulation.panel, seed=self.draws.seed, window=self._window)
