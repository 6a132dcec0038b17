"""The framing that Spellman generators share. Command numbers are not shared: one means another thing on each model."""

from dataclasses import dataclass
from typing import Any

from tomobench.acquisition.links import Dialect, Link, LinkedDevice, LinkSettings

COUNT = r"(\d{1,5}),"

_STX, _ETX = b"\x02", b"\x03"


def checksum(payload: bytes) -> bytes:
    return bytes([-sum(payload) & 0x7F | 0x40])


@dataclass(frozen=True)
class SpellmanDialect(Dialect):
    reply_end: bytes = _ETX
    has_checksum: bool = True
    """It is left out on Ethernet."""

    def encode(self, command: str) -> bytes:
        payload = command.encode("ascii")
        return _STX + payload + (checksum(payload) if self.has_checksum else b"") + _ETX

    def decode(self, reply: bytes) -> str:
        payload = reply[1 : -1 - self.has_checksum]
        is_sound = reply == _STX + payload + (checksum(payload) if self.has_checksum else b"") + _ETX
        return (payload if is_sound else reply).decode("latin-1")


def dialect_for(settings: LinkSettings) -> SpellmanDialect:
    # 15 reads the current on every Spellman model, so it is safe to send to the wrong one.
    return SpellmanDialect("15,", r"15,\d+,", has_checksum=not settings.is_ethernet)


def model_flags(device: LinkedDevice[Any], number: int, count: int, model: str) -> list[bool]:
    """Read twice, since the checksum misses swapped digits. Flag n of the manual is at index n - 1."""
    (fields,) = device.link.query_twice(f"{number},", rf"{number},((?:\d{{1,5}},)+)")
    flags = [int(field) != 0 for field in fields.split(",")[:-1]]
    if len(flags) != count:
        raise device.error(f"it gives {len(flags)} flags where {model} gives {count}. Check driver and address.")
    return flags


def refusal(link: Link, number: int, *arguments: int) -> str | None:
    """Send a setter that is safe to repeat, and return the code with which it is refused, if it is."""
    command, reply = "".join(f"{field}," for field in (number, *arguments)), rf"{number},(\$|\d{{1,3}}),"
    if link.query(command, reply) == ("$",):
        return None
    (code,) = link.query_twice(command, reply)
    return None if code == "$" else code
