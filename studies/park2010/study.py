"""Acquire both phantoms under both dose conditions, and score every series by every estimator."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.hotelling import snr_ratio
from tomobench.analysis.sources import load_series
from tomobench.analysis.statistics import Estimate
from tomobench.core.documents import Overrides
from tomobench.core.errors import InputError
from tomobench.core.phantom import Phantom
from tomobench.core.progress import Progress, silent
from tomobench.protocols import load_protocol
from tomobench.studies.park2010.scores import PAPER_FIELD, Scores, score_series
from tomobench.studies.running import run

CONDITIONS = ("projection", "modality")
_MAMMOGRAM_MR, _TECHNIQUE_RATIO = 33, 63 / 200
_PROTOCOL_CHANGES: dict[str, Overrides] = {
    "projection": {},
    "modality": {
        "series.dbt.air_kerma_mr": 3 * _TECHNIQUE_RATIO * _MAMMOGRAM_MR,
        "series.dbt-equal": {"angles_deg": [-20, 0, 20]},
    },
}


@dataclass(frozen=True)
class Size:
    stirs: int = 200
    uniform_repeats: int = 35
    binning: int = 1
    calibration_frames: int | None = None
    """Darks and flats; the default is the paper's."""

    @property
    def overrides(self) -> Overrides:
        side, frames = PAPER_FIELD // self.binning, self.calibration_frames
        sizes = {"stirs": self.stirs, "uniform_repeats": self.uniform_repeats, "crop": {"rows": side, "columns": side}}
        return sizes | ({"darks": frames, "flats": frames} if frames else {})


PAPER = Size()
QUICK = Size(stirs=24, uniform_repeats=10, binning=3, calibration_frames=8)


@dataclass(frozen=True)
class ParkStudy:
    size: Size
    phantom: Phantom
    """The variable one."""
    scores: dict[tuple[str, str], Scores]
    """By dose condition and series: mammography, dbt, dbt-equal (equal totals), and each with -uniform."""

    def ratio(self, condition: str, top: str, bottom: str, estimator: str) -> Estimate | None:
        """None where the estimator refused either series."""
        results = [self.scores[condition, name].by_estimator.get(estimator) for name in (top, bottom)]
        return snr_ratio(results[0], results[1]) if results[0] and results[1] else None

    def dose_ratio(self, condition: str, top: str, bottom: str) -> float:
        return self.scores[condition, top].air_kerma_ugy / self.scores[condition, bottom].air_kerma_ugy


def reproduce_park2010(out: str | Path, *, size: Size = PAPER, seed: int = 0, progress: Progress = silent) -> ParkStudy:
    """The two sessions are written under `out`, through the drivers, and then analysed."""
    if size.stirs < QUICK.stirs:
        raise InputError(f"The study needs at least {QUICK.stirs} stirs, not {size.stirs}.")
    folders = {condition: Path(out) / f"isodose-per-{condition}" for condition in CONDITIONS}
    for folder in folders.values():
        if folder.exists():
            raise InputError(f"{folder} already exists, and is never overwritten. Give --out a new folder.")
    bench = load_bench("sim-park2010", {"panel.binning": size.binning})
    # The first session is analysed while the second is acquired.
    with ThreadPoolExecutor(1) as analyst:
        pending = {}
        try:
            for index, (condition, folder) in enumerate(folders.items()):
                protocol = load_protocol(f"park2010-{condition}", {**size.overrides, **_PROTOCOL_CHANGES[condition]})
                run(protocol, bench, folder, seed=(2 * seed + index) % 2**63, progress=progress)
                for name, images in load_series(folder).items():
                    pending[condition, name] = analyst.submit(score_series, images, with_matrices=index == 0)
            for done, _ in enumerate(as_completed(pending.values()), 1):
                progress("Analysing", done, len(pending))
        finally:
            analyst.shutdown(cancel_futures=True)
    return ParkStudy(size, bench.phantoms["variable"], {key: scores.result() for key, scores in pending.items()})
