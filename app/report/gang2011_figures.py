"""Counterparts of Figs. 2 to 6 of Gang et al. 2011."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tomobench.analysis.cascade import GAUSSIAN_TASKS, TASKS, PowerLaw
from tomobench.analysis.fourier import OBSERVERS, az_from_dprime
from tomobench.analysis.statistics import Estimate
from tomobench.app.report.plots import COLOURS, new_figure, show_image
from tomobench.studies.gang2011 import GangStudy
from tomobench.studies.gang2011.findings import FITTED_BAND_PER_MM, fitted_power_law, opposed_views_miss
from tomobench.studies.gang2011.study import READERS, SURFACE_ARCS_DEG, SURFACE_VIEWS

_SHOWN_ARCS_DEG = (10, 40, 90, 160, 200, 320, 360)
_COLOUR = dict(zip(OBSERVERS, COLOURS, strict=False))
_LINE = {"PWEi": "--", "NPWEi": "--"}
_DPRIME_RANGE = (0.4, 60)


@dataclass(frozen=True)
class ReaderPoint:
    """A lab's own readers at one task and scan."""

    scheme: str
    arc_deg: float
    task: str
    dprime: Estimate


def task_functions() -> Figure:
    figure, axes = new_figure(1, len(TASKS), height_in=2.2, sharex=True)
    frequency = np.linspace(0, 0.96, 300)
    for panel, (number, task) in zip(axes, enumerate(TASKS.values(), start=1), strict=True):
        panel.plot(frequency, task.magnitude(frequency, 0, 0))
        panel.set_title(f"{number}. {task.title}", fontsize=8)
        panel.set(xlabel="$f_x$ (1/mm)", ylim=(0, None))
    axes[0].set_ylabel("|W| (mm$^2$)")
    return figure


def regions(study: GangStudy, scheme: str) -> Figure:
    shown = {(one.task, one.arc_deg): one.example for one in study.readings if one.scheme == scheme}
    arcs = [arc_deg for arc_deg in _SHOWN_ARCS_DEG if ("uniform", arc_deg) in shown]
    figure, axes = new_figure(len(TASKS), len(arcs), height_in=6.3, width_in=1.22 * len(arcs) + 0.4)
    for row, task in enumerate(TASKS):
        for column, arc_deg in enumerate(arcs):
            show_image(axes[row * len(arcs) + column], shown[task, arc_deg], "" if row else f"{arc_deg}°")
        first = axes[row * len(arcs)]
        first.text(-0.06, 0.5, f"{row + 1}. {task}", transform=first.transAxes, rotation=90, ha="right", va="center")
    return figure


def performance(study: GangStudy, scheme: str, people: Sequence[ReaderPoint]) -> Figure:
    figure, axes = new_figure(3, len(TASKS), height_in=7.2, width_in=10.5, sharex=True, sharey="row")
    for column, task in enumerate(TASKS):
        printed, packed, unbounded = axes[column :: len(TASKS)]
        for name in OBSERVERS:
            style: dict[str, Any] = {"color": _COLOUR[name], "linestyle": _LINE.get(name, "-"), "linewidth": 1.3}
            printed.plot(study.arcs_deg, az_from_dprime(study.printed[scheme][task][name]), label=name, **style)
            packed.plot(study.arcs_deg, az_from_dprime(study.packed[scheme][task][name]), **style)
            unbounded.plot(study.arcs_deg, study.packed[scheme][task][name], **style)
        own = [one for one in study.readings if (one.scheme, one.task) == (scheme, task)]
        for name in READERS:
            points = {one.arc_deg: one.dprime[name] for one in own}
            _points(packed, unbounded, points, f"{name} model, on the reconstructions", _COLOUR[name], "o")
        read = {one.arc_deg: one.dprime for one in people if (one.scheme, one.task) == (scheme, task)}
        _points(packed, unbounded, read, "The study's readers", "black", "s")
        printed.set_title(f"{column + 1}. {TASKS[task].title}", fontsize=9)
        unbounded.set(xlabel="Arc (degrees)", xticks=range(0, 361, 90), yscale="log", ylim=_DPRIME_RANGE)
    axes[0].set(ylabel="$A_z$, printed clutter", ylim=(0.48, 1.02))
    axes[len(TASKS)].set(ylabel="$A_z$, simulated phantoms", ylim=(0.48, 1.02))
    axes[2 * len(TASKS)].set_ylabel("d', simulated phantoms")
    handles: dict[str, Any] = {}
    for panel in axes:
        handles |= dict(zip(*panel.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def view_sampling(study: GangStudy) -> Figure:
    scans = [scan for scan in study.scans["views"] if scan.arc_deg >= 160]
    figure, axes = new_figure(2, len(scans) // 2, height_in=6.2)
    for panel, scan in zip(axes, scans, strict=True):
        ends = np.outer([-1, 1], np.exp(1j * scan.angles))
        panel.plot(ends.real, ends.imag, color="black", linewidth=0.7, alpha=0.45)
        miss = f": opposed views miss by {opposed_views_miss(scan):.2f} step" if scan.arc_deg > 180 else ""
        panel.set_title(f"{scan.arc_deg:g}°{miss}", fontsize=9)
        panel.set(aspect="equal", xlim=(-1, 1), ylim=(-1, 1))
        panel.set_axis_off()
    return figure


def surfaces(study: GangStudy) -> Figure:
    figure, axes = new_figure(2, 2, height_in=6.4, sharex=True, sharey=True)
    for panel, letter, (name, task) in zip(axes, "abcd", GAUSSIAN_TASKS.items(), strict=True):
        shades = panel.pcolormesh(SURFACE_ARCS_DEG, SURFACE_VIEWS, study.surfaces[name], vmin=0)
        figure.colorbar(shades, label="d'")
        panel.set_title(f"({letter}) {task.title}, {'in clutter' if task.in_clutter else 'uniform'}", fontsize=10)
        panel.set(xlabel="Arc (degrees)", ylabel="Views")
        panel.grid(False)
        panel.label_outer()
    return figure


def clutter_spectrum(study: GangStudy) -> Figure:
    figure, (axes,) = new_figure(height_in=3.4, width_in=6.5)
    frequency, band, fitted = study.clutter.frequency_per_mm, np.array(FITTED_BAND_PER_MM), fitted_power_law(study)
    axes.loglog(frequency, study.clutter.power, "o-", markersize=3, label="The simulated packing")
    axes.loglog(band, fitted(band), label=f"Fit: $\\kappa$ = {fitted.kappa:.2g}, $\\beta$ = {fitted.beta:.2f}")
    axes.loglog(frequency, PowerLaw()(frequency), "--", label="As printed")
    axes.set(xlabel="Frequency (1/mm)", ylabel="Power (mm)")
    axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5], ["0.02", "0.05", "0.1", "0.2", "0.5"])
    axes.minorticks_off()
    axes.legend(frameon=False)
    return figure


def _points(as_az: Axes, as_dprime: Axes, points: dict[float, Estimate], label: str, colour: str, marker: str) -> None:
    if not points:
        return
    dprime = np.array([[one.value, *one.ci] for one in points.values()]).T
    for panel, (value, low, high) in ((as_az, az_from_dprime(dprime)), (as_dprime, np.clip(dprime, *_DPRIME_RANGE))):
        errors = np.maximum([value - low, high - value], 0)
        panel.errorbar(list(points), value, errors, fmt=marker, color=colour, markersize=3, linewidth=0.8, label=label)
