"""The XISL library behind a port: plain values go in and come out, so that every call can be recorded."""

import ctypes
import sys
from ctypes import POINTER, c_double, c_int32, c_uint16, c_uint32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobench.acquisition.drivers.frames import PlainCrop, cropped
from tomobench.core.errors import DeviceError, InputError

DEVICE = "detector (XISL)"

_OUT = POINTER(c_uint32)
_HANDLE = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "EnumSensors": (_OUT, c_int32, c_int32),
    "GetNextSensor": (POINTER(c_void_p), POINTER(_HANDLE)),
    "GetConfiguration": (_HANDLE, *[_OUT] * 10),
    "SetCallbacksAndMessages": (_HANDLE, c_void_p, c_uint32, c_uint32, c_void_p, c_void_p),
    "GetIntTimes": (_HANDLE, POINTER(c_double), POINTER(c_int32)),
    "SetCameraMode": (_HANDLE, c_uint32),
    "SetCameraGain": (_HANDLE, c_uint16),
    "SetCameraBinningMode": (_HANDLE, c_uint16),
    "SetFrameSyncMode": (_HANDLE, c_uint32),
    "DefineDestBuffers": (_HANDLE, c_void_p, c_uint32, c_uint32, c_uint32),
    "SetReady": (_HANDLE, c_int32),
    "Acquire_Image": (_HANDLE, c_uint32, c_uint32, c_uint32, c_void_p, c_void_p, c_void_p),
    "SetFrameSync": (_HANDLE,),
    "GetActFrame": (_HANDLE, _OUT, _OUT),
    "IsAcquiringData": (_HANDLE,),
    "Abort": (_HANDLE,),
    "Close": (_HANDLE,),
}
_ERRORS = {
    1: "out of memory. Close other programs",
    2: "the frame grabber did not start. Check the board and its driver",
    3: "no panel was found. Check its power and its cable",
    5: "an acquisition is already running. Close the vendor's program",
    6: "the panel timed out. Check its power and its cable",
    23: "the panel sent a bad header. Check its cable",
    32: "this computer is too slow for the panel. Close other programs",
    34: "another program has the panel open. Close that program",
    39: "the board's driver did not load. Install it again",
    40: "this panel or library lacks the function. Remove gain_code or binning_code from the bench file",
    45: "a value was refused. Check gain_code and binning_code against the panel's manual",
    56: "the panel sent no header in time. Check its power and its cable",
}
_TIMINGS = 8


def load_library(path: str) -> ctypes.CDLL:
    try:
        if sys.platform == "win32":
            return ctypes.WinDLL(path)
        return ctypes.CDLL(path)
    except OSError as error:
        raise InputError(
            f"{DEVICE}: cannot load {path}: {error}. Give the full path of the vendor's library, in the same "
            "build (32 or 64 bits) as Python."
        ) from None


class XislPort:
    """One open panel."""

    def __init__(self, library: Any, sensor: int) -> None:
        self._functions = {name: _declared(library, name) for name in _SIGNATURES}
        self._buffer = np.zeros((0, 0), np.uint16)
        count, cursor, self._handle = c_uint32(), c_void_p(), _HANDLE()
        self._checked("EnumSensors", count, 1, 0)
        if sensor >= count.value:
            raise DeviceError(
                f"{DEVICE}: the library found {count.value} panels, so there is no sensor {sensor} (they count from "
                "0). Check the panel's power and cable, and sensor in the bench file."
            )
        for _ in range(sensor + 1):
            self._checked("GetNextSensor", cursor, self._handle)

    def call(self, name: str, *values: Any) -> None:
        self._checked(name, self._handle, *values)

    def query(self, name: str) -> tuple[int, ...]:
        """Call a function whose arguments are all 32-bit outputs."""
        outputs = [c_uint32() for _ in _SIGNATURES[name][1:]]
        self.call(name, *outputs)
        return tuple(output.value for output in outputs)

    def is_acquiring(self) -> bool:
        return bool(self._functions["IsAcquiringData"](self._handle))  # the one result that is no error code

    def frame_times_us(self) -> tuple[float, ...]:
        times, count = (c_double * _TIMINGS)(), c_int32(_TIMINGS)
        self.call("GetIntTimes", times, count)
        return tuple(times[: count.value])

    def define_buffer(self, rows: int, columns: int) -> None:
        buffer = np.zeros((rows, columns), np.uint16)
        self.call("DefineDestBuffers", buffer.ctypes.data, 1, rows, columns)
        self._buffer = buffer  # only now may the one before be freed

    def pixels(self, crop: PlainCrop) -> NDArray[np.uint16]:
        return cropped(self._buffer, crop)

    def close(self) -> None:
        # The library must stop writing to the buffer before that is freed.
        self._functions["Abort"](self._handle)
        self._functions["Close"](self._handle)

    def _checked(self, name: str, *arguments: Any) -> None:
        if code := self._functions[name](*arguments):
            meaning = _ERRORS.get(code, "see the XISL manual. Switch the panel off and on, then try again")
            raise DeviceError(f"{DEVICE}: Acquisition_{name} gave error {code}: {meaning}.")


def _declared(library: Any, name: str) -> Any:
    function = getattr(library, f"Acquisition_{name}", None)
    if function is None:
        raise InputError(f"{DEVICE}: the library has no Acquisition_{name}. Set library to the vendor's XISL.dll.")
    function.argtypes, function.restype = _SIGNATURES[name], c_uint32
    return function
