"""Ctrl-C and its kin. One of them is raised, once, and never while the beam is being turned off."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Interrupts:
    def __init__(self, *, on_raise: Callable[[], None], on_hold: Callable[[], None]) -> None:
        self._on_raise, self._on_hold = on_raise, on_hold
        self._previous: dict[int, Any] = {}
        self._received = 0
        self._holding = self._shielded = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            # A hang-up that is already ignored, as under nohup, is meant to leave the run alone.
            wanted = [one for one in _SIGNALS if one.name != "SIGHUP" or signal.getsignal(one) != signal.SIG_IGN]
            self._previous = {number: signal.signal(number, self._receive) for number in wanted}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def shield(self) -> None:
        """From now on nothing is raised."""
        self._shielded = True

    @contextmanager
    def held(self) -> Iterator[None]:
        """Let a frame that has been paid for reach the disk. A second signal does not wait."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            if self._received:
                self._raise_once()

    def _receive(self, *_: object) -> None:
        self._received += 1
        if not self._holding or self._received > 1:
            self._raise_once()
        else:
            self._on_hold()

    def _raise_once(self) -> None:
        if not self._shielded:
            self._shielded = True
            self._on_raise()
            raise KeyboardInterrupt
