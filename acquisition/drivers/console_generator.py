"""A CPI-style generator: a person sets the technique at its console, and its own timer ends the exposure."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

from pydantic import Field

from tomobench.acquisition.drivers.generators import confirm_off, exposing, spoiled_if_link_drops
from tomobench.acquisition.drivers.manual import ConsoleSettings, ManualGenerator
from tomobench.acquisition.links.lines import START_S, ControlLines, LinesSettings
from tomobench.acquisition.links.link import wait_until
from tomobench.acquisition.technique import GeneratorRating
from tomobench.core.errors import DeviceError, ExposureSpoiled

_READY_TIMEOUT_S = 8.0


class TriggeredConsoleSettings(LinesSettings, ConsoleSettings):
    trigger: Literal["lines", "hand"] = "lines"
    prepare_s: float = Field(default=2.0, ge=0, le=20)
    """From Prep to Ready."""

    @property
    def rating(self) -> GeneratorRating:
        by_hand = super().rating
        return by_hand if self.trigger == "hand" else replace(by_hand, prepare_s=self.prepare_s, overhead_s=2 * START_S)


class ConsoleGenerator(ManualGenerator):
    settings_type = TriggeredConsoleSettings
    settings: TriggeredConsoleSettings

    @cached_property
    def _lines(self) -> ControlLines:
        return ControlLines(self.settings, self.wiring)

    def connect(self) -> str:
        if self.settings.trigger == "hand":
            return "console generator, fired by its hand switch"
        self._lines.sense()
        return "console generator, fired through Prep and Expose"

    def make_ready(self) -> None:
        self.beam_off()

    def prepare(self) -> None:
        if self.settings.trigger == "hand":
            super().prepare()
        else:
            self._run_up()

    def fire(self) -> None:
        if self.settings.trigger == "hand" or self._technique is None:
            super().fire()
        else:
            self._expose(self._technique.ms / 1000)

    def beam_off(self) -> None:
        if self.settings.trigger == "hand":
            super().beam_off()
        else:
            confirm_off(self, self._lines.release, lambda: self._lines.sense()[1])

    def _run_up(self) -> None:
        with spoiled_if_link_drops(self):
            self._lines.prep()
            self.clock.sleep(self.settings.prepare_s)
            # Exposing can toggle while the generator boots.
            if not wait_until(self.wiring, lambda: self._lines.sense() == (True, False), _READY_TIMEOUT_S):
                raise DeviceError(
                    "generator console: it does not become ready. Check the interlocks, the console for a fault, "
                    "and the Prep and Ready lines. Then resume."
                )

    def _expose(self, seconds: float) -> None:
        with exposing(self):
            self._lines.expose()
            self.clock.sleep(seconds + START_S)
            is_ready, is_exposing = self._lines.sense()
        if is_exposing:
            self._technique = None  # so that the operator is asked again
            raise ExposureSpoiled("generator console: the pulse ran too long. Check the time set at the console.")
        if not is_ready:
            raise ExposureSpoiled("generator console: Ready fell in the exposure. Check the interlocks, and for arcs.")
