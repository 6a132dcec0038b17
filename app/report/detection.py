"""The sections of a session's report that give the observers' results."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tomobench.analysis.fourier import OBSERVERS
from tomobench.analysis.images import Images
from tomobench.analysis.signals import AMPLITUDE, DIAMETERS_MM
from tomobench.analysis.statistics import Estimate
from tomobench.app.report.page import Block, Picture, Section, Table
from tomobench.app.report.plots import new_figure
from tomobench.studies.assessment import Assessment

_DIAMETER = "Sphere diameter (mm)"


def headline(series: dict[str, Images], assessment: Assessment) -> str:
    """The first comparison between two series, in a sentence."""
    for (name, baseline), ratio in assessment.ratios.items():
        dose_ugy, baseline_ugy = series[name].air_kerma_ugy, series[baseline].air_kerma_ugy
        dose = f", at {dose_ugy / baseline_ugy:.2f} times the dose" if dose_ugy and baseline_ugy else ""
        return (
            f"For spheres of {DIAMETERS_MM[0]:g} to {DIAMETERS_MM[-1]:g} mm, the Hotelling SNR of {name} is "
            f"{ratio.value.min():.2f} to {ratio.value.max():.2f} times that of {baseline}{dose}."
        )
    return ""


def hotelling_section(series: dict[str, Images], assessment: Assessment) -> Section:
    results = assessment.hotelling
    blocks: list[Block] = []
    if results:
        snr = {name: Estimate(one.snr, one.snr_ci) for name, one in results.items()}
        auc = {name: Estimate(one.auc, one.auc_ci) for name, one in results.items()}
        ratios = {f"{name} over {other}": ratio for (name, other), ratio in assessment.ratios.items()}
        blocks += [
            "The Hotelling observer is the best linear detector of a known lesion. It sees all the views of a series "
            "at once, and allows for how noise and background are correlated within and between them.",
            Picture(
                snr_figure(series, assessment),
                f"SNR for a sphere with a peak of {AMPLITUDE:g} in the line integrals. Bands are 95% intervals.",
            ),
            _by_diameter(snr, "SNR, with 95% intervals."),
            *([_by_diameter(ratios, "Ratios of SNR, paired by stir.")] if ratios else []),
            _by_diameter(auc, "Area under the ROC curve.", digits=3),
            " ".join(dict.fromkeys(note for one in results.values() for note in one.notes)),
        ]
    if refusals := list(assessment.refusals.items()):
        blocks.append(Table(("Series", "Why it has no result, or no Fourier result"), refusals))
    return Section("Hotelling observer", blocks)


def snr_figure(series: dict[str, Images], assessment: Assessment) -> Figure:
    """One panel for each phantom."""
    by_phantom = defaultdict(list)
    for name in assessment.hotelling:
        by_phantom[series[name].phantom].append(name)
    figure, panels = new_figure(1, len(by_phantom))
    for axes, (phantom, names) in zip(panels, by_phantom.items(), strict=True):
        for name in names:
            result, views = assessment.hotelling[name], series[name].shape[1]
            _curve(axes, Estimate(result.snr, result.snr_ci), f"{name} ({views} view{'s' * (views > 1)})")
        axes.set(
            xlabel=_DIAMETER, ylabel="Hotelling SNR", title=f"Phantom: {phantom}" if phantom else "", ylim=(0, None)
        )
        axes.legend(frameon=False, loc="lower right")
    return figure


def fourier_section(assessment: Assessment) -> Section:
    results = assessment.fourier
    if not results:
        return Section("Fourier observers", [])
    columns = min(len(results), 2)
    rows = -(-len(results) // columns)
    figure, panels = new_figure(rows, columns, height_in=3.0 * rows)
    for axes in panels[len(results) :]:
        axes.set_axis_off()
    for axes, (name, result) in zip(panels, results.items(), strict=False):
        for observer in OBSERVERS:
            _curve(axes, result.dprime[observer], observer)
        axes.plot(DIAMETERS_MM, assessment.hotelling[name].snr, "k--", linewidth=1.2, label="Hotelling")
        axes.set(xlabel=_DIAMETER, ylabel="d'", title=name, ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    middle = len(DIAMETERS_MM) // 2
    table = [(name, *(_cells(one.dprime[observer])[middle] for observer in OBSERVERS)) for name, one in results.items()]
    return Section(
        "Fourier observers",
        [
            "These work on the measured noise power spectrum. PW prewhitens the noise and NPW does not; E adds a "
            "model of the eye's response, and i adds internal noise. PW is the Hotelling observer with the whole image "
            "to look at in place of one region, so the two should nearly agree.",
            Picture(figure, "Detectability index for the same spheres. Bands are 95% intervals."),
            Table(("Series", *OBSERVERS), table, f"d' for the {DIAMETERS_MM[middle]:g} mm sphere, with 95% intervals."),
        ],
    )


def _curve(axes: Axes, estimate: Estimate, label: str) -> None:
    (line,) = axes.plot(DIAMETERS_MM, estimate.value, "o-", markersize=3.5, label=label)
    axes.fill_between(DIAMETERS_MM, *np.transpose(estimate.ci), color=line.get_color(), alpha=0.22, linewidth=0)


def _by_diameter(estimates: dict[str, Estimate], caption: str, digits: int = 2) -> Table:
    columns = [[f"{size:g} mm" for size in DIAMETERS_MM], *(_cells(one, digits) for one in estimates.values())]
    return Table(("Sphere", *estimates), list(zip(*columns, strict=True)), caption)


def _cells(estimate: Estimate, digits: int = 2) -> list[str]:
    return [
        f"{value:.{digits}f} ({low:.{digits}f}\N{EN DASH}{high:.{digits}f})"
        for value, (low, high) in zip(estimate.value, estimate.ci, strict=True)
    ]
