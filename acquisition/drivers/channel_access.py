"""A Channel Access client on one TCP connection to a named server. It never searches, so it broadcasts nothing."""

import getpass
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobench.acquisition.drivers.frames import PlainCrop, cropped
from tomobench.core.errors import DeviceError, InputError, LinkError, missing_extra

DEVICE = "detector (areaDetector)"

_DEFAULT_PORT = 5064
_RECEIVE_BYTES = 1 << 20


class ChannelAccessPort:
    """Names are relative to `prefix`. Menus are read and written by the names of their choices."""

    def __init__(self, address: str, prefix: str, timeout_s: float) -> None:
        try:
            import caproto
        except ImportError:
            raise missing_extra(f"{DEVICE}: this driver", "epics") from None
        host, colon, port = address.partition(":")
        if not host or (colon and not (port.isdecimal() and 0 < int(port) < 65536)):
            raise InputError(f"{DEVICE}: address = '{address}' is not host or host:port. Write it as in 'ioc1:5064'.")
        self._ca, self._address, self._prefix = caproto, address, prefix
        self._channels: dict[str, Any] = {}
        with self._link_errors():
            self._socket = socket.create_connection((host, int(port or _DEFAULT_PORT)), timeout_s)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._circuit = caproto.VirtualCircuit(caproto.CLIENT, self._socket.getpeername()[:2], priority=0)
            self._send(
                caproto.VersionRequest(0, caproto.DEFAULT_PROTOCOL_VERSION),
                caproto.HostNameRequest(socket.gethostname()),  # a server grants write access by these two
                caproto.ClientNameRequest(getpass.getuser()),
            )

    def exists(self, name: str) -> bool:
        if name not in self._channels:
            channel = self._ca.ClientChannel(self._prefix + name, self._circuit)
            answers = self._ca.CreateChanResponse, self._ca.CreateChFailResponse
            if isinstance(self._exchange(channel.create(), "cid", answers), answers[0]):
                self._channels[name] = channel
        return name in self._channels

    def get(self, name: str) -> Any:
        is_text = self._channel(name).native_data_type in (self._ca.ChannelType.STRING, self._ca.ChannelType.ENUM)
        value = self._read(name, self._ca.ChannelType.STRING if is_text else None, 1)[0]
        return value.decode("latin-1") if is_text else value.item()

    def put(self, name: str, value: str | float) -> None:
        """Return once the server has acted on it."""
        response = self._exchange(self._write(name, value, notify=True), "ioid", (self._ca.WriteNotifyResponse,))
        self._check(name, response)

    def start(self, name: str, value: str | float) -> None:
        """Write without waiting for the action to end."""
        with self._link_errors():
            self._send(self._write(name, value, notify=False))

    def capacity(self, name: str) -> int:
        """How many 16-bit pixels a waveform holds."""
        channel = self._channel(name)
        return 0 if channel.native_data_type == self._ca.ChannelType.CHAR else int(channel.native_data_count)

    def pixels(self, name: str, rows: int, columns: int, crop: PlainCrop) -> NDArray[np.uint16]:
        wanted = range(rows)[slice(*crop[0])]
        count = (max(wanted) + 1) * columns  # a waveform can be cut short, but not started late
        flat = self._read(name, None, count)
        if len(flat) != count:
            raise DeviceError(f"{DEVICE}: {name} gave {len(flat)} pixels, not {count}. Check the plugin's input port.")
        in_range = wanted.start, wanted.stop if wanted.stop >= 0 else None, wanted.step
        return cropped(flat.reshape(-1, columns), (in_range, crop[1]))

    def close(self) -> None:
        self._socket.close()

    def _channel(self, name: str) -> Any:
        if not self.exists(name):
            raise DeviceError(
                f"{DEVICE}: {self._address} has no {self._prefix}{name}. Check prefix, camera and image in the bench "
                "file, and the port if that computer runs several servers."
            )
        return self._channels[name]

    def _read(self, name: str, kind: Any, count: int) -> Any:
        request = self._channel(name).read(data_type=kind, data_count=count)
        response = self._exchange(request, "ioid", (self._ca.ReadNotifyResponse,))
        self._check(name, response)
        return response.data

    def _write(self, name: str, value: str | float, *, notify: bool) -> Any:
        kind = self._ca.ChannelType.STRING if isinstance(value, str) else None
        return self._channel(name).write([value], data_type=kind, notify=notify)

    def _check(self, name: str, response: Any) -> None:
        if not response.status.success:
            raise self._refusal(name, response.status.description)

    def _refusal(self, name: str, reason: str) -> DeviceError:
        return DeviceError(
            f"{DEVICE}: the server refused {name} ({reason}). Check its log and access rules, and that "
            "EPICS_CA_MAX_ARRAY_BYTES there is above the size of a frame."
        )

    def _exchange(self, request: Any, identifier: str, answers: tuple[type, ...]) -> Any:
        """A late answer to an earlier request has another identifier, and is passed over."""
        with self._link_errors():
            self._send(request)
            while True:
                responses, _ = self._circuit.recv(self._socket.recv(_RECEIVE_BYTES))
                for response in responses:
                    if response is self._ca.DISCONNECTED:
                        raise ConnectionError("it closed the connection")
                    self._circuit.process_command(response)
                for response in responses:
                    if isinstance(response, self._ca.ErrorResponse):
                        names = (name for name, channel in self._channels.items() if channel.cid == response.cid)
                        raise self._refusal(next(names, "a request"), response.status.description)
                    if isinstance(response, answers) and getattr(response, identifier) == getattr(request, identifier):
                        return response

    def _send(self, *requests: Any) -> None:
        self._socket.sendall(b"".join(self._circuit.send(*requests)))

    @contextmanager
    def _link_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, self._ca.CaprotoError) as error:
            raise LinkError(
                f"{DEVICE}: no answer from {self._address} ({error}). Check that the server is running, and address "
                "in the bench file."
            ) from None
