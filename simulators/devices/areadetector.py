"""An areaDetector server for a panel that scans continuously and exports signed 16-bit pixels, as PerkinElmer's do."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from tomobench.core.errors import missing_extra
from tomobench.simulators.devices.panel import READOUT_S, SimulatedPanel
from tomobench.simulators.world import World

if TYPE_CHECKING:
    from tomobench.simulators.devices.channel_server import ChannelServer

_PREFIX = "TOMOBENCH:SIM:"
_LINK_TIMEOUT_S = 600.0  # the first frame may have to compile its kernels
_LONGEST_FRAME_S = 60.0
_SWITCH = ("Disable", "Enable")
_MENUS = {
    "Acquire": ("Done", "Acquire"),
    "ImageMode": ("Single", "Multiple", "Continuous"),
    "TriggerMode": ("Internal", "External"),
    "DataType": ("Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Float32", "Float64"),
    "DetectorState": ("Idle", "Acquire", "Readout", "Correct", "Saving", "Aborting", "Error", "Waiting"),
    "ArrayCallbacks": _SWITCH,
    "EnableCallbacks": _SWITCH,
    "PEUseOffset": _SWITCH,
}
_SETTINGS = {
    "Acquire": "Done",
    "AcquireTime": 1.0,
    "AcquirePeriod": 0.0,
    "ImageMode": "Continuous",
    "NumImages": 1,
    "TriggerMode": "Internal",
    "BinX": 1,
    "BinY": 1,
    "ArrayCallbacks": "Disable",
    "PEUseOffset": "Enable",
}


class SimulatedAreaDetector(SimulatedPanel):
    """A frame is rendered only if a client reads ArrayData."""

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self._camera, self._image = settings.get("camera", "cam1:"), settings.get("image", "image1:")
        self._frame = self.new_frame()
        panel = world.apparatus.panel
        identity = {"Manufacturer": "tomobench", "Model": "simulated panel", "SerialNumber": "1"}
        status = {"MaxSizeX": panel.columns, "MaxSizeY": panel.rows, "DataType": "UInt16", "DetectorState": "Idle"}
        camera_read_backs = _SETTINGS | identity | status | {"ArrayCounter": 0}
        image_read_backs = dict.fromkeys(("ArraySize0", "ArraySize1", "UniqueId", "DroppedArrays"), 0)
        self.values: dict[str, Any] = {
            **{self._camera + name: value for name, value in _SETTINGS.items()},
            **{f"{self._camera}{name}_RBV": value for name, value in camera_read_backs.items()},
            **{f"{self._image}{name}_RBV": value for name, value in image_read_backs.items()},
            **dict.fromkeys((f"{self._image}EnableCallbacks", f"{self._image}EnableCallbacks_RBV"), "Disable"),
            f"{self._image}ArrayData": self._frame.view(np.int16).ravel(),
        }
        self._frames_left = 0.0
        self._next_readout_s = 0.0
        self._unread_s: tuple[float, float] | None = None
        self._server: ChannelServer | None = None

    @property
    def is_acquiring(self) -> bool:
        return self._frames_left > 0

    def stand_in(self, kind: str) -> Any:
        if kind != "server":
            return super().stand_in(kind)
        return self._address(nullcontext(), in_real_time=False), _PREFIX, _LINK_TIMEOUT_S

    def serve(self, lock: AbstractContextManager[Any]) -> dict[str, Any]:
        """Serve in real time. Returns the keys by which a bench file reaches the server."""
        return {"address": self._address(lock, in_real_time=True), "prefix": _PREFIX}

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None

    def catch_up(self) -> None:
        while self.is_acquiring and self._next_readout_s + READOUT_S <= self.clock.now():
            self._count_frame(self._next_readout_s - self._get("AcquireTime"), self._next_readout_s)
            self._next_readout_s += self._get("AcquireTime")
            self._frames_left -= 1
            if not self.is_acquiring:
                self._set_acquiring(0)

    def will_read(self, name: str) -> None:
        if name == f"{self._image}ArrayData" and self._unread_s:
            self.read_out(self._frame, *self._unread_s)
            self._unread_s = None
            self.values[name] = self._frame.view(np.int16).ravel()

    def write(self, name: str, value: Any) -> None:
        if name == f"{self._camera}Acquire":
            frames = {"Single": 1, "Multiple": self._get("NumImages"), "Continuous": math.inf}[self._get("ImageMode")]
            self._set_acquiring((self._frames_left or frames) if value == "Acquire" else 0)
        elif name == f"{self._camera}AcquireTime":
            self.values[f"{name}_RBV"] = round(min(max(value, READOUT_S), _LONGEST_FRAME_S), 2)
        elif f"{name}_RBV" in self.values:
            self.values[f"{name}_RBV"] = value

    def is_complete(self, name: str) -> bool:
        return name != f"{self._camera}Acquire" or not self.is_acquiring

    def _address(self, lock: AbstractContextManager[Any], *, in_real_time: bool) -> str:
        if self.strikes("left acquiring"):
            self._set_acquiring(math.inf)
        if self._server is None:
            try:
                from tomobench.simulators.devices.channel_server import ChannelServer
            except ImportError:
                raise missing_extra("detector (areaDetector): its simulator", "epics") from None
            stems = {name: name.removeprefix(self._camera).removeprefix(self._image) for name in self.values}
            menus = {name: _MENUS.get(stem.removesuffix("_RBV"), ()) for name, stem in stems.items()}
            self._server = ChannelServer(self, menus, _PREFIX)
            self._server.start(lock, in_real_time=in_real_time)
        return self._server.address

    def _get(self, name: str) -> Any:
        return self.values[f"{self._camera}{name}_RBV"]

    def _set_acquiring(self, frames: float) -> None:
        if frames and not self.is_acquiring:
            # The scan never stopped, so half of the first frame is already over.
            waits_for_ever = self._get("TriggerMode") == "External"
            self._next_readout_s = math.inf if waits_for_ever else self.clock.now() + self._get("AcquireTime") / 2
        self._frames_left = frames
        for name in ("Acquire", "Acquire_RBV"):
            self.values[self._camera + name] = "Acquire" if frames else "Done"
        self.values[f"{self._camera}DetectorState_RBV"] = "Acquire" if frames else "Idle"

    def _count_frame(self, previous_s: float, start_s: float) -> None:
        self.values[f"{self._camera}ArrayCounter_RBV"] += 1
        published = self._get("ArrayCallbacks") == self.values[f"{self._image}EnableCallbacks_RBV"] == "Enable"
        is_last = self._frames_left == 1
        if not (published and is_last):
            self.discard()
        dropped, stale = (published and is_last and self.strikes(fault) for fault in ("dropped", "stale"))
        self.values[f"{self._image}DroppedArrays_RBV"] += dropped
        if published and not (dropped or stale):
            self._unread_s = previous_s, start_s
            rows, columns = self._frame.shape
            described = {"UniqueId": self._get("ArrayCounter"), "ArraySize0": columns, "ArraySize1": rows}
            self.values |= {f"{self._image}{name}_RBV": value for name, value in described.items()}
