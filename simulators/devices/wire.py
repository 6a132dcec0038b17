"""The device's end of a byte link, and what can go wrong on it."""

import math
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from tomobench.acquisition.links.transports import Transport
from tomobench.core.errors import LinkError
from tomobench.simulators.device import SimulatedDevice
from tomobench.simulators.world import World

CABLE_FAULTS = ("link drops", "link lost")
LINK_FAULTS = ("late reply", "garbled reply", "unrequested bytes", *CABLE_FAULTS)

_REPLY_S = 0.004
_DROP_S = 1.5
_MAX_COMMAND_BYTES = 1024


class CabledDevice(SimulatedDevice):
    """A device whose cable can come out. A connection made before that stays dead."""

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self.unpluggings = 0
        self._plugged_from_s = -math.inf

    @property
    def is_plugged(self) -> bool:
        return self.clock.now() >= self._plugged_from_s

    def unplug(self, seconds: float = math.inf) -> None:
        self.unpluggings += 1
        self._plugged_from_s = self.clock.now() + seconds

    def plug(self) -> None:
        self._plugged_from_s = -math.inf

    def connection(self) -> Callable[[], None]:
        """A check that raises `LinkError` once the cable has been out."""
        unpluggings = self.unpluggings

        def check() -> None:
            if self.unpluggings != unpluggings or not self.is_plugged:
                raise LinkError("the simulated cable is unplugged")

        check()
        return check

    def risk_the_cable(self) -> None:
        if self.strikes("link drops"):
            self.unplug(_DROP_S)
        if self.strikes("link lost"):
            self.unplug()

    def inject(self, fault: str, *, after: int = 0) -> None:
        """A fault whose name starts with "left" is a state that a dead process left, and is there at once."""
        super().inject(fault, after=after)
        if fault.startswith("left"):
            self.abandon()

    def abandon(self) -> None:
        """Go into the worst state in which a dead process could leave the device."""


class WireDevice(CabledDevice, ABC):
    """Each command is a chance for the link to drop, just after it arrives; each reply is one for the other faults."""

    faults: ClassVar[tuple[str, ...]] = LINK_FAULTS
    command_end: ClassVar[bytes] = rb"[\r\n]"
    reply_end: ClassVar[str] = "\r\n"

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self.commands: deque[str] = deque(maxlen=1000)
        """The latest commands, for tests."""
        self._unfinished = self._last_reply = b""
        self._replies: deque[tuple[float, bytes]] = deque()

    @abstractmethod
    def answer(self, command: str) -> str | None:
        """Carry out one command, and return the reply if it has one."""

    def unframe(self, frame: bytes) -> str:
        """The command in a frame; nothing if there is none."""
        return frame.decode("latin-1").strip()

    def frame(self, reply: str) -> bytes:
        return (reply + self.reply_end).encode()

    def stand_in(self, kind: str) -> Any:
        return _SimulatedTransport(self) if kind == "link" else super().stand_in(kind)

    @property
    def is_ethernet(self) -> bool:
        return (self.settings["address"] or "").lower().startswith("tcp")

    def unplug(self, seconds: float = math.inf) -> None:
        super().unplug(seconds)
        self.hang_up()

    def hang_up(self) -> None:
        """Forget what was on its way, in either direction."""
        self._unfinished = b""
        self._replies.clear()

    def hear(self, data: bytes) -> None:
        *frames, unfinished = re.split(self.command_end, self._unfinished + data)
        self._unfinished = unfinished[-_MAX_COMMAND_BYTES:]
        for frame in frames:
            if self.is_plugged and (command := self.unframe(frame[-_MAX_COMMAND_BYTES:])):
                self.commands.append(command)
                if (reply := self.answer(command)) is not None:
                    self._queue(self.frame(reply))
                self.risk_the_cable()

    @property
    def next_reply_s(self) -> float:
        return self._replies[0][0] if self._replies else math.inf

    def speak(self) -> bytes:
        """The bytes that are due. Replies keep their order, so a late one holds up those behind it."""
        due = b""
        while self.next_reply_s <= self.clock.now() + 1e-6:
            due += self._replies.popleft()[1]
        return due

    def _queue(self, reply: bytes) -> None:
        due_s = self.clock.now() + _REPLY_S
        if self.strikes("unrequested bytes"):
            # The hardest kind to tell from an answer: a whole earlier reply, just ahead of the real one.
            self._replies.append((due_s - _REPLY_S / 2, self._last_reply or b"\x00\xff"))
        if self.strikes("late reply"):
            due_s += self.settings["timeout_s"]
        self._last_reply = reply
        self._replies.append((due_s, self._garbled(reply) if self.strikes("garbled reply") else reply))

    def _garbled(self, reply: bytes) -> bytes:
        """One flipped bit, in a digit if there is one, so that the reply still looks sound."""
        places = [digit.start() for digit in re.finditer(rb"\d", reply)] or [0]
        place = self.world.draws.generator("garble").choice(places)
        return reply[:place] + bytes([reply[place] ^ 1]) + reply[place + 1 :]


class _SimulatedTransport(Transport):
    def __init__(self, device: WireDevice) -> None:
        super().__init__(device.clock)
        self._device = device
        self._check_cable = device.connection()

    def _write(self, data: bytes) -> None:
        self._check_cable()
        self._device.hear(data)

    def _read(self, timeout_s: float) -> bytes:
        self._check_cable()
        if timeout_s > 0:
            self._clock.sleep(min(timeout_s, self._device.next_reply_s - self._clock.now()))
        return self._device.speak()

    def _close(self) -> None:
        pass
