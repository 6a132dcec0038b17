"""Fixtures for a lab's own tests. pytest finds them wherever tomobench is installed, so they import late."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tomobench.acquisition.bench import Bench, BenchSource
    from tomobench.core.session import Session
    from tomobench.protocols.loading import ProtocolSource
    from tomobench.simulators.bench import SimulatedBench

_DEFAULT_BENCH = "sim-park2010"


@pytest.fixture
def simulated_bench() -> Iterator[Callable[..., "SimulatedBench"]]:
    """`simulated_bench(bench, seed=0)`: the simulators of a bench file; `.driver(role)` is a connected driver."""
    from tomobench.simulators.bench import SimulatedBench

    with ExitStack() as stack:

        def make(bench: "BenchSource" = _DEFAULT_BENCH, **options: Any) -> SimulatedBench:
            return stack.enter_context(SimulatedBench(_simulated(bench), **options))

        yield make


@pytest.fixture
def run_simulated(tmp_path: Path) -> Callable[..., "Session"]:
    """`run_simulated(protocol, bench, **options)`: `run` into a temporary folder, never reaching hardware."""
    from tomobench.studies.running import run

    numbers = count(1)

    def run_protocol(protocol: "ProtocolSource", bench: "BenchSource" = _DEFAULT_BENCH, **options: Any) -> "Session":
        return run(protocol, _simulated(bench), tmp_path / f"run-{next(numbers)}", **options)

    return run_protocol


@pytest.fixture
def replay_session(tmp_path: Path) -> Callable[..., "Session"]:
    """`replay_session(session, **options)`: `replay` into a temporary folder."""
    from tomobench.studies.replaying import replay

    numbers = count(1)
    return lambda session, **options: replay(session, tmp_path / f"replay-{next(numbers)}", **options)


def _simulated(source: "BenchSource") -> "Bench":
    """A real bench's file need not describe phantoms, so it borrows the default bench's."""
    from tomobench.acquisition.bench import load_bench

    bench = load_bench(source)
    phantoms = load_bench(_DEFAULT_BENCH).phantoms | bench.phantoms
    return bench.model_copy(update={"simulation": bench.simulation or {}, "phantoms": phantoms})
