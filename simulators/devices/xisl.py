"""A PerkinElmer panel behind the C functions of XISL. Calls arrive through ctypes, as they would at the library."""

import ctypes
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobench.simulators.devices.panel import READOUT_S, SimulatedPanel
from tomobench.simulators.world import World

_TYPES: dict[str, Any] = {
    "handle": ctypes.c_void_p,
    "null": ctypes.c_void_p,
    "word": ctypes.c_uint16,
    "uint": ctypes.c_uint32,
    "void**": ctypes.POINTER(ctypes.c_void_p),
    "word*": ctypes.POINTER(ctypes.c_uint16),
    "uint*": ctypes.POINTER(ctypes.c_uint32),
    "double*": ctypes.POINTER(ctypes.c_double),
}
_HANDLE = 0x5EED << (8 * ctypes.sizeof(ctypes.c_void_p) - 16)  # a caller that narrows it loses it
_RUNNING, _BAD_HANDLE, _INVALID_CALL, _BAD_PARAMETER = 5, 7, 20, 45
_SOFTWARE, _TIMER, _EXTERNAL, _FREE_RUNNING = 1, 2, 3, 4
_FILL_ONCE, _RING = 0x2, 0x100
_FRAME_TIMES_S = (READOUT_S, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0)

_Handler = Callable[..., int | None]
_EXPORTS: dict[str, tuple[_Handler, list[str], bool]] = {}


def _exported(name: str, arguments: str, *, when_idle: bool = False) -> Callable[[_Handler], _Handler]:
    """Mark a method as `Acquisition_<name>`. It does not get the handle, and returns an error code or nothing."""

    def mark(method: _Handler) -> _Handler:
        _EXPORTS[f"Acquisition_{name}"] = method, arguments.split(), when_idle
        return method

    return mark


@dataclass
class _Acquisition:
    frames: float
    skip: int
    running: bool = True
    delivered: int = 0


class SimulatedXisl(SimulatedPanel):
    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self._is_open = self._is_ready = False
        self._buffer: NDArray[np.uint16] | None = None
        self._acquisition = _Acquisition(0, 0, running=False)
        self._sync_mode = _FREE_RUNNING
        self._frame_s = self._timer_s = READOUT_S
        self._last_readout_s = self.clock.now() - READOUT_S
        self._triggered_s = math.inf
        self._escaped: BaseException | None = KeyboardInterrupt()

    @property
    def is_acquiring(self) -> bool:
        self._scan()
        return self._acquisition.running

    def stand_in(self, kind: str) -> Any:
        if kind != "library":
            return super().stand_in(kind)
        return SimpleNamespace(**{name: self._c_function(*export) for name, export in _EXPORTS.items()})

    def _c_function(self, method: _Handler, kinds: list[str], when_idle: bool) -> Any:
        def answer(*arguments: Any) -> int:
            if kinds[0] != "handle":
                return method(self, *arguments) or 0
            if arguments[0] != _HANDLE or not self._is_open:
                return _BAD_HANDLE
            return _RUNNING if self.is_acquiring and when_idle else method(self, *arguments[1:]) or 0

        def callback(*arguments: Any) -> int:
            try:
                code, self._escaped = answer(*arguments), None
            except BaseException as error:
                code, self._escaped = _INVALID_CALL, error
            return code

        function = ctypes.CFUNCTYPE(ctypes.c_uint32, *(_TYPES[kind] for kind in kinds))(callback)
        function.errcheck = self._raise_escaped
        return function

    def _raise_escaped(self, code: Any, *_: Any) -> Any:
        """No exception crosses C, so raise it afterwards. Only a signal keeps a callback from running at all."""
        escaped, self._escaped = self._escaped, KeyboardInterrupt()
        if escaped:
            raise escaped
        return code

    def _scan(self) -> None:
        """Finish the readouts that have ended by now. The panel scans whether or not anyone acquires."""
        period_s = {_FREE_RUNNING: self._frame_s, _TIMER: self._timer_s}.get(self._sync_mode, math.inf)
        latest_s = self.clock.now() - READOUT_S
        while (start_s := min(self._triggered_s, self._last_readout_s + period_s)) <= latest_s:
            if self._acquisition.running and self._buffer is not None:
                self._deliver(self._buffer, start_s)
            elif period_s < math.inf:
                start_s += (latest_s - start_s) // period_s * period_s
            self._last_readout_s, self._triggered_s = start_s, math.inf

    def _deliver(self, buffer: NDArray[np.uint16], start_s: float) -> None:
        acquisition = self._acquisition
        if acquisition.skip:
            acquisition.skip -= 1
            self.discard()
            return
        dropped, stale = self.strikes("dropped"), self.strikes("stale")
        if dropped or stale:
            self.discard()
        else:
            self.read_out(buffer[acquisition.delivered % len(buffer)], self._last_readout_s, start_s)
        if not dropped:
            acquisition.delivered += 1
            acquisition.running = acquisition.delivered < acquisition.frames

    @_exported("EnumSensors", "uint* uint uint")
    def _enumerate(self, count: Any, *_: int) -> None:
        self._buffer = None  # it belonged to the process before
        self._is_open, count[0] = True, 1
        if self.strikes("left acquiring"):
            self._acquisition, self._sync_mode = _Acquisition(math.inf, 0), _FREE_RUNNING

    @_exported("GetNextSensor", "void** void**")
    def _next_sensor(self, cursor: Any, handle: Any) -> int:
        if cursor[0] or not self._is_open:
            return _INVALID_CALL
        cursor[0], handle[0] = 1, _HANDLE
        return 0

    @_exported("GetConfiguration", "handle" + " uint*" * 10)
    def _configuration(self, *outputs: Any) -> None:
        values = 1, *self.world.apparatus.panel.frame_shape, 2, 0, 1, 0, 1640, self._sync_mode, 0
        for output, value in zip(outputs, values, strict=True):
            output[0] = value

    @_exported("SetCallbacksAndMessages", "handle null uint uint null null")
    def _set_callbacks(self, *_: Any) -> None:
        """Callbacks are never made: there is no thread to make them from."""

    @_exported("GetIntTimes", "handle double* uint*", when_idle=True)
    def _list_timings(self, times_us: Any, count: Any) -> int:
        if self._sync_mode != _FREE_RUNNING:
            return _INVALID_CALL
        count[0] = min(count[0], len(_FRAME_TIMES_S))
        for timing in range(count[0]):
            times_us[timing] = _FRAME_TIMES_S[timing] * 1e6
        return 0

    @_exported("SetCameraMode", "handle uint", when_idle=True)
    def _set_timing(self, timing: int) -> int:
        if timing >= len(_FRAME_TIMES_S):
            return _BAD_PARAMETER
        self._frame_s = _FRAME_TIMES_S[timing]
        return 0

    @_exported("SetCameraGain", "handle word", when_idle=True)
    def _set_gain(self, _: int) -> None:
        """The bench file's [panel] fixes the gain."""

    @_exported("SetCameraBinningMode", "handle word", when_idle=True)
    def _set_binning(self, _: int) -> None:
        """The bench file's [panel] fixes the binning."""

    @_exported("SetFrameSyncMode", "handle uint", when_idle=True)
    def _set_sync_mode(self, mode: int) -> int:
        if mode not in (_SOFTWARE, _TIMER, _EXTERNAL, _FREE_RUNNING):
            return _BAD_PARAMETER
        self._sync_mode = mode
        return 0

    @_exported("SetTimerSync", "handle uint*", when_idle=True)
    def _set_timer(self, microseconds: Any) -> None:
        self._timer_s = min(max(microseconds[0] / 1e6, READOUT_S), 5.0)
        microseconds[0] = round(self._timer_s * 1e6)

    @_exported("DefineDestBuffers", "handle word* uint uint uint", when_idle=True)
    def _define_buffer(self, pixels: Any, frames: int, rows: int, columns: int) -> int:
        if not (pixels and frames) or (rows, columns) != self.world.apparatus.panel.frame_shape:
            return _BAD_PARAMETER
        self._buffer = np.ctypeslib.as_array(pixels, (frames, rows, columns))
        return 0

    @_exported("SetReady", "handle uint")
    def _set_ready(self, ready: int) -> None:
        self._is_ready = bool(ready)

    @_exported("Acquire_Image", "handle uint uint uint null null null", when_idle=True)
    def _acquire(self, frames: int, skip: int, option: int, *_: Any) -> int:
        if self._buffer is None or not self._is_ready:
            return _INVALID_CALL
        if option not in (_FILL_ONCE, _RING) or not 0 < frames <= len(self._buffer):
            return _BAD_PARAMETER
        self._acquisition = _Acquisition(frames if option == _FILL_ONCE else math.inf, skip)
        return 0

    @_exported("SetFrameSync", "handle")
    def _trigger(self) -> int:
        if self._sync_mode != _SOFTWARE:
            return _INVALID_CALL
        if self._triggered_s == math.inf and self.clock.now() >= self._last_readout_s + self._frame_s:
            self._triggered_s = self.clock.now()
        return 0

    @_exported("GetActFrame", "handle uint* uint*")
    def _progress(self, count: Any, slot: Any) -> None:
        count[0] = self._acquisition.delivered
        slot[0] = (count[0] - 1) % len(self._buffer) + 1 if count[0] and self._buffer is not None else 0

    @_exported("IsAcquiringData", "handle")
    def _running(self) -> int:
        return int(self._acquisition.running)

    @_exported("Abort", "handle")
    def _abort(self) -> None:
        self._acquisition.running = False

    @_exported("Close", "handle")
    def _close(self) -> None:
        self._is_open = self._acquisition.running = False
        self._buffer = None
