"""Commands and replies over any transport: timeouts, getting back in step, and reconnection.

Devices answer in order. So after anything unexpected the link asks a question whose answer looks like no other, the
marker, and throws away all that comes before that answer. A late reply can then never answer a later query.
"""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

from tomobench.acquisition.hardware_settings import required
from tomobench.acquisition.links.settings import LinkSettings
from tomobench.acquisition.links.transports import Transport, open_transport
from tomobench.acquisition.roles import Device, DeviceSettings
from tomobench.acquisition.wiring import Wiring
from tomobench.core.errors import DeviceError, LinkError

NUMBER = r"[-+]?\d{1,12}(?:\.\d{0,12})?(?:[eE][-+]?\d{1,2})?"
"""A pattern for a finite decimal number."""

_ATTEMPTS = 4
_MAX_STRAY_REPLIES = 20
_REOPEN_PAUSE_S = 1.0
_REMEDY = "Check its power and cable, that no other program uses it, and driver, address and baud in the bench file."

_Result = TypeVar("_Result")
_Settings = TypeVar("_Settings", bound=LinkSettings)


@dataclass(frozen=True)
class Dialect:
    marker: str
    """A read-only query, best the identity."""
    marker_reply: str
    """A pattern that matches its reply and no other."""
    command_end: str = "\r"
    reply_end: bytes = rb"\S[ \t]*[\r\n]"
    """A pattern for the end of a reply."""

    def encode(self, command: str) -> bytes:
        return (command + self.command_end).encode("ascii")

    def decode(self, reply: bytes) -> str:
        return reply.decode("latin-1").strip(" \t\r\n")


class _OutOfStep(Exception):
    """The wrong reply came, or none."""


def label(settings: DeviceSettings, wiring: Wiring) -> str:
    return f"{wiring.role} {settings.driver}"


class Link:
    """Every method gives a reply that matches its pattern in full, or raises `LinkError`."""

    def __init__(
        self,
        settings: LinkSettings,
        wiring: Wiring,
        dialect: Dialect,
        open_real: Callable[[LinkSettings], Transport] = open_transport,
    ) -> None:
        self._settings, self._wiring, self._dialect, self._open_real = settings, wiring, dialect, open_real
        self._port: Transport | None = None
        self._in_step = False
        self._markers_owed = 0

    def open(self) -> str:
        """Connect, and return the reply to the marker."""
        try:
            self._transport()
        except LinkError as error:
            raise self._failure(f"cannot be opened ({error})") from None
        self._attempt(self._dialect.marker, lambda: None, _ATTEMPTS)
        return self.query_twice(self._dialect.marker, f"({self._dialect.marker_reply})")[0]

    def send(self, command: str, *, once: bool = False) -> None:
        """For a command with no reply. Give `once` if it moves or fires: it is then never sent again."""
        self._attempt(command, lambda: self._transport().send(self._dialect.encode(command)), 1 if once else _ATTEMPTS)

    def send_at_once(self, command: str) -> None:
        """For a command that stops something: it waits for nothing, and any reply is thrown away later."""
        self._in_step = False
        self._attempt(command, lambda: self._transport().send(self._dialect.encode(command)), 2, urgent=True)

    def query(self, command: str, reply: str, *, once: bool = False, timeout_s: float | None = None) -> tuple[str, ...]:
        """The groups of the pattern `reply`. Give `once` if the command moves or fires."""
        return self._attempt(command, lambda: self._ask(command, reply, timeout_s), 1 if once else _ATTEMPTS)

    def query_twice(self, command: str, reply: str, *, again: str | None = None) -> tuple[str, ...]:
        """For a value that holds still, since with no checksum one wrong digit looks like a good reply."""

        def ask_twice() -> tuple[str, ...]:
            first, second = self._ask(command, reply), self._ask(again or command, reply)
            if first != second:
                raise _OutOfStep(f"answers {command} with {first} and then {second}")
            return first

        return self._attempt(command, ask_twice, _ATTEMPTS)

    def query_number(self, command: str, reply: str) -> float:
        """For a value that may be changing: two readings that agree, or the middle one of three."""
        readings = [float(self.query(command, reply)[0]) for _ in range(2)]
        if readings[0] != readings[1]:
            self._in_step = False
            readings.append(float(self.query(command, reply)[0]))
        return statistics.median(readings)

    def _attempt(self, command: str, action: Callable[[], _Result], attempts: int, *, urgent: bool = False) -> _Result:
        for attempts_left in reversed(range(attempts)):
            try:
                if not (self._in_step or urgent):
                    self._get_in_step()
                return action()
            except _OutOfStep as surprise:
                self._in_step, problem = False, str(surprise)
            except LinkError as error:
                problem = f"lost its link at {command} ({error})"
                was_open = self._drop()
                if attempts_left and not (was_open or urgent):
                    self._wiring.clock.sleep(_REOPEN_PAUSE_S)
        raise self._failure(problem)

    def _ask(self, command: str, reply: str, timeout_s: float | None = None) -> tuple[str, ...]:
        self._in_step = False  # and so it stays if Ctrl-C lands in the exchange
        dialect = self._dialect
        earlier, received = self._transport().exchange(
            dialect.encode(command), dialect.reply_end, timeout_s or self._settings.timeout_s
        )
        if dialect.decode(earlier):
            raise _OutOfStep(f"sends {earlier[:60]!r} unasked")
        match = self._matching(reply, received)
        if match is None:
            raise _OutOfStep(_unexpected(command, received))
        self._in_step = True
        return match.groups()

    def _matching(self, pattern: str, received: bytes) -> re.Match[str] | None:
        is_whole = re.search(self._dialect.reply_end, received)
        return re.fullmatch(pattern, self._dialect.decode(received), re.ASCII) if is_whole else None

    def _get_in_step(self) -> None:
        port, dialect, timeout_s = self._transport(), self._dialect, self._settings.timeout_s
        self._markers_owed += 1
        _, received = port.exchange(dialect.encode(dialect.marker), dialect.reply_end, timeout_s)
        heard, unread, ends_on_marker = received, b"", False
        for _ in range(_MAX_STRAY_REPLIES):
            unread += received
            while end := re.search(dialect.reply_end, unread):
                ends_on_marker = self._matching(dialect.marker_reply, unread[: end.end()]) is not None
                self._markers_owed -= ends_on_marker
                unread = unread[end.end() :]
            # An earlier marker's reply proves nothing, unless silence shows that the others were lost.
            if ends_on_marker and (self._markers_owed <= 0 or not received):
                self._in_step, self._markers_owed = True, 0
                return
            if not received:
                break
            received = port.receive(dialect.reply_end, timeout_s)
        raise _OutOfStep(_unexpected(dialect.marker, heard))

    def _transport(self) -> Transport:
        if self._port is None:
            self._port = self._wiring.port("link", lambda: self._wiring.hardware("link", self._open_hardware))
        return self._port

    def _open_hardware(self) -> Transport:
        required(self._settings.address, "address", label(self._settings, self._wiring), "COM3")
        return self._open_real(self._settings)

    def _drop(self) -> bool:
        port, self._port, self._in_step = self._port, None, False
        if port is not None:
            port.close()
        return port is not None

    def _failure(self, problem: str) -> LinkError:
        place = self._settings.address or "its simulated address"
        return LinkError(f"{label(self._settings, self._wiring)}: the device at {place} {problem}. {_REMEDY}")


def _unexpected(command: str, received: bytes) -> str:
    return f"answers {command} with {received[:80]!r}, unlike this model" if received else f"does not answer {command}"


class LinkedDevice(Device[_Settings]):
    """A device behind a `Link`. Mix it with a role: `class Mine(LinkedDevice[MySettings], Stage[MySettings])`."""

    dialect: ClassVar[Dialect]
    identity: str | None = None
    """None until the model is confirmed; no setter may be sent before that."""

    @cached_property
    def link(self) -> Link:
        return self.make_link()

    def make_link(self) -> Link:
        return Link(self.settings, self.wiring, self.dialect)

    def connect(self) -> str:
        self.identity = self.identify(self.link.open())
        return self.identity

    def identify(self, marker_reply: str) -> str:
        """Check the model further, by read-only queries, and return the identity."""
        return marker_reply

    def make_safe(self) -> None:
        if self.identity is not None:
            self.stop()

    def stop(self) -> None:
        """What `make_safe` does, once the model is confirmed."""

    def error(self, text: str, kind: type[DeviceError] = DeviceError) -> DeviceError:
        return kind(f"{label(self.settings, self.wiring)}: {text}")

    def wait_until(self, is_done: Callable[[], bool], timeout_s: float, *, poll_s: float = 0.05) -> bool:
        return wait_until(self.wiring, is_done, timeout_s, poll_s=poll_s)


def wait_until(wiring: Wiring, is_done: Callable[[], bool], timeout_s: float, *, poll_s: float = 0.05) -> bool:
    """Poll, and say whether it happened in time."""
    if is_done():
        return True
    deadline_s = wiring.clock.now() + timeout_s
    while wiring.clock.now() < deadline_s:
        wiring.clock.sleep(poll_s)
        if is_done():
            return True
    return False
