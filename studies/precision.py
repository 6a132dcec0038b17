"""Stopping a run once its SNRs are known well enough. Imports are late, so a look gives way before it does any work."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from tomobench.core.clock import VirtualClock
from tomobench.core.errors import InputError
from tomobench.core.system import lower_priority

if TYPE_CHECKING:
    from tomobench.acquisition.executor import StopRule
    from tomobench.acquisition.operator import Operator
    from tomobench.acquisition.planning import Plan
    from tomobench.acquisition.surroundings import Surroundings
    from tomobench.analysis.detectability import Detectability
    from tomobench.protocols.model import Precision

# From one look to the next. The least keeps the cost linear in the stirs; the most limits what a bad forecast wastes.
_LEAST_GROWTH, _BLIND_GROWTH, _MOST_GROWTH = 1.15, 1.5, 3.0
_CHANCE_OF_A_LATE_LOOK = 0.25
ONE_THREAD = dict.fromkeys(("TOMOBENCH_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Look:
    """One analysis of the stirs so far."""

    finding: str
    next_stirs: int
    """The fewest stirs at which another look is worth while."""
    reached: bool = False
    failed: bool = False


def judged(results: Mapping[str, "Detectability"], stirs: int, target: "Precision") -> Look:
    """By the widest interval over all signals and series."""
    widths = {
        f"{name}, {label}": width
        for name, result in results.items()
        for label, width in zip(result.labels, result.precision.tolist(), strict=True)
    }
    worst = max(widths, key=widths.__getitem__)
    finding = (
        f"After {stirs} stirs every SNR was known within {widths[worst]:.2%} (the widest: {worst}); "
        f"the target is {100 * target.snr_within:g}%."
    )
    return Look(finding, _next_stirs(stirs, widths[worst] / target.snr_within), widths[worst] <= target.snr_within)


def _next_stirs(stirs: int, excess: float) -> int:
    """When an interval that is `excess` times too wide could be narrow enough, if its spread is high by chance."""
    from scipy.special import chdtri

    from tomobench.analysis.statistics import t_quantile

    hoped = excess * math.sqrt((stirs - 1) / chdtri(stirs - 1, _CHANCE_OF_A_LATE_LOOK))
    narrow_enough = t_quantile(stirs - 1) / math.sqrt(stirs) / hoped
    most = math.ceil(_MOST_GROWTH * stirs)
    counts = range(math.ceil(_LEAST_GROWTH * stirs), most)
    return next((count for count in counts if t_quantile(count - 1) / math.sqrt(count) <= narrow_enough), most)


def _look_at_session(folder: Path, stirs: int) -> Look:
    try:
        return _look(folder, stirs)
    except Exception as error:  # no fault of the analysis may end a run
        return _failed_look(stirs, str(error) or type(error).__name__)


def _look(folder: Path, stirs: int) -> Look:
    from tomobench.analysis.hotelling import hotelling_observer, sphere_signals
    from tomobench.analysis.sessions import series_images
    from tomobench.core.session import open_session
    from tomobench.protocols import Protocol
    from tomobench.protocols.expansion import scans

    session, results = open_session(folder), {}
    protocol = Protocol.model_validate(session.header.protocol)
    assert protocol.precision
    for series in (session.series[scan.name] for scan in scans(protocol) if scan.stirred):
        # As it stood after that stir: without later darks, a resumed run sees what an unbroken one saw.
        images = series_images(session, replace(series, rows=series.rows[: series.projections[stirs - 1].max() + 1]))
        signals = sphere_signals(images, diameters_mm=protocol.precision.diameters_mm)
        try:
            results[images.name] = hotelling_observer(images, signals)
        except InputError as refusal:
            return Look(f"After {stirs} stirs there was no estimate: {refusal}", math.ceil(_BLIND_GROWTH * stirs))
    return judged(results, stirs, protocol.precision)


def _failed_look(stirs: int, cause: str) -> Look:
    return Look(f"The SNR estimate after {stirs} stirs failed: {cause}", math.ceil(_BLIND_GROWTH * stirs), failed=True)


class _InStep:
    """Looks while the run waits, which costs a virtual clock nothing. A resumed run takes the same looks again."""

    def __init__(self, folder: Path, target: "Precision", operator: "Operator") -> None:
        self._folder, self._operator = folder, operator
        self._has_failed = False
        self.latest = Look("", target.min_stirs)

    def __call__(self, stirs_done: int) -> str | None:
        self._advance(stirs_done)
        return self.latest.finding if self.latest.reached else None

    def close(self) -> None:
        """Nothing outlives a look."""

    def _advance(self, stirs_done: int) -> None:
        while self._is_due(stirs_done):
            self._take(_look_at_session(self._folder, self.latest.next_stirs))

    def _is_due(self, stirs_done: int) -> bool:
        return stirs_done >= self.latest.next_stirs and not self.latest.reached

    def _take(self, found: Look) -> None:
        self.latest = found
        if found.failed and not self._has_failed:
            self._has_failed = True
            self._operator.tell(f"{found.finding}\nThe run goes on, and takes all its stirs unless a later one works.")


class _InBackground(_InStep):
    """Each look is a process of its own at the lowest priority, which the run never waits for."""

    _running: tuple[int, "subprocess.Popen[bytes]", IO[bytes]] | None = None

    def close(self) -> None:
        if self._running:
            (_, process, answer), self._running = self._running, None
            process.kill()
            process.wait()
            answer.close()

    def _advance(self, stirs_done: int) -> None:
        if self._running:
            stirs, process, answer = self._running
            if process.poll() is None:
                return
            try:
                answer.seek(0)
                self._take(Look(*json.load(answer)))
            except (OSError, ValueError):
                self._take(_failed_look(stirs, f"its process ended with status {process.returncode}."))
            self.close()
        if self._is_due(stirs_done):
            try:
                self._start(stirs_done)
            except OSError as error:
                self._take(_failed_look(stirs_done, str(error)))

    def _start(self, stirs: int) -> None:
        answer = tempfile.TemporaryFile()  # noqa: SIM115  (unlike a pipe, it never fills)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._folder), str(stirs)],
            stdin=subprocess.DEVNULL,
            stdout=answer,
            stderr=subprocess.DEVNULL,
            env=os.environ | ONE_THREAD,
        )
        self._running = stirs, process, answer


@contextmanager
def stop_rule_for(plan: "Plan", folder: Path, surroundings: "Surroundings") -> Iterator["StopRule | None"]:
    """The executor's stop rule for the session in `folder`, or None if the protocol asks for no precision."""
    if plan.protocol.precision is None:
        yield None
        return
    kind = _InStep if isinstance(surroundings.clock, VirtualClock) else _InBackground
    with closing(kind(folder.absolute(), plan.protocol.precision, surroundings.operator)) as rule:
        yield rule
    if rule.latest.finding and not (rule.latest.reached or rule.latest.failed):
        surroundings.operator.tell(f"All {plan.protocol.stirs} stirs were taken. {rule.latest.finding}")


if __name__ == "__main__":
    lower_priority()
    print(json.dumps(astuple(_look_at_session(Path(sys.argv[1]), int(sys.argv[2])))))
