"""Moving bytes. A transport knows nothing of devices, and any failure of it is a `LinkError`."""

import re
import select
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from tomobench.acquisition.links.settings import TCP_ADDRESS, LinkSettings
from tomobench.core.clock import Clock, RealClock
from tomobench.core.errors import LinkError

_MAX_REPLY_BYTES = 8192
_SERIAL_POLL_S = 0.01


class Transport(ABC):
    def __init__(self, clock: Clock | None = None) -> None:
        self._clock = clock or RealClock()

    @abstractmethod
    def _write(self, data: bytes) -> None: ...

    @abstractmethod
    def _read(self, timeout_s: float) -> bytes:
        """What has arrived, waiting at most about this long for a first byte."""

    @abstractmethod
    def _close(self) -> None: ...

    def send(self, data: bytes) -> None:
        with as_link_error():
            self._write(data)

    def exchange(self, data: bytes, ending: bytes, timeout_s: float) -> tuple[bytes, bytes]:
        """Send, and return what had arrived before that and what came after."""
        earlier = b""
        with as_link_error():
            while len(earlier) < _MAX_REPLY_BYTES and (more := self._read(0.0)):
                earlier += more
            self._write(data)
        return earlier, self.receive(ending, timeout_s)

    def receive(self, ending: bytes, timeout_s: float) -> bytes:
        """All that arrives until the pattern `ending` is among it, or the time is up."""
        received, left_s = b"", timeout_s
        deadline_s = self._clock.now() + timeout_s
        with as_link_error():
            while left_s > 1e-6 and len(received) < _MAX_REPLY_BYTES:
                received += self._read(left_s)
                if re.search(ending, received):
                    break
                left_s = deadline_s - self._clock.now()
        return received

    def close(self) -> None:
        with suppress(LinkError), as_link_error():
            self._close()


@contextmanager
def as_link_error() -> Iterator[None]:
    # pyserial, termios and the VISA back ends share no base class, and pyvisa-py raises a bare Exception.
    try:
        yield
    except Exception as error:
        raise LinkError(str(error) or type(error).__name__) from error


def open_transport(settings: LinkSettings) -> Transport:
    address = settings.address or ""
    with as_link_error():
        if parts := TCP_ADDRESS.fullmatch(address):
            return TcpTransport(parts["host"], int(parts["port"]), settings.timeout_s)
        if "::" in address:
            from tomobench.acquisition.links.visa import VisaTransport

            return VisaTransport(settings)
        return SerialTransport(settings)


class SerialTransport(Transport):
    def __init__(self, settings: LinkSettings) -> None:
        super().__init__()
        address, (bits, parity, stop_bits) = settings.address or "", tuple(settings.framing)
        self._port = serial.serial_for_url(
            address,
            baudrate=settings.baud,
            bytesize=int(bits),
            parity=parity,
            stopbits=int(stop_bits),
            rtscts=settings.flow_control == "rtscts",
            xonxoff=settings.flow_control == "xonxoff",
            # Set once: every change reconfigures the port, which some refuse.
            timeout=_SERIAL_POLL_S,
            write_timeout=None if address.startswith("rfc2217:") else settings.timeout_s,
            exclusive=True,
        )

    def _write(self, data: bytes) -> None:
        self._port.write(data)

    def _read(self, timeout_s: float) -> bytes:
        return self._port.read(self._port.in_waiting or int(timeout_s > 0))

    def _close(self) -> None:
        self._port.close()


class TcpTransport(Transport):
    def __init__(self, host: str, port: int, timeout_s: float) -> None:
        super().__init__()
        self._socket = socket.create_connection((host, port), timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _read(self, timeout_s: float) -> bytes:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return b""
        if data := self._socket.recv(_MAX_REPLY_BYTES):
            return data
        raise ConnectionError("the device closed the connection")

    def _close(self) -> None:
        self._socket.close()
