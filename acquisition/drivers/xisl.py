"""PerkinElmer and Varex panels, through the vendor's XISL library.

The panel runs on software triggers, each of which starts a readout. A frame takes two: the first clears the panel and
is skipped, the exposure goes in the gap after that readout, and the second reads the frame.
"""

import math

from pydantic import Field

from tomobench.acquisition.drivers.frames import check_shape, overrun, plain_crop
from tomobench.acquisition.drivers.xisl_library import DEVICE, XislPort, load_library
from tomobench.acquisition.hardware_settings import required
from tomobench.acquisition.roles import Detector, DetectorSettings, Readout
from tomobench.core.errors import DeviceError, ExposureSpoiled

_SOFTWARE_TRIGGER, _FREE_RUNNING = 1, 4
_FILL_ONCE = 0x2
_FASTEST_TIMING = 0
_TRIGGER_LATENCY_S = 0.01
_LATE_TRIGGER_S = 0.03  # allowed for the host's timing; dark current builds up too slowly for it to matter
_POLL_S = 0.005
_FRAME_TIMEOUT_S = 2.0


class XislSettings(DetectorSettings):
    library: str | None = None
    """The vendor's library, such as XISL.dll."""
    sensor: int = Field(default=0, ge=0, le=15)
    """Which of the panels that the library finds."""
    gain_code: int | None = Field(default=None, ge=0, le=0xFFFF)
    binning_code: int | None = Field(default=None, ge=0, le=0xFFFF)
    """Codes from the panel's manual; they differ between generations. Left out, the panel stays as it is."""


class XislPanel(Detector[XislSettings]):
    settings_type = XislSettings
    _port: XislPort
    _connected = False
    _readout_s = _integration_s = _opened_s = 0.0

    def connect(self) -> str:
        self._port = self.wiring.port("library", self._open)
        self._connected = True
        if self.settings.binning_code is not None:
            self.make_safe()
            self._port.call("SetCameraBinningMode", self.settings.binning_code)
        _, rows, columns, *_, system_id, _, _ = self._port.query("GetConfiguration")
        check_shape(DEVICE, (rows, columns), self.wiring.panel)
        return f"XISL panel, {rows} x {columns}, system {system_id}"

    def make_ready(self) -> None:
        self.make_safe()
        self._port.call("SetCallbacksAndMessages", None, 0, 0, None, None)
        self._port.call("SetFrameSyncMode", _FREE_RUNNING)  # the only mode in which the timings are listed
        times_us = self._port.frame_times_us()
        if not times_us or not 1e3 <= times_us[_FASTEST_TIMING] <= 5e6:
            raise DeviceError(f"{DEVICE}: the panel lists the frame times {times_us} us. Switch it off and on.")
        self._readout_s = _whole_ms(times_us[_FASTEST_TIMING] / 1e6 + _TRIGGER_LATENCY_S)
        self._port.call("SetCameraMode", _FASTEST_TIMING)
        if self.settings.gain_code is not None:
            self._port.call("SetCameraGain", self.settings.gain_code)
        self._port.call("SetFrameSyncMode", _SOFTWARE_TRIGGER)
        self._port.define_buffer(*self.wiring.panel.frame_shape)
        self.clock.sleep(self._readout_s)  # a trigger during the last free-running readout would be ignored

    def make_safe(self) -> None:
        if self._connected and self._port.is_acquiring():
            self._port.call("Abort")

    def set_window(self, seconds: float) -> None:
        self._integration_s = _whole_ms(self._readout_s + seconds)

    def flush(self, frames: int) -> None:
        if frames:
            self._skip(frames)
            self._port.call("Abort")

    def begin_frame(self) -> None:
        self._opened_s = self._skip(1)

    def end_frame(self, crop: tuple[slice, slice]) -> Readout:
        self.clock.sleep(self._opened_s + self._integration_s - self.clock.now())
        integration_s = round(self._trigger() - self._opened_s, 4)
        self._await_frame()
        late_s = integration_s - self._integration_s  # the dark frames would not match
        fault = overrun(DEVICE, late_s) if late_s > _LATE_TRIGGER_S else None
        return Readout(self._port.pixels(plain_crop(crop)), integration_s, fault)

    def _open(self) -> XislPort:
        library = self.wiring.hardware(
            "library", lambda: load_library(required(self.settings.library, "library", DEVICE, r"C:\XIS\XISL.dll"))
        )
        return XislPort(library, self.settings.sensor)

    def _skip(self, frames: int) -> float:
        """Ask for the frame after `frames` readouts, make those, and return when the last began."""
        self.make_safe()  # a spoiled exposure leaves its frame open
        self._port.call("SetReady", 1)
        self._port.call("Acquire_Image", 1, frames, _FILL_ONCE, None, None, None)
        return max(self._trigger() for _ in range(frames))

    def _trigger(self) -> float:
        """Return, with the time of the trigger, once its readout is over: the panel ignores triggers until then."""
        self._port.call("SetFrameSync")
        triggered_s = self.clock.now()
        self.clock.sleep(self._readout_s)
        return triggered_s

    def _await_frame(self) -> None:
        for _ in range(round(_FRAME_TIMEOUT_S / _POLL_S)):
            if not self._port.is_acquiring():
                if self._port.query("GetActFrame")[0]:
                    return
                break
            self.clock.sleep(_POLL_S)
        self.make_safe()
        raise ExposureSpoiled(f"{DEVICE}: the frame did not arrive. If this goes on, check the panel's cable.")


def _whole_ms(seconds: float) -> float:
    return math.ceil(seconds * 1000 - 1e-6) / 1000
