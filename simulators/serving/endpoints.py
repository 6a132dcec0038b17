"""Where a client plugs in: a loopback port or a pseudo-terminal, each tended by a thread of its own."""

import os
import select
import socket
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any, Self

from tomobench.core.errors import LinkError
from tomobench.simulators.serving.conversations import Conversation

LOOPBACK = "127.0.0.1"

_TICK_S = 0.05
_CHUNK_BYTES = 4096


class Endpoint(ABC):
    def __init__(self, begin: Callable[[], Conversation], lock: AbstractContextManager[Any]) -> None:
        self._begin, self._lock = begin, lock
        self._closing = threading.Event()
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        self._resources.callback(thread.join)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._resources.close()

    @abstractmethod
    def _serve_one_client(self) -> None: ...

    def _run(self) -> None:
        while not self._closing.is_set():
            with suppress(LinkError, OSError):
                self._serve_one_client()

    def _converse(self, receive: Callable[[float], bytes], send: Callable[[bytes], object]) -> None:
        with self._lock:
            conversation = self._begin()
        try:
            heard = b""
            while not self._closing.is_set():
                with self._lock:
                    due, quiet_s = conversation.exchange(heard), conversation.quiet_s
                if due:
                    send(due)
                heard = receive(min(max(quiet_s, 0.0), _TICK_S))
        finally:
            with self._lock:
                conversation.close()


class LoopbackPort(Endpoint):
    """One client at a time; the next one waits. While the cable is out, connections are closed at once."""

    def __init__(self, begin: Callable[[], Conversation], lock: AbstractContextManager[Any]) -> None:
        super().__init__(begin, lock)
        self._listener = self._resources.enter_context(socket.create_server((LOOPBACK, 0)))
        self._listener.settimeout(_TICK_S)
        self.port: int = self._listener.getsockname()[1]

    def _serve_one_client(self) -> None:
        client, _ = self._listener.accept()

        def receive(timeout_s: float) -> bytes:
            if not select.select([client], [], [], timeout_s)[0]:
                return b""
            if data := client.recv(_CHUNK_BYTES):
                return data
            raise ConnectionResetError

        with client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.settimeout(1.0)  # a client that never reads is dropped
            self._converse(receive, client.sendall)


if sys.platform != "win32":
    import tty

    class PseudoTerminal(Endpoint):
        """While the cable is out it is deaf and silent, as RS-232 is."""

        def __init__(self, begin: Callable[[], Conversation], lock: AbstractContextManager[Any]) -> None:
            super().__init__(begin, lock)
            # The client's end stays open here too, so that the terminal outlasts each client.
            self._ours, theirs = os.openpty()
            for end in (self._ours, theirs):
                self._resources.callback(os.close, end)
            tty.setraw(theirs)
            os.set_blocking(self._ours, False)
            self.path = os.ttyname(theirs)

        def _serve_one_client(self) -> None:
            try:
                self._converse(self._receive, lambda data: os.write(self._ours, data))
            except LinkError:
                self._receive(_TICK_S)

        def _receive(self, timeout_s: float) -> bytes:
            return os.read(self._ours, _CHUNK_BYTES) if select.select([self._ours], [], [], timeout_s)[0] else b""
