"""The device's side of Spellman's framing."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from tomobench.simulators.devices.wire import WireDevice

DONE = ("$",)


class SpellmanDevice(WireDevice):
    command_end = rb"\x03"

    @abstractmethod
    def carry_out(self, number: int, arguments: list[int]) -> Sequence[int | str] | None:
        """The fields of the reply; None for a command that the model lacks."""

    def answer(self, command: str) -> str | None:
        number, *arguments = map(int, command.split(",")[:-1])
        fields = self.carry_out(number, arguments)
        if fields is None:
            return None
        return f"{number:02d}," + "".join(f"{field if isinstance(field, str) else int(field)}," for field in fields)

    def unframe(self, frame: bytes) -> str:
        parts = re.search(rb"\x02(\d\d,(?:\d{1,9},)*)([\x40-\x7f]?)\Z", frame)
        return parts[1].decode() if parts and parts[2] == self._check_byte(parts[1]) else ""

    def frame(self, reply: str) -> bytes:
        return b"\x02" + reply.encode() + self._check_byte(reply.encode()) + b"\x03"

    def _check_byte(self, payload: bytes) -> bytes:
        on_ethernet = (self.settings["address"] or "").lower().startswith("tcp")
        return b"" if on_ethernet else bytes([64 + (-sum(payload)) % 64])


def flags(count: int, raised: dict[int, bool]) -> list[bool]:
    """`count` flags, numbered from 1 as in the manuals."""
    return [raised.get(number, False) for number in range(1, count + 1)]
