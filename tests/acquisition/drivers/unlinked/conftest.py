"""One driver at a time, on a small simulated world."""

from contextlib import ExitStack

import pytest

from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.tape import Player, Recorder, Tape, TapedClock
from tomobench.acquisition.wiring import Wiring
from tomobench.core.apparatus import Apparatus
from tomobench.core.clock import VirtualClock
from tomobench.simulators.catalogue import simulator_class
from tomobench.simulators.operator import SimulatedOperator
from tomobench.simulators.world import World

APPARATUS = Apparatus(
    geometry={"sad_mm": 1000, "sdd_mm": 1200},
    panel={"rows": 24, "columns": 32, "pitch_mm": 0.2, "electrons_per_count": 150},
)


class Station:
    """A driver, its simulator and their world. With `real=True` the driver opens what its settings name."""

    crop = slice(4, 20), slice(6, 26)

    def __init__(self, stack, role, driver, *, real=False, clock=None, tape=None, operator=None, panel=None, **table):
        self.clock = clock or VirtualClock()
        self.world = World(APPARATUS, self.clock)
        self.operator = operator or SimulatedOperator(self.world)
        kind = driver_class(role, driver)
        settings = kind.settings_type(driver=driver, **table)
        self.simulator = simulator_class(role, driver)(settings.model_dump(), self.world)
        stack.callback(self.simulator.close)
        self.tape = tape or Tape()
        self.ports = stack.enter_context(ExitStack())
        stand_in = None if real else self.simulator.stand_in
        panel = APPARATUS.panel.model_copy(update=panel)
        wiring = Wiring(role, TapedClock(self.clock, self.tape), panel, self.operator, self.tape, stand_in, self.ports)
        self.driver = kind(settings, wiring)

    def start(self, window_s=0.2):
        self.driver.connect()
        self.driver.make_ready()
        if self.driver.wiring.role == "detector":
            self.driver.set_window(window_s)
        return self

    def pulse(self, seconds=0.1, mas=2.0):
        self.world.tube.switch_on(30, mas / seconds, duration_s=seconds)
        self.clock.sleep(seconds + 1e-3)

    def frame(self, seconds=0.1, mas=2.0):
        """With `mas=0`, a dark frame."""
        self.driver.begin_frame()
        self.pulse(seconds, mas)
        return self.driver.end_frame(self.crop)


class Typist:
    """An operator who only types."""

    def __init__(self, *answers):
        self.answers, self.shown = list(answers), []

    def ask(self, request):
        self.shown.append(request.text)
        answer = self.answers.pop(0)
        return answer() if callable(answer) else answer

    def tell(self, text):
        self.shown.append(text)


@pytest.fixture
def typist():
    return Typist


@pytest.fixture
def station():
    with ExitStack() as stack:
        yield lambda *arguments, **options: Station(stack, *arguments, **options)


@pytest.fixture
def replayed(station, tmp_path):
    """Run `script(station)` against a simulator, then against its recording alone, and return both results."""

    def run(script, *arguments, frames=lambda result: [], **options):
        path = tmp_path / "tape.jsonl"
        recording = station(*arguments, tape=Recorder(path), **options)
        original = script(recording)
        recording.tape.flush()
        recording.ports.close()
        recording.simulator.close()
        lines = iter(path.read_text().splitlines(keepends=True))
        player = Player(lines, iter(frames(original)))
        again = script(station(*arguments, real=True, tape=player, operator=Typist(), **options))
        assert next(lines, None) is None
        return original, again

    return run
