"""The results of `hotelling` and `cho`, for programs and for people."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tomobench.analysis.detectability import Detectability, series_ratios
from tomobench.analysis.images import Images
from tomobench.analysis.statistics import LEAVES_OUT
from tomobench.app.terminal import text_table
from tomobench.core.arrays import Floats
from tomobench.core.tables import write_table
from tomobench.core.units import counted, dose_text


def as_keys(results: Mapping[str, Detectability], series: Mapping[str, Images], *, is_single: bool) -> dict[str, Any]:
    """Every series and ratio; a lone series also at the top. For one given signal, the figures are not in lists."""
    chosen = 0 if is_single and all(len(result.labels) == 1 for result in results.values()) else slice(None)
    by_name = {
        name: {
            "signals": result.labels,
            **result.summary(chosen),
            "realizations": series[name].shape[0],
            "air_kerma_ugy": series[name].air_kerma_ugy,
        }
        for name, result in results.items()
    }
    ratios = [
        {"series": name, "over": baseline, "ratio": ratio.value[chosen], "ratio_ci": ratio.ci[chosen]}
        for (name, baseline), ratio in series_ratios(results, series).items()
    ]
    lone = next(iter(by_name.values())) if len(by_name) == 1 else {}
    simulated = any(images.simulated for images in series.values())
    return {**lone, "series": by_name, "ratios": ratios, "simulated": simulated, "intervals": LEAVES_OUT}


def as_text(results: Mapping[str, Detectability], series: Mapping[str, Images]) -> str:
    shared = [note for note in next(iter(results.values())).notes if all(note in r.notes for r in results.values())]
    paragraphs = []
    for name, result in results.items():
        images = series[name]
        columns = {"SNR": _cells(result.snr, result.snr_ci), "AUC": _cells(result.auc, result.auc_ci, ".4f")}
        if result.held_out:
            columns["SNR from AUC"] = _cells(result.held_out.snr_auc.value, result.held_out.snr_auc.ci)
        dose = "" if images.air_kerma_ugy is None else f", {dose_text(images.air_kerma_ugy)} each"
        views = counted(images.shape[1], "view")
        title = f"{name}: {images.shape[0]} realizations of {views}{dose}; {result.estimator} estimator"
        table = text_table(["Signal", *columns], zip(result.labels, *columns.values(), strict=True))
        paragraphs.append("\n".join([title, table, *(note for note in result.notes if note not in shared)]))
    for (name, baseline), ratio in series_ratios(results, series).items():
        top, bottom = series[name].air_kerma_ugy, series[baseline].air_kerma_ugy
        title = f"{name} over {baseline}" + (f", at {top / bottom:.2f} times the dose" if top and bottom else "")
        rows = zip(results[name].labels, _cells(ratio.value, ratio.ci), strict=True)
        paragraphs.append(f"{title}\n{text_table(['Signal', 'Ratio of SNR'], rows)}")
    simulated = ["The bench was simulated."] if any(images.simulated for images in series.values()) else []
    return "\n\n".join([*paragraphs, "\n".join([*shared, LEAVES_OUT, *simulated])])


def write_roc(path: Path, results: Mapping[str, Detectability]) -> None:
    rows = (
        (name, label, *point)
        for name, result in results.items()
        for signal, label in enumerate(result.labels)
        for point in zip(*(fractions.tolist() for fractions in result.roc(signal)), strict=True)
    )
    write_table(path, ["series", "signal", "false_positive_fraction", "true_positive_fraction"], rows)


def _cells(values: Floats, intervals: Floats, style: str = "#.4g") -> list[str]:
    return [
        f"{value:{style}} ({low:{style}} to {high:{style}})"
        for value, (low, high) in zip(values, intervals, strict=True)
    ]
