"""What the executor needs from each kind of device. A driver subclasses one of these."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from tomobench.acquisition.technique import GeneratorRating, Technique
from tomobench.acquisition.wiring import Wiring
from tomobench.core.settings import Settings

_READOUT_S = 0.2


class DeviceSettings(Settings):
    """A device's table in the bench file."""

    driver: str


class GeneratorSettings(DeviceSettings, ABC):
    @property
    @abstractmethod
    def rating(self) -> GeneratorRating:
        """Known without a connection, so that a protocol is checked before any device is touched."""


class DetectorSettings(DeviceSettings):
    def frame_s(self, window_s: float) -> float:
        """For the plan: how long a frame with this long to expose in takes. Raise `LimitError` if there is none."""
        return window_s + _READOUT_S


class StageSettings(DeviceSettings):
    speed_deg_s: PositiveFloat = 20.0
    tolerance_deg: PositiveFloat = 0.02
    """How far the angle read back may be from the angle asked for."""


_Settings = TypeVar("_Settings", bound=DeviceSettings)
_GeneratorSettings = TypeVar("_GeneratorSettings", bound=GeneratorSettings)
_DetectorSettings = TypeVar("_DetectorSettings", bound=DetectorSettings)
_StageSettings = TypeVar("_StageSettings", bound=StageSettings)


class Device(ABC, Generic[_Settings]):
    """Building a device touches nothing. Failures are `DeviceError`; `ExposureSpoiled` asks for another try."""

    settings_type: ClassVar[type[DeviceSettings]] = DeviceSettings
    declared: ClassVar[bool] = False
    """Its values are a person's word, not a measurement."""

    def __init__(self, settings: _Settings, wiring: Wiring) -> None:
        self.settings = settings
        self.wiring = wiring
        self.clock = wiring.clock

    @abstractmethod
    def connect(self) -> str:
        """Open the link, check the model by read-only queries, and return the device's identity."""

    def make_ready(self) -> None:
        """Set the device up for a run, from any state in which a dead process may have left it."""

    def make_safe(self) -> None:
        """Stop whatever it is doing. Called on every way out, perhaps twice, perhaps in mid-exchange."""


class Generator(Device[_GeneratorSettings]):
    @abstractmethod
    def set_technique(self, technique: Technique) -> Technique:
        """Return the technique in force, read back where the device allows. Called before every exposure."""

    def prepare(self) -> None:
        """Do all that is slow (rotor, filament, interlock and fault checks), so that `fire` starts promptly."""

    @abstractmethod
    def fire(self) -> None:
        """Make one exposure, within the rating's `window_s`, and return with the beam confirmed off."""

    @abstractmethod
    def beam_off(self) -> None:
        """Always send the off command, again if need be. Raise `BeamStateUnknown` unless it is confirmed."""

    def make_safe(self) -> None:
        self.beam_off()


class Stage(Device[_StageSettings]):
    """Angles are the stage's own; the executor applies the bench's direction and zero."""

    @abstractmethod
    def rotate_to(self, angle_deg: float) -> None:
        """Return once the stage has settled within its tolerance."""

    @abstractmethod
    def angle_deg(self) -> float: ...

    @abstractmethod
    def is_still(self) -> bool: ...


class Probe(Device[_Settings]):
    @abstractmethod
    def start(self) -> None:
        """Begin to integrate."""

    @abstractmethod
    def read_ugy(self) -> float:
        """The air kerma at the probe since `start`. An overflow is `ExposureSpoiled`, or worse."""


class Stirrer(Device[_Settings]):
    @abstractmethod
    def stir(self, seconds: float) -> None:
        """Return once the paddle has stopped."""

    @abstractmethod
    def is_still(self) -> bool: ...


@dataclass(frozen=True)
class Readout:
    pixels: NDArray[np.uint16]
    integration_s: float
    fault: str | None = None
    """Why the driver distrusts this frame. It is stored all the same, as rejected."""


class Detector(Device[_DetectorSettings]):
    """`connect` checks that frames have the shape of `wiring.panel.frame_shape`."""

    settings_type = DetectorSettings

    @abstractmethod
    def set_window(self, seconds: float) -> None:
        """Make every later frame, dark or not, integrate for the same time, with at least this long to expose in."""

    @abstractmethod
    def flush(self, frames: int) -> None:
        """Read frames and throw them away, to clear lag."""

    @abstractmethod
    def begin_frame(self) -> None:
        """Return as a fresh integration starts, so that the whole window lies ahead."""

    @abstractmethod
    def end_frame(self, crop: tuple[slice, slice]) -> Readout:
        """Wait for that frame and return `frame[crop]`, in the panel's own order."""
