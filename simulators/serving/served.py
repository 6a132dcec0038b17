"""Serving every device of a bench, and describing the bench that a client then sees."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tomobench.acquisition.bench import Bench, BenchSource, load_bench
from tomobench.acquisition.operator import Request, TerminalOperator
from tomobench.core.clock import RealClock
from tomobench.core.errors import InputError
from tomobench.core.settings import validated
from tomobench.simulators.bench import SimulatedBench, as_simulated
from tomobench.simulators.catalogue import simulator_class
from tomobench.simulators.device import SimulatedDevice
from tomobench.simulators.devices.wire import WireDevice
from tomobench.simulators.serving import endpoints
from tomobench.simulators.serving.bench_file import bench_file
from tomobench.simulators.serving.conversations import LinesConversation, LinkConversation
from tomobench.simulators.serving.typed import obey

_SAVE_S = 0.7
_SPARE_S = 1.5  # half a second for the watched folder's own margin, and one for a longer exposure


class _SharingClock(RealClock):
    """Whoever sleeps on it holds the lock, and lets the other devices get on meanwhile."""

    def __init__(self, lock: threading.Condition) -> None:
        super().__init__()
        self._lock = lock

    def sleep(self, seconds: float) -> None:
        self._lock.wait(max(seconds, 0.0))


@dataclass(frozen=True)
class ServedBench(TerminalOperator):
    """It is also an operator for `run`: one who agrees to start, and does at the bench whatever is asked."""

    bench: Bench
    """What a client sees: real addresses, and no [simulation] table."""
    addresses: dict[str, dict[str, Any]]
    """By role, the keys that lead to each device."""
    simulated: SimulatedBench
    lock: threading.Condition
    """Hold it to touch `simulated`."""

    def do(self, line: str) -> str:
        """Obey a line such as "place variable" or "unplug stage", and return the reply."""
        with self.lock:
            return obey(line, self.simulated)

    def ask(self, request: Request) -> str:
        with self.lock:
            return "yes" if request.action == "confirm" else self.simulated.operator.ask(request)


@contextmanager
def serve(
    bench: BenchSource,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    loopback: bool = False,
    frame_s: float | None = None,
) -> Iterator[ServedBench]:
    """Serve the simulators of `bench` in real time. No address in it is opened.

    `out` is a bench file that leads to them, and exists for as long as they do. Serial devices get pseudo-terminals,
    or with `loopback`, and always on Windows, loopback ports. A panel that is driven through a library saves a frame
    in a watched folder every `frame_s`: by default, a second more than the generator's shortest exposure needs.
    """
    bench = load_bench(bench)
    if not hasattr(simulator_class("detector", bench.detector.driver), "serve"):
        rating = bench.generator.rating
        frame_s = frame_s or math.ceil(2 * (rating.ms[0] / 1000 + rating.overhead_s + _SAVE_S + _SPARE_S)) / 2
        bench = load_bench(bench, {"detector": {"driver": "folder", "integration_s": frame_s, "save_s": _SAVE_S}})
    lock = threading.Condition()
    with ExitStack() as stack:
        write = stack.enter_context(bench_file(Path(out))) if out else None
        simulated = stack.enter_context(SimulatedBench(as_simulated(bench), seed=seed, clock=_SharingClock(lock)))
        simulated.world.warm_up(bench.limits.max_kv)
        # The seed fixes the panel's flaws. A server that is started again must not repeat its stirs and noise.
        simulated.world.draws.begin_step(f"served at {simulated.clock.now()}")
        addresses = {
            role: _serve_device(role, device, stack, lock, loopback=loopback)
            for role, device in simulated.devices.items()
        }
        table = bench.model_copy(update={"simulation": None, "simulated": True}).as_table()
        table |= {role: table[role] | keys for role, keys in addresses.items()}
        if write:
            write(table)
        yield ServedBench(validated(Bench, table, bench.name), addresses, simulated, lock)


def _serve_device(
    role: str, device: SimulatedDevice, stack: ExitStack, lock: threading.Condition, *, loopback: bool
) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if hasattr(device, "serve"):
        keys |= device.serve(lock)
    elif isinstance(device, WireDevice):
        keys |= _serve_link(device, stack, lock, loopback=loopback)
    if "lines" in device.settings:
        port = stack.enter_context(endpoints.LoopbackPort(lambda: LinesConversation(device.stand_in("lines")), lock))
        keys["lines"] = f"rfc2217://{endpoints.LOOPBACK}:{port.port}"
    # Left as it is, its table would still lead to the real device.
    if not keys and device.settings["driver"] != "operator":
        raise InputError(f"The {role} simulator cannot be served. Base it on WireDevice, or give it a serve method.")
    return keys


def _serve_link(device: WireDevice, stack: ExitStack, lock: threading.Condition, *, loopback: bool) -> dict[str, Any]:
    if sys.platform != "win32" and not (loopback or device.is_ethernet):
        terminal = stack.enter_context(endpoints.PseudoTerminal(lambda: LinkConversation(device), lock))
        return {"address": terminal.path, "framing": "8N1"}  # Linux refuses any other on a pseudo-terminal
    port = stack.enter_context(endpoints.LoopbackPort(lambda: LinkConversation(device), lock))
    return {"address": f"{'tcp' if device.is_ethernet else 'socket'}://{endpoints.LOOPBACK}:{port.port}"}
