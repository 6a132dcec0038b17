"""What passes between a device and one client. A `LinkError` ends it: the simulated cable has come out."""

from typing import Any, Protocol, cast

from serial import SerialBase
from serial.rfc2217 import PortManager

from tomobench.acquisition.links.lines import LinePort
from tomobench.simulators.devices.wire import WireDevice

_LINES_TICK_S = 0.005


class Conversation(Protocol):
    def exchange(self, heard: bytes) -> bytes:
        """Take what has arrived, if anything, and return what is due."""

    @property
    def quiet_s(self) -> float:
        """For how long nothing can fall due."""

    def close(self) -> None: ...


class LinkConversation:
    def __init__(self, device: WireDevice) -> None:
        self._device = device
        self._check_cable = device.connection()

    def exchange(self, heard: bytes) -> bytes:
        self._check_cable()
        self._device.hear(heard)
        return self._device.speak()

    @property
    def quiet_s(self) -> float:
        return self._device.next_reply_s - self._device.clock.now()

    def close(self) -> None:
        self._device.hang_up()


class LinesConversation:
    """Prep, Expose, Ready and Exposing as the modem lines of an RFC 2217 port, since a pseudo-terminal has none."""

    quiet_s = _LINES_TICK_S

    def __init__(self, lines: LinePort) -> None:
        self._lines, self._due = lines, b""
        self._manager = PortManager(cast(Any, _Adapter(lines)), cast(Any, self))

    def write(self, data: bytes) -> None:
        self._due += data

    def exchange(self, heard: bytes) -> bytes:
        list(self._manager.filter(heard))  # acts on the commands; the data has nowhere to go
        self._manager.check_modem_lines()
        due, self._due = self._due, b""
        return due

    def close(self) -> None:
        self._lines.close()


class _Adapter(SerialBase):
    """A serial port with nothing but its modem lines, in the terms of pyserial's back ends."""

    ri = cd = False

    def __init__(self, lines: LinePort) -> None:
        super().__init__()
        self.rts = self.dtr = False
        self._lines, self.is_open = lines, True

    @property
    def cts(self) -> bool:
        return self._lines.sense()[0]

    @property
    def dsr(self) -> bool:
        return self._lines.sense()[1]

    def read(self, size: int = 1, /) -> bytes:
        return b""

    def write(self, data: Any, /) -> int:
        return len(data)

    def _drive_lines(self) -> None:
        self._lines.set(self.rts, self.dtr)

    def _do_nothing(self) -> None:
        pass

    _update_rts_state = _update_dtr_state = _drive_lines
    _reconfigure_port = _update_break_state = reset_input_buffer = reset_output_buffer = _do_nothing
