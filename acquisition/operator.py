"""Asking the person at the bench."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from tomobench.core.errors import RunError

Action: TypeAlias = Literal["confirm", "place", "rotate", "stir", "set", "expose", "read", "acquire"]


@dataclass(frozen=True)
class Request:
    """`text` is for a person. `action` and `values` say the same to a simulated operator."""

    text: str
    action: Action = "confirm"
    values: tuple[float | str, ...] = ()
    """place: (phantom,); rotate: (stage angle,); stir: (seconds,); set and expose: (kV, mA, ms)."""


class Operator(Protocol):
    def ask(self, request: Request) -> str:
        """Wait until it is done, and return what was typed."""

    def tell(self, text: str) -> None:
        """Show something that needs no answer."""


class TerminalOperator:
    def ask(self, request: Request) -> str:
        print(request.text, end=" ", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not answer:
            raise RunError(f"Nobody is at the terminal to answer: {request.text} Run or resume from a terminal.")
        return answer.strip()

    def tell(self, text: str) -> None:
        # A closed terminal, or one that a signal caught in mid-write, must not get in the way of turning the beam off.
        with suppress(OSError, RuntimeError):
            print(text, file=sys.stderr, flush=True)
