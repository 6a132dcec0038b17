"""Any panel behind an EPICS areaDetector server.

A panel that scans continuously may have begun its first frame before it was asked to. So each acquisition has two
frames: the end of the first marks the start of the second, which holds the exposure.
"""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from tomobench.acquisition.drivers.channel_access import DEVICE, ChannelAccessPort
from tomobench.acquisition.drivers.frames import check_shape, overrun, plain_crop
from tomobench.acquisition.hardware_settings import required
from tomobench.acquisition.roles import Detector, DetectorSettings, Readout
from tomobench.core.errors import DeviceError, ExposureSpoiled, LimitError

_POLL_S = 0.02
_SLACK_S = 0.1  # for polling and the network
_GRACE_S = 3.0
_LINK_TIMEOUT_S = 10.0
_BUSY_STATES = ("Acquire", "Readout", "Correct", "Saving", "Aborting", "Waiting", "Initializing")
_PERKIN_ELMER_CORRECTIONS = ("PEUseOffset", "PEUseGain", "PEUsePixelCorrection")


class AreaDetectorSettings(DetectorSettings):
    address: str | None = None
    """The server, as host or host:port."""
    prefix: str | None = None
    camera: str = "cam1:"
    image: str = "image1:"
    """What follows the prefix in the names of the driver and of its standard-arrays plugin."""
    readout_s: float = Field(default=0.3, gt=0, le=10)
    """The longest from the start of a readout until the server counts the frame."""


class AreaDetector(Detector[AreaDetectorSettings]):
    settings_type = AreaDetectorSettings
    _port: ChannelAccessPort
    _connected = False
    _integration_s = _period_s = _opened_s = 0.0
    _frame_number = 0

    def connect(self) -> str:
        self._port = self.wiring.port("channels", self._open)
        identity = " ".join(self._camera(f"{part}_RBV") for part in ("Manufacturer", "Model"))
        panel = self.wiring.panel
        sensor = tuple(self._camera(f"MaxSize{axis}_RBV") // panel.binning for axis in "YX")
        check_shape(DEVICE, sensor, panel)
        if (kind := self._camera("DataType_RBV")) not in ("UInt16", "Int16"):
            raise DeviceError(f"{DEVICE}: its pixels are {kind}. Set DataType to UInt16.")
        if self._port.capacity(f"{self.settings.image}ArrayData") < sensor[0] * sensor[1]:
            raise DeviceError(
                f"{DEVICE}: ArrayData cannot hold a frame. In the server's start-up file, load the standard-arrays "
                f"plugin with TYPE=Int16, FTVL=SHORT and NELEMENTS={sensor[0] * sensor[1]}."
            )
        self._connected = True
        has_serial = self._port.exists(f"{self.settings.camera}SerialNumber_RBV")  # older servers have none
        return f"{identity} {self._camera('SerialNumber_RBV')}" if has_serial else identity

    def make_ready(self) -> None:
        self.make_safe()
        binning = self.wiring.panel.binning
        self._set(BinX=binning, BinY=binning, TriggerMode="Internal", ImageMode="Multiple")
        self._set(**{name: 0 for name in _PERKIN_ELMER_CORRECTIONS if self._port.exists(self.settings.camera + name)})
        self._port.put(f"{self.settings.image}EnableCallbacks", 1)

    def make_safe(self) -> None:
        if not self._connected or self._is_idle():
            return
        self._port.start(f"{self.settings.camera}Acquire", 0)
        if not self._await(self._is_idle, self._period_s + _GRACE_S):
            raise DeviceError(f"{DEVICE}: it does not stop acquiring. Restart the server.")

    def set_window(self, seconds: float) -> None:
        least_s = round(seconds + self.settings.readout_s + _SLACK_S, 3)
        self.make_safe()
        self._set(AcquireTime=least_s + _SLACK_S, AcquirePeriod=0.0)  # a driver may round the time down
        self._integration_s = self._camera("AcquireTime_RBV")
        self._period_s = max(self._camera("AcquirePeriod_RBV"), self._integration_s)
        if self._integration_s - self._pause_s < least_s:
            raise LimitError(
                f"{DEVICE}: it gives frames of {self._integration_s:g} s every {self._period_s:g} s, and the "
                f"exposure needs {least_s:g} s with no pause. Use a shorter exposure."
            )

    def flush(self, frames: int) -> None:
        if frames:
            last = self._acquire(frames, publish=False)
            self.clock.sleep((frames - 1) * self._period_s)
            self._await_count(last, frames=2)

    def begin_frame(self) -> None:
        self._frame_number = self._acquire(2, publish=True)
        self._await_count(self._frame_number - 1, frames=2)
        self._opened_s = self.clock.now()
        self.clock.sleep(self._pause_s)

    def end_frame(self, crop: tuple[slice, slice]) -> Readout:
        spare_s = self._opened_s + self._integration_s - self.settings.readout_s - _POLL_S - self.clock.now()
        self.clock.sleep(spare_s)
        self._await_count(self._frame_number, frames=1)
        if not self._await(lambda: self._image("UniqueId_RBV") == self._frame_number, _GRACE_S):
            raise ExposureSpoiled(
                f"{DEVICE}: frame {self._frame_number} did not reach {self.settings.image}, which still holds frame "
                f"{self._image('UniqueId_RBV')} and has dropped {self._image('DroppedArrays_RBV')}. If this goes "
                "on, check the plugin's input port and queue, and that its MinCallbackTime is 0."
            )
        shape = self._image("ArraySize1_RBV"), self._image("ArraySize0_RBV")
        check_shape(DEVICE, shape, self.wiring.panel)
        fault = overrun(DEVICE, -spare_s) if spare_s < 0 else None
        pixels = self._port.pixels(f"{self.settings.image}ArrayData", *shape, plain_crop(crop))
        return Readout(pixels, self._integration_s, fault)

    @property
    def _pause_s(self) -> float:
        return self._period_s - self._integration_s

    def _open(self) -> ChannelAccessPort:
        def real() -> tuple[str, str, float]:
            address = required(self.settings.address, "address", DEVICE, "ioc1:5064")
            return address, required(self.settings.prefix, "prefix", DEVICE, "13PE1:"), _LINK_TIMEOUT_S

        return ChannelAccessPort(*self.wiring.hardware("server", real))

    def _camera(self, name: str) -> Any:
        return self._port.get(self.settings.camera + name)

    def _image(self, name: str) -> Any:
        return self._port.get(self.settings.image + name)

    def _set(self, **values: str | float) -> None:
        for name, value in values.items():
            self._port.put(self.settings.camera + name, value)

    def _is_idle(self) -> bool:
        return self._camera("DetectorState_RBV") not in _BUSY_STATES

    def _acquire(self, frames: int, *, publish: bool) -> int:
        """Start, and return the number that the last frame will have."""
        self.make_safe()  # a spoiled exposure leaves its frame open
        self._set(NumImages=frames, ArrayCallbacks=int(publish))
        counted: int = self._camera("ArrayCounter_RBV")
        self._port.start(f"{self.settings.camera}Acquire", 1)
        self._await(lambda: not self._is_idle(), _SLACK_S)
        return counted + frames

    def _await_count(self, number: int, *, frames: int) -> None:
        """Wait up to the time of so many `frames` for the server to count frame `number`."""
        self._await(lambda: self._camera("ArrayCounter_RBV") >= number, frames * self._period_s + _GRACE_S)
        if (counted := self._camera("ArrayCounter_RBV")) != number:
            state = self._camera("DetectorState_RBV")
            self.make_safe()
            raise ExposureSpoiled(
                f"{DEVICE}: it counted frame {counted} where {number} was due (state {state}). If this goes on, "
                "check the panel's cable and the server's log, and that no other program uses the detector."
            )

    def _await(self, is_done: Callable[[], bool], timeout_s: float) -> bool:
        for _ in range(round(timeout_s / _POLL_S)):
            if is_done():
                return True
            self.clock.sleep(_POLL_S)
        return False
