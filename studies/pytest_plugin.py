"""Fixtures for a lab's own tests. pytest finds them wherever tomobench is installed, so they import late."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tomobench.acquisition.bench import BenchSource
    from tomobench.core.session import Session
    from tomobench.protocols.loading import ProtocolSource
    from tomobench.simulators.bench import SimulatedBench

_DEFAULT_BENCH = "sim-park2010"


@pytest.fixture
def simulated_bench() -> Iterator[Callable[..., "SimulatedBench"]]:
    """`simulated_bench(bench, seed=0)`: the simulators of a bench file; `.driver(role)` is a connected driver."""
    from tomobench.simulators.bench import SimulatedBench, as_simulated

    with ExitStack() as stack:

        def make(bench: "BenchSource" = _DEFAULT_BENCH, **options: Any) -> SimulatedBench:
            return stack.enter_context(SimulatedBench(as_simulated(bench), **options))

        yield make


@pytest.fixture
def run_simulated(tmp_path: Path) -> Callable[..., "Session"]:
    """`run_simulated(protocol, bench, **options)`: `run` into a temporary folder, never reaching hardware."""
    from tomobench.simulators.bench import as_simulated
    from tomobench.studies.running import run

    numbers = count(1)

    def run_protocol(protocol: "ProtocolSource", bench: "BenchSource" = _DEFAULT_BENCH, **options: Any) -> "Session":
        return run(protocol, as_simulated(bench), tmp_path / f"run-{next(numbers)}", **options)

    return run_protocol


@pytest.fixture
def replay_session(tmp_path: Path) -> Callable[..., "Session"]:
    """`replay_session(session, **options)`: `replay` into a temporary folder."""
    from tomobench.studies.replaying import replay

    numbers = count(1)
    return lambda session, **options: replay(session, tmp_path / f"replay-{next(numbers)}", **options)
