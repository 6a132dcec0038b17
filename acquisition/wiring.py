"""A driver's only way to the outside. Simulation and replay work by answering in the hardware's place."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

from tomobench.acquisition.operator import Operator, Request
from tomobench.acquisition.tape import Tape
from tomobench.core.clock import Clock
from tomobench.core.panel import Panel


class Port(Protocol):
    """An open connection, whose methods take and return plain values (see `tape`)."""

    def close(self) -> None: ...


_Hardware = TypeVar("_Hardware")
_Port = TypeVar("_Port", bound=Port)


@dataclass
class Wiring:
    role: str
    clock: Clock
    panel: Panel
    operator: Operator
    tape: Tape = field(default_factory=Tape)
    stand_in: Callable[[str], Any] | None = None
    """On a simulated bench: gives what takes the place of each kind of hardware."""
    ports: ExitStack = field(default_factory=ExitStack)
    """Closing this closes every port that the driver opened."""

    def hardware(self, kind: str, open_real: Callable[[], _Hardware]) -> _Hardware:
        """Open the real thing, unless the bench is simulated. Call this inside the function given to `port`."""
        return open_real() if self.stand_in is None else cast(_Hardware, self.stand_in(kind))

    def port(self, name: str, open_port: Callable[[], _Port]) -> _Port:
        """Open a port whose every call is recorded. In a replay nothing is opened, and the recording answers."""
        opened: list[_Port] = []

        def open_and_keep() -> None:
            opened.append(open_port())
            self.ports.callback(opened[0].close)

        self.tape.call(f"{self.role}.{name}.open", (), open_and_keep)
        return cast(_Port, _TapedPort(self.tape, f"{self.role}.{name}", opened))

    def ask(self, request: Request) -> str:
        return self.tape.call(f"{self.role}.ask", (request.action, request.values), lambda: self.operator.ask(request))


class _TapedPort:
    def __init__(self, tape: Tape, channel: str, opened: list[Any]) -> None:
        self._tape, self._channel, self._opened = tape, channel, opened

    def __getattr__(self, method: str) -> Callable[..., Any]:
        channel = f"{self._channel}.{method}"

        def call(*arguments: Any) -> Any:
            return self._tape.call(channel, arguments, lambda: getattr(self._opened[0], method)(*arguments))

        return call
