"""A whole sweep: check the designs, score those that have no stored result, rank them and write the best."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from tomobench.acquisition.bench import load_bench
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import core_count
from tomobench.studies.sweeps.designs import Design, designs_of, parameters_text
from tomobench.studies.sweeps.model import Sweep, SweepSource, load_sweep
from tomobench.studies.sweeps.pools import Pool, dask_pool, local_pool
from tomobench.studies.sweeps.ranking import RankedDesign, ranked
from tomobench.studies.sweeps.software import software
from tomobench.studies.sweeps.trials import Score, Trial

_BEST_PROTOCOL, _BEST_BENCH, _SCORES = "best-protocol.toml", "best-bench.toml", "scores"


@dataclass(frozen=True)
class SweepResult:
    sweep: Sweep
    designs: list[RankedDesign]
    """The best first."""
    seed: int
    computed: int
    """How many scores this call had to work out; the rest were stored."""
    best_protocol: Path
    best_bench: Path | str
    """The sweep's own bench, unless the best design changes it."""

    def summary(self) -> dict[str, Any]:
        """What `tomobench sweep --json` prints."""
        return {
            "name": self.sweep.name,
            "figure_of_merit": self.sweep.method.figure_of_merit,
            **vars(self),
            "sweep": self.sweep.as_table(),
            "designs": [design.summary() for design in self.designs],
            "software": software(),
        }


def sweep(
    source: SweepSource,
    out: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> SweepResult:
    """Rank the designs of a sweep, on `workers` local processes (by default, one a core) or on a Dask `scheduler`.

    Each score is kept in the folder `out` as soon as it is known, so a second call does only what is left.
    """
    if workers is not None and (scheduler or workers < 1):
        raise InputError("--workers counts local processes. Give 1 or more, or with --scheduler leave it out.")
    wanted, out = load_sweep(source), Path(out)
    outputs = {(out / name).resolve() for name in (_BEST_PROTOCOL, _BEST_BENCH)}
    for path in (wanted.protocol, wanted.bench, wanted.name if isinstance(source, Sweep) else source):
        if Path(path).resolve() in outputs:
            raise InputError(f"The sweep would overwrite its own input, {path}. Choose another --out.")
    designs = designs_of(wanted, seed=seed, progress=progress)
    (out / _SCORES).mkdir(parents=True, exist_ok=True)
    paths = [out / _SCORES / _file_name(design.trial) for design in designs]
    scores = {path: score for path in paths if (score := _stored(path))}
    missing = {path: design for path, design in zip(paths, designs, strict=True) if path not in scores}
    if missing:
        processes = min(workers or core_count(), core_count(), len(missing))
        with dask_pool(scheduler, progress) if scheduler else local_pool(processes) as pool:
            scores |= _computed(missing, pool, progress)
    ranking = ranked(designs, [scores[path] for path in paths])
    return SweepResult(wanted, ranking, seed, len(missing), *_write_best(wanted, ranking[0].design, out))


def _file_name(trial: Trial) -> str:
    return hashlib.sha256(f"{software()}\n{trial.model_dump_json()}".encode()).hexdigest()[:32] + ".json"


def _stored(path: Path) -> Score | None:
    with suppress(FileNotFoundError, ValueError):  # a damaged score is worked out again
        return Score.model_validate_json(path.read_bytes())
    return None


def _computed(designs: dict[Path, Design], pool: Pool, progress: Progress) -> dict[Path, Score]:
    stirs = list(dict.fromkeys(stir for design in designs.values() for stir in design.trial.stirs))
    arrangements = {}
    for index, arrangement in pool([stir.arranged for stir in stirs]):
        arrangements[stirs[index]] = arrangement
        progress("Packing phantoms", len(arrangements), len(stirs))
    # The longest go first, so that no worker is left alone with one at the end.
    order = sorted(designs.items(), key=lambda item: -len(item[1].trial.angles_deg))
    jobs = [
        partial(
            design.trial.score, [arrangements[stir] for stir in design.trial.stirs], parameters_text(design.parameters)
        )
        for _, design in order
    ]
    scores: dict[Path, Score] = {}
    progress("Scoring designs", 0, len(jobs))
    for index, score in pool(jobs):
        path, _ = order[index]
        _write(path, score.model_dump_json())
        scores[path] = score
        progress("Scoring designs", len(scores), len(jobs))
    return scores


def _write_best(wanted: Sweep, best: Design, out: Path) -> tuple[Path, Path | str]:
    heading = "# The best design of a sweep.\n"
    _write(out / _BEST_PROTOCOL, heading + tomli_w.dumps(best.protocol.as_table()))
    if best.bench == load_bench(wanted.bench):
        (out / _BEST_BENCH).unlink(missing_ok=True)  # an earlier sweep's would not belong with this protocol
        return out / _BEST_PROTOCOL, wanted.bench
    _write(out / _BEST_BENCH, heading + tomli_w.dumps(best.bench.as_table()))
    return out / _BEST_PROTOCOL, out / _BEST_BENCH


def _write(path: Path, text: str) -> None:
    """All or nothing, even beside another sweep in the same folder."""
    partial_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial_path.write_text(text, encoding="utf-8")
    partial_path.replace(path)
