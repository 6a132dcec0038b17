"""`nps`, `mtf` and `dqe`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tomobench.app.arguments import check_curve_output, check_output, numbers
from tomobench.app.terminal import (
    ImagesArgument,
    JsonOption,
    PitchOption,
    RawOption,
    SeriesOption,
    SessionArgument,
    progress_bar,
    show,
    text_table,
)
from tomobench.core.errors import InputError

if TYPE_CHECKING:
    from tomobench.analysis.images import Images

commands = typer.Typer()

PlotOption = Annotated[Path | None, typer.Option(help="Draw the result in this .png, .pdf or .svg file.")]
CsvOption = Annotated[Path | None, typer.Option(help="Write the whole curve to this file.")]
_SHOWN_ROWS = 13


@commands.command()
def nps(
    images: ImagesArgument,
    pitch_mm: PitchOption = None,
    volume: Annotated[bool, typer.Option("--volume", help="The 3D NPS of [(realization,) z, y, x].")] = False,
    region: Annotated[
        int | None, typer.Option(help="A region's side. Default: up to 256 pixels, or 64 voxels.")
    ] = None,
    window: Annotated[Literal["auto", "hann", "none"], typer.Option(help="auto: Hann for steep spectra.")] = "auto",
    band_per_mm: Annotated[str | None, typer.Option(metavar="LOW,HIGH", help="For the power-law fit.")] = None,
    series: SeriesOption = None,
    raw: RawOption = None,
    plot: PlotOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the noise-power spectrum, and fit a power law to it."""
    from tomobench.analysis import quality

    band = numbers("--band-per-mm", band_per_mm, "0.1,0.5")
    if band and not 0 <= band[0] < band[1]:
        raise InputError(f"--band-per-mm {band_per_mm}: give two frequencies from 0 up, the lower first.")
    found = _open(images, series, pitch_mm, raw, (plot, csv), volume=volume, phantom="none")
    measure = quality.volume_noise_power_spectrum if volume else quality.noise_power_spectrum
    with progress_bar() as progress:
        spectrum = measure(found, region=region, window=window, progress=progress)
    radial, law = spectrum.radial(), spectrum.power_law(band)
    axes = {"z": 0, "y": 1, "x": 2} if volume else {"vertical": 0, "horizontal": 1}
    if plot:
        from tomobench.app.report.figure_files import save_figure
        from tomobench.app.report.quality import nps_figure

        save_figure(nps_figure(spectrum, law, axes), plot, simulated=found.simulated)
    facts = {
        "variance": spectrum.variance,
        "region": spectrum.nps.shape,
        "regions": spectrum.regions,
        "window": spectrum.window,
        "common_pattern_removed": spectrum.common_pattern_removed,
        "axial": {name: spectrum.axial(axis) for name, axis in axes.items()},
        "power_law": law,
        "simulated": found.simulated,
    }
    lines = [
        f"Radial NPS in (pixel value)^2 mm^{len(axes)}, from {spectrum.regions} regions of "
        f"{' x '.join(map(str, spectrum.nps.shape))} (window: {spectrum.window}). Variance {spectrum.variance:.4g}.",
        f"From {law.band_per_mm[0]:.3g} to {law.band_per_mm[1]:.3g} /mm, kappa / f^beta fits with kappa = "
        f"{law.kappa:.3g} and beta = {law.beta:.2f} (standard error {law.beta_standard_error:.2f}).",
    ]
    if not spectrum.common_pattern_removed:
        lines.append("With a single image, a fixed pattern counts as noise.")
    _present(vars(radial), facts, lines, csv, as_json)


@commands.command()
def mtf(
    images: ImagesArgument,
    pitch_mm: PitchOption = None,
    target: Annotated[
        Literal["edge", "sphere", "wire"], typer.Option(help="An edge in images; a sphere or wire in a volume.")
    ] = "edge",
    direction: Annotated[Literal["xy", "x", "y", "z"], typer.Option(help="For a sphere.")] = "xy",
    wire_diameter_mm: Annotated[float, typer.Option(help="Corrects for a wire's own width.")] = 0.0,
    series: SeriesOption = None,
    raw: RawOption = None,
    plot: PlotOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the presampled MTF from a slanted edge, a sphere or a wire."""
    from tomobench.analysis import quality

    found = _open(images, series, pitch_mm, raw, (plot, csv), volume=target != "edge", phantom="edge")
    if target == "sphere":
        transfer = quality.sphere_mtf(found, direction=direction)
    elif target == "wire":
        transfer = quality.wire_mtf(found, diameter_mm=wire_diameter_mm)
    else:
        transfer = quality.edge_mtf(found)
    if plot:
        from tomobench.app.report.figure_files import save_figure
        from tomobench.app.report.quality import mtf_figure

        save_figure(mtf_figure(transfer), plot, simulated=found.simulated)
    half, tenth = transfer.frequency_at(0.5), transfer.frequency_at(0.1)
    facts = {
        "mtf50_per_mm": half,
        "mtf10_per_mm": tenth,
        "nyquist_per_mm": transfer.nyquist_per_mm,
        "target": transfer.target,
        "direction": transfer.direction,
        "simulated": found.simulated,
    }
    lines = [
        f"MTF ({transfer.direction}) from {transfer.target}.",
        *(f"It falls to {level} at {f:.3g} /mm." for level, f in (("50%", half), ("10%", tenth)) if math.isfinite(f)),
        f"The Nyquist frequency is {transfer.nyquist_per_mm:.3g} /mm.",
    ]
    _present({"frequency_per_mm": transfer.frequency_per_mm, "mtf": transfer.mtf}, facts, lines, csv, as_json)


@commands.command()
def dqe(
    session: SessionArgument,
    flood: Annotated[str | None, typer.Option(help="The open-beam series, if there are several.")] = None,
    edge: Annotated[str | None, typer.Option(help="The edge's series, if there are several.")] = None,
    save_panel: Annotated[
        Path | None, typer.Option(metavar="BENCH.toml", help="Write the fitted model into this file's [panel].")
    ] = None,
    plot: PlotOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure NEQ and DQE from a detector-qc session, and fit the panel model."""
    from tomobench.studies import detector_qc

    _check_outputs(plot, csv, session, save_panel)
    with progress_bar() as progress:
        quality = detector_qc.measure_detector(session, flood=flood, edge=edge, progress=progress)
    measured, fit = quality.efficiency, quality.fit
    if plot:
        from tomobench.app.report.figure_files import save_figure
        from tomobench.app.report.quality import dqe_figure

        save_figure(dqe_figure(quality), plot, simulated=quality.simulated)
    if save_panel:
        detector_qc.save_panel(quality, save_panel)
    curves = {name: getattr(measured, name) for name in ("frequency_per_mm", "mtf", "nnps_mm2", "neq_per_mm2", "dqe")}
    facts = {
        "direction": measured.transfer.direction,
        "kv": quality.kv,
        "air_kerma_ugy": quality.spectrum.air_kerma_ugy,
        "photons_per_mm2": measured.photons_per_mm2,
        "lag_factor": measured.lag_factor,
        "panel": fit.values,
        "mtf_misfit": fit.mtf_misfit,
        "nnps_misfit": fit.nnps_misfit,
        "notes": quality.notes,
        "simulated": quality.simulated,
    }
    lines = [
        f"DQE ({measured.transfer.direction}) at {quality.kv:g} kV and {quality.spectrum.air_kerma_ugy:.3g} uGy at the "
        f"panel, or {measured.photons_per_mm2:.3g} photons/mm^2. Lag factor {measured.lag_factor:.3f}.",
        *quality.notes,
        f"These values fit the MTF to {fit.mtf_misfit:.1%} and the NNPS to {fit.nnps_misfit:.1%} (rms). "
        + (f"They are saved in {save_panel}." if save_panel else "Keep them with --save-panel BENCH.toml."),
        *(f"  {key} = {value:g}" for key, value in fit.values.items()),
    ]
    _present(curves | {"dqe_standard_error": measured.dqe * measured.relative_error}, facts, lines, csv, as_json)


def _open(
    path: Path,
    series: str | None,
    pitch_mm: float | None,
    raw: str | None,
    outputs: tuple[Path | None, Path | None],
    *,
    volume: bool,
    phantom: str,
) -> "Images":
    """Of a session's several series, the one that shows `phantom` is the default."""
    from tomobench.analysis.sources import load_images, load_series
    from tomobench.core.formats import RawLayout

    _check_outputs(*outputs, path)
    layout = RawLayout.parse(raw) if raw else None
    found = load_series(
        path, series=series, pitch_mm=pitch_mm, raw=layout, first_axis="view" if volume else "realization"
    )
    fitting = [images for images in found.values() if len(found) == 1 or images.phantom == phantom]
    images = fitting[0] if len(fitting) == 1 else load_images(path)
    if volume and images.angles_deg is not None:
        raise InputError(f"{path} holds projections, not a volume. Make one with tomobench reconstruct.")
    return images


def _check_outputs(plot: Path | None, csv: Path | None, *inputs: Path | None) -> None:
    for out in filter(None, (plot, csv)):
        check_output(out, *inputs)
    if csv:
        check_curve_output(csv)


def _present(
    curves: Mapping[str, Any], facts: Mapping[str, Any], lines: list[str], csv: Path | None, as_json: bool
) -> None:
    rows = list(zip(*curves.values(), strict=True))
    if csv:
        from tomobench.core.tables import write_table

        write_table(csv, list(curves), [[float(value) for value in row] for row in rows])
    stride = -(-(len(rows) - 1) // (_SHOWN_ROWS - 1))
    table = text_table(list(curves), [[f"{value:.4g}" for value in row] for row in rows[::stride]])
    notice = ["These data are simulated."] * facts["simulated"]
    show({**curves, **facts}, "\n".join([*notice, *lines, "", table]), as_json=as_json)
