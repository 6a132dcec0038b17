"""A generator's Prep and Expose inputs, switched through relays on a serial adapter's RTS and DTR."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

import serial

from tomobench.acquisition.hardware_settings import required
from tomobench.acquisition.links.link import label
from tomobench.acquisition.links.transports import as_link_error
from tomobench.acquisition.roles import DeviceSettings
from tomobench.acquisition.wiring import Wiring
from tomobench.core.errors import LinkError

START_S = 0.05
"""From raising Expose to the beam, with room for a USB adapter and a relay."""

_Result = TypeVar("_Result")


class LinesSettings(DeviceSettings):
    lines: str | None = None
    """A serial port or `rfc2217://` URL: Prep on RTS and Expose on DTR; Ready on CTS and Exposing on DSR."""


class LinePort(Protocol):
    def set(self, prep: bool, expose: bool) -> None: ...

    def sense(self) -> tuple[bool, bool]:
        """Ready and Exposing."""

    def close(self) -> None: ...


class SerialLines:
    def __init__(self, address: str) -> None:
        with as_link_error():
            self._port = serial.serial_for_url(address, do_not_open=True, exclusive=True)
            self._port.rts = self._port.dtr = False  # pyserial would raise both on opening
            self._port.open()
            if sys.platform != "win32" and isinstance(self._port, serial.Serial):
                _release_when_process_dies(self._port.fileno())
        self.sense()  # fails on a port with no modem lines

    def set(self, prep: bool, expose: bool) -> None:
        with as_link_error():
            # Expose first: it must fall before Prep does, and rises only once Prep is up.
            if self._port.dtr != expose:
                self._port.dtr = expose
            if self._port.rts != prep:
                self._port.rts = prep

    def sense(self) -> tuple[bool, bool]:
        with as_link_error():
            return bool(self._port.cts), bool(self._port.dsr)

    def close(self) -> None:
        with suppress(LinkError):
            self.set(False, False)
        with suppress(LinkError), as_link_error():
            self._port.close()


if sys.platform != "win32":

    def _release_when_process_dies(descriptor: int) -> None:
        """Windows drops the lines when a port closes; POSIX does so only with HUPCL set."""
        import termios

        modes = termios.tcgetattr(descriptor)
        modes[2] |= termios.HUPCL
        termios.tcsetattr(descriptor, termios.TCSANOW, modes)


class ControlLines:
    """A port that fails is closed, which releases both lines, and is opened afresh for the next call."""

    def __init__(self, settings: LinesSettings, wiring: Wiring) -> None:
        self._settings, self._wiring = settings, wiring
        self._port: LinePort | None = None

    def prep(self) -> None:
        self._call(lambda port: port.set(True, False))

    def expose(self) -> None:
        self._call(lambda port: port.set(True, True))

    def release(self) -> None:
        try:
            self._call(lambda port: port.set(False, False))
        except LinkError:
            self._call(lambda port: port.set(False, False))

    def sense(self) -> tuple[bool, bool]:
        """Ready and Exposing."""
        return self._call(lambda port: port.sense())

    def _call(self, action: Callable[[LinePort], _Result]) -> _Result:
        try:
            if self._port is None:
                self._port = self._wiring.port("lines", lambda: self._wiring.hardware("lines", self._open_hardware))
            return action(self._port)
        except LinkError as error:
            port, self._port = self._port, None
            if port is not None:
                port.close()
            raise LinkError(
                f"{label(self._settings, self._wiring)}: the control lines at "
                f"{self._settings.lines or 'their simulated port'} do not respond ({error}). "
                "Check the adapter, that no other program uses it, and lines in the bench file."
            ) from None

    def _open_hardware(self) -> LinePort:
        return SerialLines(required(self._settings.lines, "lines", label(self._settings, self._wiring), "COM4"))
