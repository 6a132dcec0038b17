"""`fourier` and `predict`: the five Fourier observers on measured and on predicted spectra."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tomobench.app.commands.hotelling import (
    AmplitudeOption,
    DiametersOption,
    PositionOption,
    SharpOption,
    SignalOption,
    chosen_signals,
)
from tomobench.app.terminal import (
    BenchOption,
    ImagesArgument,
    JsonOption,
    PitchOption,
    RawOption,
    SeriesOption,
    progress_bar,
    show,
    text_table,
)
from tomobench.core.errors import InputError
from tomobench.core.units import UGY_PER_MR, counted

if TYPE_CHECKING:
    from tomobench.analysis.cascade import Task
    from tomobench.analysis.fourier import Display, FourierDetectability

commands = typer.Typer()

DistanceOption = Annotated[float, typer.Option(help="From the eye to the screen.")]
ZoomOption = Annotated[float, typer.Option(help="Millimetres on the screen for each millimetre of the image.")]


@commands.command()
def fourier(
    images: ImagesArgument,
    signal: SignalOption = None,
    series: SeriesOption = None,
    pitch_mm: PitchOption = None,
    voxel_mm: Annotated[
        float | None, typer.Option(help="Take IMAGES as volumes, and --signal as [z, y, x] after reconstruction.")
    ] = None,
    raw: RawOption = None,
    diameters_mm: DiametersOption = None,
    amplitude: AmplitudeOption = None,
    position_mm: PositionOption = None,
    sharp: SharpOption = False,
    distance_mm: DistanceOption = 500.0,
    zoom: ZoomOption = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Estimate the five Fourier observers' detectability from the measured spectra of signal-absent images."""
    from tomobench.analysis import fourier as observers
    from tomobench.analysis.sources import load_images, load_series
    from tomobench.analysis.statistics import LEAVES_OUT
    from tomobench.core.formats import RawLayout, read_stack

    signals = chosen_signals(signal, diameters_mm, amplitude, position_mm=position_mm, sharp=sharp)
    display, layout = _display(distance_mm, zoom), RawLayout.parse(raw) if raw else None
    with progress_bar() as progress:
        if voxel_mm is None:
            found = load_series(images, series=series, pitch_mm=pitch_mm, raw=layout)
            results = {
                f"{name}: {one.shape[0]} realizations of {counted(one.shape[1], 'view')}": observers.fourier_observers(
                    one, signals(one), display=display, progress=progress
                )
                for name, one in found.items()
            }
            by_name = {name: result.summary() for name, result in zip(found, results.values(), strict=True)}
            keys = {**(next(iter(by_name.values())) if len(found) == 1 else {}), "series": by_name}
        else:
            volumes = load_images(images, series=series, raw=layout, first_axis="view")
            if signal is None or pitch_mm is not None or volumes.geometry:
                raise InputError(
                    "--voxel-mm is for reconstructed volumes, and takes the place of --pitch-mm. They need a --signal "
                    "that went through the same reconstruction, since that decides its shape."
                )
            found, pixels = {volumes.name: volumes}, read_stack(signal).pixels
            both = observers.volume_observers(volumes, pixels, voxel_mm=voxel_mm, display=display, progress=progress)
            results = {"In the central coronal slice": both.slice, "In 3D": both.volume}
            keys = both.summary()
    simulated = any(one.simulated for one in found.values())
    notes = dict.fromkeys(note for result in results.values() for note in result.notes)
    closing = "\n".join([*notes, LEAVES_OUT, *["The bench was simulated."] * simulated])
    text = "\n\n".join([*(f"{title}\n{_measured_table(result)}" for title, result in results.items()), closing])
    show({**keys, "simulated": simulated, "intervals": LEAVES_OUT}, text, as_json=as_json)


@commands.command()
def predict(
    bench: BenchOption,
    arc_deg: Annotated[float, typer.Option(help="The total arc, up to 360.")],
    views: Annotated[int, typer.Option(help="Evenly spaced over the arc.")],
    kv: Annotated[float | None, typer.Option(help="[default: 120, or the bench's max_kv if lower]")] = None,
    detector_mr: Annotated[
        float | None, typer.Option(help="Exposure of one view at the panel, behind the object. [default: 0.066]")
    ] = None,
    detector_ugy: Annotated[float | None, typer.Option(help="The same as air kerma.")] = None,
    task: Annotated[
        list[str] | None, typer.Option(help="A task by name; may be repeated. [default: the paper's five]")
    ] = None,
    own_object: Annotated[
        Path | None, typer.Option("--object", help="A task of your own: present less absent, [z, y, x] in 1/mm.")
    ] = None,
    object_voxel_mm: Annotated[float | None, typer.Option(help="The voxel size of --object.")] = None,
    kappa: Annotated[
        float | None, typer.Option(help="Of the clutter's power law; 0 is none. [default: 3.72e-7]")
    ] = None,
    beta: Annotated[float | None, typer.Option(help="Its exponent. [default: 2.76]")] = None,
    clutter: Annotated[
        Path | None, typer.Option(help="A measured 3D spectrum instead: CSV with frequency_per_mm and nps.")
    ] = None,
    width_mm: Annotated[float, typer.Option(help="The clutter's extent along x.")] = 200.0,
    depth_mm: Annotated[float, typer.Option(help="Its extent along y, the middle view's direction.")] = 125.0,
    off_axis_mm: Annotated[float, typer.Option(help="Average the view aliasing up to this far from the axis.")] = 0.0,
    voxel_mm: Annotated[float | None, typer.Option(help="[default: a pixel at the axis]")] = None,
    filter: Annotated[Literal["hann", "ramp"], typer.Option(help="FDK's filter.")] = "hann",
    distance_mm: DistanceOption = 500.0,
    zoom: ZoomOption = 1.0,
    volume: Annotated[bool, typer.Option("--volume", help="Add 3D detectability and the generalized NEQ.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Predict detectability in a reconstructed slice from the cascaded model, with no exposure."""
    from tomobench.acquisition.bench import load_bench
    from tomobench.analysis import cascade
    from tomobench.analysis.fourier import az_from_dprime
    from tomobench.core.settings import validated

    if None not in (detector_mr, detector_ugy):
        raise InputError("--detector-mr and --detector-ugy both set the dose. Keep one.")
    law = {name: value for name, value in (("kappa", kappa), ("beta", beta)) if value is not None}
    if clutter and law:
        raise InputError("--clutter replaces the power law. Leave out --kappa and --beta.")
    scan = validated(cascade.Scan, {"arc_deg": arc_deg, "views": views}, "The scan")
    if detector_ugy is None:
        detector_ugy = cascade.DEFAULT_DETECTOR_KERMA_UGY if detector_mr is None else detector_mr * UGY_PER_MR
    apparatus = load_bench(bench)
    kv = min(cascade.DEFAULT_KV, apparatus.limits.max_kv) if kv is None else kv
    model = cascade.CascadeModel(
        apparatus,
        spectrum=cascade.detector_spectrum(apparatus, kv=kv, air_kerma_ugy=detector_ugy),
        tasks=_tasks(task, own_object, object_voxel_mm),
        clutter=cascade.read_clutter(clutter) if clutter else validated(cascade.PowerLaw, law, "The clutter"),
        object_mm=(width_mm, depth_mm),
        off_axis_mm=off_axis_mm,
        display=_display(distance_mm, zoom),
        voxel_mm=voxel_mm,
        filter=filter,
    )
    prediction = model.predict(scan)
    az = {name: {o: az_from_dprime(d) for o, d in found.items()} for name, found in prediction.dprime.items()}
    conditions = {"kv": kv, "detector_air_kerma_ugy": detector_ugy, "voxel_mm": model.grid.voxel_mm}
    result: dict[str, Any] = {**vars(prediction), "az": az, "arc_deg": arc_deg, "views": views, **conditions}
    paragraphs = [
        f"{views} views over {arc_deg:g} degrees at {kv:g} kV, with {detector_ugy:.3g} uGy "
        f"({detector_ugy / UGY_PER_MR:.3g} mR) a view at the panel; {model.grid.voxel_mm:g} mm voxels.\n"
        f"Standard deviation of the noise {prediction.noise_sd_per_mm:.3e} /mm, "
        f"and of the clutter {prediction.clutter_sd_per_mm:.3e} /mm.",
        _predicted_table("Slice d'", prediction.dprime),
    ]
    if volume:
        wedge = model.wedge(scan)
        result["dprime_3d"] = model.volume_dprime(scan)
        result |= {"frequency_per_mm": model.grid.folded, "generalized_neq_per_mm2": wedge.generalized_neq[:, 0]}
        paragraphs.append(_predicted_table("3D d'", result["dprime_3d"]))
    show(result, "\n\n".join(paragraphs), as_json=as_json)


def _display(distance_mm: float, zoom: float) -> "Display":
    from tomobench.analysis.fourier import Display
    from tomobench.core.settings import validated

    return validated(Display, {"distance_mm": distance_mm, "zoom": zoom}, "The display")


def _tasks(names: list[str] | None, own_object: Path | None, voxel_mm: float | None) -> "dict[str, Task]":
    from tomobench.analysis.cascade import GAUSSIAN_TASKS, TASKS, object_task
    from tomobench.core.settings import choices_hint

    known = TASKS | GAUSSIAN_TASKS
    for unknown in set(names or ()) - set(known):
        raise InputError(f"There is no task {unknown}. {choices_hint(unknown, known)}")
    tasks = {name: known[name] for name in names or ()}
    if (own_object is None) != (voxel_mm is None):
        raise InputError("--object and --object-voxel-mm go together. Give both.")
    if own_object and voxel_mm is not None:
        from tomobench.core.formats import read_stack

        tasks["object"] = object_task(read_stack(own_object).pixels, voxel_mm=voxel_mm)
    return tasks or TASKS


def _predicted_table(title: str, dprime: dict[str, dict[str, float]]) -> str:
    rows = [[name, *(f"{value:.2f}" for value in found.values())] for name, found in dprime.items()]
    return text_table([title, *next(iter(dprime.values()))], rows)


def _measured_table(result: "FourierDetectability") -> str:
    columns = [
        [f"{value:#.3g} ({low:#.3g}-{high:#.3g})" for value, (low, high) in zip(one.value, one.ci, strict=True)]
        for one in result.dprime.values()
    ]
    return text_table(["d' of", *result.dprime], zip(result.labels, *columns, strict=True))
