"""A link that a second process owns, so that the beam goes off even if this one is killed or hangs.

The guard starts its countdown as it passes on the command that fires. So there is no moment at which the beam is on
and unguarded, however long this process stalls between two lines of code.
"""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from queue import Empty, SimpleQueue
from typing import IO, Any

from tomobench.acquisition.links.settings import LinkSettings
from tomobench.acquisition.links.transports import Transport
from tomobench.core.errors import LinkError

_START_TIMEOUT_S = 60.0
_ANSWER_MARGIN_S = 2.0


@dataclass(frozen=True)
class Orders:
    """All that the guard knows of a generator: three whole commands, and patterns for two replies."""

    on: str
    off: str
    off_reply: str
    status: str
    status_if_off: str


class Guard:
    """The process starts when the link is first opened, and outlasts every reconnection."""

    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.limit_s = 0.0
        """How long the beam may stay on after the next command that fires."""
        self._process: subprocess.Popen[bytes] | None = None
        self._answers: SimpleQueue[Any] = SimpleQueue()
        self._numbers = count()
        self._timeout_s = _ANSWER_MARGIN_S

    def open(self, settings: LinkSettings) -> Transport:
        self._timeout_s = 4 * settings.timeout_s + _ANSWER_MARGIN_S  # it may be busy with an attempt of its own
        if self._process is None:
            self._process = _start_apart([sys.executable, "-P", "-m", f"{__name__}_process"])
            self._answers = messages(self._process.stdout)
            link = settings.model_dump(include=set(LinkSettings.model_fields))
            self.ask("brief", link, asdict(self.orders), timeout_s=_START_TIMEOUT_S)
        self.ask("open")
        return _GuardedTransport(self)

    def stand_down(self) -> None:
        """The beam is confirmed off."""
        with suppress(LinkError):
            self.ask("stand_down")

    def close(self) -> None:
        """A guard that has not stood down lives on until the beam is off."""
        process, self._process = self._process, None
        if process and process.stdin:
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_ANSWER_MARGIN_S)

    def ask(self, *request: Any, timeout_s: float | None = None) -> Any:
        process, number = self._process, next(self._numbers)
        if process is None:
            raise LinkError("its guard process has ended")
        with suppress(OSError, Empty):
            write_message(process.stdin, [number, *request])
            # Answers are numbered, since Ctrl-C can leave one unread.
            while answer := self._answers.get(timeout=timeout_s or self._timeout_s):
                if answer["number"] == number:
                    if "error" in answer:
                        raise LinkError(answer["error"])
                    return answer["result"]
        process.kill()  # it holds the port, which its successor needs
        self.close()
        raise LinkError("its guard process stopped answering")


class _GuardedTransport(Transport):
    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self._guard = guard

    def _write(self, data: bytes) -> None:
        self._guard.ask("write", data.decode("latin-1"), self._guard.limit_s)

    def _read(self, timeout_s: float) -> bytes:
        return str(self._guard.ask("read", timeout_s)).encode("latin-1")

    def _close(self) -> None:
        self._guard.ask("close")


def write_message(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe is not None
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()


def messages(pipe: IO[bytes] | None) -> SimpleQueue[Any]:
    """What arrives, and then None. A thread reads it, since Windows cannot wait on a pipe for a limited time."""
    assert pipe is not None
    arrived: SimpleQueue[Any] = SimpleQueue()

    def read() -> None:
        with suppress(OSError, ValueError), pipe:
            for line in pipe:
                arrived.put(json.loads(line))
        arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    return arrived


def _start_apart(command: list[str]) -> subprocess.Popen[bytes]:
    """Beyond the reach of Ctrl-C, a closed terminal, and a kill of this process's group."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if sys.platform == "win32":
        apart = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with suppress(PermissionError):  # some jobs let no process leave
            return subprocess.Popen(command, creationflags=apart | subprocess.CREATE_BREAKAWAY_FROM_JOB, **pipes)
        return subprocess.Popen(command, creationflags=apart, **pipes)
    return subprocess.Popen(command, start_new_session=True, **pipes)
