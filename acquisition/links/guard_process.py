"""The guard itself: it passes bytes to and from a generator, and turns off a beam that is overdue or orphaned."""

import math
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from tomobench.acquisition.links.guard import Orders, messages, write_message
from tomobench.acquisition.links.settings import LinkSettings
from tomobench.acquisition.links.transports import Transport, as_link_error, open_transport
from tomobench.core.errors import LinkError

_LONGEST_READ_S = 0.05
_RETRY_S = 0.25
_PATIENCE_S = 3600.0
_ALARM = b"\a*** BEAM STATE UNKNOWN. Keep out, and switch the generator off. Its guard is still trying. ***\n"


class Watch:
    """`brief`, `open`, `write`, `read`, `close` and `stand_down` are what the run may ask for."""

    _settings: LinkSettings
    _orders: Orders
    _port: Transport | None = None
    off_due_s = math.inf

    def brief(self, link: dict[str, Any], orders: dict[str, str]) -> None:
        self._settings, self._orders = LinkSettings(**link), Orders(**orders)

    def open(self) -> None:
        self._transport()

    def write(self, data: str, limit_s: float) -> None:
        if data == self._orders.on:
            self.off_due_s = min(self.off_due_s, time.monotonic() + limit_s)
        self._transport().send(data.encode("latin-1"))

    def read(self, timeout_s: float) -> str:
        return self._transport()._read(min(timeout_s, _LONGEST_READ_S)).decode("latin-1")

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            port.close()

    def stand_down(self) -> None:
        self.off_due_s = math.inf

    def turn_off(self) -> bool:
        """One attempt. If it fails, the next is due shortly."""
        orders = self._orders
        try:
            self._exchange(orders.off, orders.off_reply)
            time.sleep(_LONGEST_READ_S)  # for the high voltage to fall
            is_off = self._exchange(orders.status, orders.status_if_off)
        except LinkError:
            is_off = False
        if not is_off:
            self.close()  # a network connection can be dead without saying so
        self.off_due_s = math.inf if is_off else time.monotonic() + _RETRY_S
        return is_off

    def _exchange(self, command: str, reply: str) -> bool:
        pattern = reply.encode("latin-1")
        _, received = self._transport().exchange(command.encode("latin-1"), pattern, self._settings.timeout_s)
        return re.search(pattern, received) is not None

    def _transport(self) -> Transport:
        if self._port is None:
            self._port = open_transport(self._settings)
        return self._port


def serve(watch: Watch, requests: SimpleQueue[Any]) -> None:
    """Until the run closes its pipe or dies."""
    while True:
        left_s = watch.off_due_s - time.monotonic()
        if left_s <= 0:
            watch.turn_off()
            continue
        with suppress(Empty):
            if (request := requests.get(timeout=min(left_s, _PATIENCE_S))) is None:
                return
            number, method, *arguments = request
            try:
                with as_link_error():
                    answer = {"result": getattr(watch, method)(*arguments)}
            except LinkError as error:
                answer = {"error": str(error)}
            write_message(sys.stdout.buffer, {"number": number, **answer})


def leave_safe(watch: Watch) -> None:
    if watch.off_due_s < math.inf and not watch.turn_off():
        # In a thread, since a terminal can block.
        threading.Thread(target=os.write, args=(sys.stderr.fileno(), _ALARM), daemon=True).start()
        give_up_s = time.monotonic() + _PATIENCE_S
        while not watch.turn_off() and time.monotonic() < give_up_s:
            time.sleep(_RETRY_S)
    watch.close()


def main() -> None:
    # A shutdown signals every process at once. This one goes when the run has gone and the beam is off.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    watch = Watch()
    try:
        with suppress(OSError):  # the run died before its answer came
            serve(watch, messages(sys.stdin.buffer))
    finally:
        leave_safe(watch)
    os._exit(0)  # an orderly exit would trip over a broken pipe, or over the thread that reads the other


if __name__ == "__main__":
    main()
