"""Where jobs run: in processes on this machine, or on a Dask cluster."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeAlias

from tomobench.core.errors import InputError, RunError, TomobenchError, missing_extra
from tomobench.core.progress import Progress
from tomobench.studies.precision import ONE_THREAD
from tomobench.studies.sweeps import worker

Pool: TypeAlias = Callable[[Sequence[Callable[[], Any]]], Iterator[tuple[int, Any]]]
"""Starts jobs in their order, and yields each one's index and result as it ends."""

_CONNECT_S = 10
_KEPT = "Finished designs are kept: run the sweep again to continue."


@contextmanager
def local_pool(workers: int) -> Iterator[Pool]:
    """Not multiprocessing, whose workers would run the user's script again."""
    processes = []
    idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def ask(job: Callable[[], Any]) -> Any:
        process = idle.get()
        assert process.stdin and process.stdout
        try:
            pickle.dump(worker.packed(job), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            answer = MemoryError()
        finally:
            idle.put(process)
        if isinstance(answer, MemoryError):
            raise RunError(f"A worker ended early. If memory ran out, lower --workers. {_KEPT}")
        if isinstance(answer, InputError):
            raise answer
        return answer

    def run(jobs: Sequence[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        indices = {threads.submit(ask, job): index for index, job in enumerate(jobs)}
        return ((indices[future], future.result()) for future in as_completed(indices))

    threads = ThreadPoolExecutor(workers)
    try:
        for _ in range(workers):
            command = [sys.executable, "-P", "-m", worker.__name__]
            processes.append(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD)
            )
            idle.put(processes[-1])
        yield run
    finally:
        for process in processes:
            process.kill()
        threads.shutdown(cancel_futures=True)
        for process in processes:
            with suppress(OSError):  # a job may be left in its pipe
                process.communicate()


@contextmanager
def dask_pool(scheduler: str, progress: Progress) -> Iterator[Pool]:
    """Jobs carry their inputs, so no disk is shared. Dask gives a lost worker's jobs to another."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None

    def run(jobs: Sequence[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        try:
            indices = {
                client.submit(worker.perform, worker.packed(job), pure=False, priority=-index): index
                for index, job in enumerate(jobs)
            }
            for future in distributed.as_completed(indices, loop=client.loop):
                yield indices[future], future.result()
        except TomobenchError:
            raise
        except Exception as error:  # Dask passes on whatever went wrong on any machine
            raise RunError(
                f"The cluster at {scheduler} failed: {type(error).__name__}: {error}\nCheck that the scheduler is "
                f"running, and that it and every worker have tomobench installed. {_KEPT}"
            ) from error

    try:
        distributed.comm.get_address_host_port(scheduler)  # a client that fails on this hangs as it closes
        client = distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {scheduler}: {error}. Write it as tcp://HOST:PORT.") from None
    except OSError:
        raise RunError(f"No Dask scheduler answers at {scheduler}. Start one, or check the address.") from None
    # The error above says what went wrong; Dask's log would add tracebacks.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        while not client.nthreads():
            progress("Waiting for a Dask worker", 0, 1)
            with suppress(TimeoutError):
                client.wait_for_workers(1, timeout=1)
        progress("Waiting for a Dask worker", 1, 1)
        yield run
