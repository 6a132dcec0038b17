"""Counterparts of the figures of Park et al. 2010."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tomobench.analysis.signals import AMPLITUDE, DIAMETERS_MM
from tomobench.app.report.plots import new_figure, show_image
from tomobench.core import physics
from tomobench.core.arrays import Floats
from tomobench.core.material import MATERIALS
from tomobench.core.phantom import Phantom
from tomobench.studies.park2010 import ParkStudy

SHOWN_PEAKS = (0.05, 0.2)
_PEAKS = np.linspace(0.002, 0.02, 10)
_PHANTOMS = {"-uniform": "Uniform", "": "Variable"}
_DIAMETER = "Diameter (mm)"


def attenuation(phantom: Phantom, match: "physics.TissueMatch") -> Figure:
    figure, (curves, ratios) = new_figure(1, 2)
    materials = {spheres.material: phantom.material(spheres.material) for spheres in phantom.spheres}
    materials |= {name: MATERIALS[name] for name in ("water", "glandular", "adipose")}
    for name, material in materials.items():
        curves.semilogy(match.energies_kev, physics.attenuation_per_mm(material, match.energies_kev), label=name)
    mixture = physics.attenuation_per_mm(physics.uniform_slab(phantom)[0], match.energies_kev)
    curves.semilogy(match.energies_kev, mixture, "k--", label="variable phantom")
    curves.set(xlabel="Energy (keV)", ylabel="Linear attenuation (1/mm)")
    ratios.plot(match.energies_kev, match.attenuation_ratio, label="total")
    ratios.plot(match.energies_kev, match.scatter_ratio, label="scatter")
    ratios.set(xlabel="Energy (keV)", ylabel="Phantom over matching tissue")
    for axes in (curves, ratios):
        axes.legend(frameon=False, fontsize=9)
    return figure


def signals(study: ParkStudy) -> Figure:
    uniform, variable = (study.scores["projection", "dbt" + suffix] for suffix in _PHANTOMS)
    shapes = variable.signals.pixels / AMPLITUDE
    mosaics = {
        "Signals": shapes,
        "Uniform phantom": uniform.background + SHOWN_PEAKS[0] * shapes,
        "Variable phantom": variable.background + SHOWN_PEAKS[1] * shapes,
    }
    figure, panels = new_figure(1, 3, height_in=5.6)
    for axes, (title, regions) in zip(panels, mosaics.items(), strict=True):
        if title != "Signals":  # oblique views pass through more of the phantom
            regions = regions - regions[0].mean(axis=(1, 2), keepdims=True)
        framed = np.pad(regions, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
        mosaic = np.block([list(views) for views in framed])
        show_image(axes, mosaic, f"{title}\n-20, 0 and 20 degrees")
    return figure


def matrices(study: ParkStudy, system: str, which: int) -> Figure:
    """`which` is 0 for the covariance and 1 for its inverse."""
    figure, panels = new_figure(1, 4, height_in=2.8)
    for suffix, whole, corner in zip(_PHANTOMS, panels[::2], panels[1::2], strict=True):
        pair = study.scores["projection", system + suffix].matrices
        assert pair is not None
        view = pair[which]
        titles = f"{_PHANTOMS[suffix]}, {view.side} x {view.side}", f"Its first {len(view.corner)}"
        for axes, values, title in zip((whole, corner), (view.overview, view.corner), titles, strict=True):
            shades = np.arcsinh(100 * values / np.abs(view.overview).max()) / np.arcsinh(100)
            show_image(axes, shades.astype(np.float32), title, cmap="RdBu_r", vmin=-1, vmax=1)
    return figure


def snr_maps(study: ParkStudy, condition: str, system: str) -> Figure:
    figure, panels = new_figure(1, 3, height_in=2.9, sharey=True)
    uniform, variable = (
        study.scores[condition, system + suffix].by_estimator["stationary"].snr for suffix in _PHANTOMS
    )
    _map(panels[0], np.outer(_PEAKS / AMPLITUDE, uniform), "SNR, uniform")
    _map(panels[1], np.outer(_PEAKS / AMPLITUDE, variable), "SNR, variable")
    _map(panels[2], uniform / variable, "Uniform over variable")
    panels[0].set_ylabel("Signal's peak")
    return figure


def ratio_maps(study: ParkStudy, condition: str) -> Figure:
    figure, panels = new_figure(1, 2, height_in=2.9, sharey=True)
    ratios = [study.ratio(condition, "dbt" + suffix, "mammography" + suffix, "stationary") for suffix in _PHANTOMS]
    values = np.array([ratio.value for ratio in ratios if ratio])
    for axes, phantom, ratio in zip(panels, _PHANTOMS.values(), values, strict=True):
        _map(axes, ratio, phantom, (float(values.min()) - 0.05, float(values.max()) + 0.05))
    panels[0].set_ylabel("Signal's peak")
    return figure


def estimators(study: ParkStudy, names: Mapping[str, str]) -> Figure:
    figure, panels = new_figure(1, 2)
    for axes, (system, title) in zip(panels, {"mammography": "Mammography", "dbt": "DBT"}.items(), strict=True):
        for place, (estimator, one) in enumerate(study.scores["projection", system].by_estimator.items()):
            errors = np.abs(one.snr_ci.T - one.snr)
            axes.errorbar(
                np.add(DIAMETERS_MM, 0.08 * (place - 1.5)), one.snr, errors, fmt="o", ms=3.5, label=names[estimator]
            )
        axes.set(xlabel=_DIAMETER, ylabel="SNR", title=title)
    panels[0].legend(frameon=False, fontsize=9)
    return figure


def _map(axes: Axes, values: Floats, title: str, limits: tuple[float, float] | None = None) -> None:
    mesh = axes.pcolormesh(DIAMETERS_MM, _PEAKS, np.broadcast_to(values, (len(_PEAKS), len(DIAMETERS_MM))))
    mesh.set_clim(*(limits or (0, None)))
    axes.figure.colorbar(mesh, ax=axes)
    axes.set(xlabel=_DIAMETER, xticks=DIAMETERS_MM)
    axes.set_title(title, fontsize=10)
    axes.grid(visible=False)
