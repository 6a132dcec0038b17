"""Devices that a person works by hand, at a prompt. What they report is that person's word."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from tomobench.acquisition.drivers.kerma_text import typed_ugy
from tomobench.acquisition.operator import Request
from tomobench.acquisition.roles import (
    DeviceSettings,
    Generator,
    GeneratorSettings,
    Probe,
    Stage,
    StageSettings,
    Stirrer,
)
from tomobench.acquisition.technique import GeneratorRating, Technique
from tomobench.core.errors import DeviceError, ExposureSpoiled

_R10_STEPS = (10, 12.5, 16, 20, 25, 32, 40, 50, 63, 80)  # the preferred numbers on most consoles
_MAX_ANSWERS = 10


class ConsoleSettings(GeneratorSettings):
    """A generator whose technique is set at its own console."""

    kv: tuple[PositiveFloat, ...] = Field(default=tuple(range(20, 151)), min_length=1)
    ma: tuple[PositiveFloat, ...] = Field(default=(*_R10_STEPS, 100, 125, 160, 200), min_length=1)
    ms: tuple[PositiveFloat, ...] = Field(
        default=tuple(step * decade for decade in (1, 10, 100) for step in _R10_STEPS), min_length=1
    )
    """Every value that the console offers."""
    max_power_w: PositiveFloat = 5000.0
    min_gap_s: NonNegativeFloat = 0.0
    """The rest that the generator needs between exposures."""
    reaction_s: float = Field(default=3.0, gt=0, le=60)
    """The time that a person has to make the exposure, beyond its own length."""

    @property
    def rating(self) -> GeneratorRating:
        kv, ma, ms = (np.unique(np.array(values, dtype=float)) for values in (self.kv, self.ma, self.ms))
        return GeneratorRating(
            kv, ma, ms, self.max_power_w, stops_itself=True, overhead_s=self.reaction_s, min_gap_s=self.min_gap_s
        )


class ManualGenerator(Generator[ConsoleSettings]):
    settings_type = ConsoleSettings
    declared = True
    _technique: Technique | None = None
    _may_be_exposing = False

    def connect(self) -> str:
        return "generator worked by the operator"

    def set_technique(self, technique: Technique) -> Technique:
        if technique != self._technique:
            self._technique = None  # an interrupted prompt leaves the console unknown
            text = f"Set the generator to {technique} ({technique.mas:.4g} mAs). Do not expose. Press Enter."
            self.wiring.ask(Request(text, "set", (technique.kv, technique.ma, technique.ms)))
            self._technique = technique
        return technique

    def prepare(self) -> None:
        self.wiring.ask(Request("Clear the room and hold Prep, but do not expose yet. Press Enter when it is ready."))

    def fire(self) -> None:
        if (technique := self._technique) is None:
            raise DeviceError("generator (operator): no technique is set. Call set_technique before fire.")
        self._may_be_exposing = True
        text = f"EXPOSE NOW, once. Press Enter as soon as the beam is off (within {self.settings.reaction_s:g} s)."
        self.wiring.ask(Request(text, "expose", (technique.kv, technique.ma, technique.ms)))
        self._may_be_exposing = False

    def beam_off(self) -> None:
        if self._may_be_exposing:
            self.wiring.operator.tell("\nDO NOT EXPOSE. Release the exposure switch.")
            self._may_be_exposing = False


class ManualStage(Stage[StageSettings]):
    settings_type = StageSettings
    declared = True
    _angle_deg: float | None = None

    def connect(self) -> str:
        return "stage turned by the operator"

    def rotate_to(self, angle_deg: float) -> None:
        if angle_deg != self._angle_deg:
            self._angle_deg = None
            text = f"Turn the stage to {angle_deg + 0.0:.6g} degrees on its scale. Press Enter when it is still."
            self.wiring.ask(Request(text, "rotate", (angle_deg,)))
            self._angle_deg = angle_deg

    def angle_deg(self) -> float:
        """The angle last confirmed. Until there is one, the stage is turned to its zero."""
        if self._angle_deg is None:
            self.rotate_to(0.0)
        return self._angle_deg or 0.0

    def is_still(self) -> bool:
        return True


class ManualProbe(Probe[DeviceSettings]):
    declared = True

    def connect(self) -> str:
        return "probe read by the operator"

    def start(self) -> None:
        """The meters that are read by eye reset themselves at each exposure."""

    def read_ugy(self) -> float:
        text = "Type the probe's reading for this exposure with its unit (uGy, mGy or mR), or none. Press Enter:"
        for _ in range(_MAX_ANSWERS):
            answer = self.wiring.ask(Request(text, "read"))
            if answer.casefold() == "none":
                raise ExposureSpoiled("probe (operator): there was no reading. Check the meter's range and trigger.")
            try:
                return typed_ugy(answer)
            except ValueError as problem:
                text = f"{problem}. Press Enter:"
        raise DeviceError(
            f"probe (operator): {_MAX_ANSWERS} answers in a row were no reading. Resume, and type one as in 1.25 mGy."
        )


class ManualStirrer(Stirrer[DeviceSettings]):
    declared = True

    def connect(self) -> str:
        return "phantom stirred by the operator"

    def stir(self, seconds: float) -> None:
        text = f"Stir the phantom for {seconds:g} s. Press Enter when the spheres are at rest and the room is clear."
        self.wiring.ask(Request(text, "stir", (seconds,)))

    def is_still(self) -> bool:
        return True
