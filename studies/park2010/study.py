"""Acquire both phantoms under both dose conditions, and score every series by every estimator."""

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
from tomobench.studies.park2010.scores import Scores, score_series
from tomobench.studies.running import run

CONDITIONS = ("projection", "modality")
_MAMMOGRAM_MR, _TECHNIQUE_RATIO = 33, 63 / 200
_BENCH_CHANGES: dict[str, Overrides] = {
    "projection": {},
    "modality": {"geometry.sad_mm": 1110, "geometry.entrance_mm": 1085},
}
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
    side = 370 // size.binning
    sizes = {"stirs": size.stirs, "uniform_repeats": size.uniform_repeats, "crop": {"rows": side, "columns": side}}
    if size.calibration_frames:
        sizes |= {"darks": size.calibration_frames, "flats": size.calibration_frames}
    series = {}
    for index, (condition, folder) in enumerate(folders.items()):
        bench = load_bench("sim-park2010", {**_BENCH_CHANGES[condition], "panel.binning": size.binning})
        overrides = {**sizes, **_PROTOCOL_CHANGES[condition]}
        run(
            f"park2010-{condition}",
            bench,
            folder,
            seed=(2 * seed + index) % 2**63,
            overrides=overrides,
            progress=progress,
        )
        series |= {(condition, name): images for name, images in load_series(folder).items()}

    scores = {}
    for done, (key, images) in enumerate(series.items()):
        progress("Analysing", done, len(series))
        scores[key] = score_series(images, with_matrices=key[0] == "projection")
    progress("Analysing", len(series), len(series))
    return ParkStudy(size, bench.phantoms["variable"], scores)
