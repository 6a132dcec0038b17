"""Doing one job, the same way in a local process (`python -m` this module) and on a Dask worker."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from threadpoolctl import threadpool_limits

from tomobench.core.errors import InputError
from tomobench.studies.sweeps.software import software


def packed(job: Callable[[], Any]) -> bytes:
    return pickle.dumps((software(), pickle.dumps(job)))


def perform(message: bytes) -> Any:
    """The result of a `packed` job."""
    wanted, pickled = pickle.loads(message)
    if wanted != software():
        raise InputError(
            f"A worker has {software()}, and this sweep has {wanted}, so their numbers could differ. "
            "Install the same versions everywhere, and start the workers and the sweep again."
        )
    job = pickle.loads(pickled)
    threadpool_limits(1)  # the order of BLAS's sums, and so the last bit, depends on its threads
    return job()


def _serve() -> None:
    """Answer jobs until standard input closes, which it also does when the parent is killed."""
    with os.fdopen(os.dup(1), "wb") as answers, suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        os.dup2(2, 1)  # whatever a library prints must not land among the answers
        while True:
            message = pickle.load(sys.stdin.buffer)
            try:
                answer = perform(message)
            except (InputError, MemoryError) as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
