"""`hotelling` and `cho`: the Hotelling observer, without and with channels."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tomobench.app.arguments import numbers
from tomobench.app.terminal import (
    ImagesArgument,
    JsonOption,
    PitchOption,
    RawOption,
    SeedOption,
    SeriesOption,
    progress_bar,
    show,
)
from tomobench.core.errors import InputError

if TYPE_CHECKING:
    from tomobench.analysis.detectability import Detectability
    from tomobench.analysis.images import Images
    from tomobench.analysis.signals import Signals

commands = typer.Typer()

SignalOption = Annotated[
    Path | None, typer.Option(help="A known signal, [(view,) row, column]; it sets the region. [default: spheres]")
]
DiametersOption = Annotated[str | None, typer.Option(metavar="D,D,...", help="The spheres. [default: 1 to 7]")]
AmplitudeOption = Annotated[float | None, typer.Option(help="A sphere's peak, as a line integral. [default: 0.01]")]
RegionOption = Annotated[int | None, typer.Option(help="The region's side in pixels. [default: to fit]")]
PositionOption = Annotated[str | None, typer.Option(metavar="X,Y,Z", help="The spheres' centre. [default: 0,0,0]")]
SharpOption = Annotated[bool, typer.Option("--sharp", help="Do not blur the spheres by the panel's MTF.")]
TestOption = Annotated[int | None, typer.Option(min=1, help="How many of the last realizations test the hold-out.")]
RocOption = Annotated[Path | None, typer.Option(help="Write the ROC curves to this new CSV file.")]


@commands.command()
def hotelling(
    images: ImagesArgument,
    signal: SignalOption = None,
    estimator: Annotated[
        Literal["stationary", "sample", "holdout"], typer.Option(help="holdout is that of Park et al.")
    ] = "stationary",
    series: SeriesOption = None,
    pitch_mm: PitchOption = None,
    raw: RawOption = None,
    diameters_mm: DiametersOption = None,
    amplitude: AmplitudeOption = None,
    region: RegionOption = None,
    position_mm: PositionOption = None,
    sharp: SharpOption = False,
    test_realizations: TestOption = None,
    roc: RocOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate how well the best linear observer detects a signal, from signal-absent images."""
    from tomobench.analysis.hotelling import hotelling_observer

    _check_holdout(estimator, test_realizations)
    signals = chosen_signals(signal, diameters_mm, amplitude, region, position_mm, sharp)
    found = _opened(images, series, pitch_mm, raw, roc)
    with progress_bar() as progress:
        results = {
            name: hotelling_observer(
                one, signals(one), estimator=estimator, test_realizations=test_realizations, progress=progress
            )
            for name, one in found.items()
        }
    _show(results, found, roc, as_json, is_single=signal is not None)


@commands.command()
def cho(
    images: ImagesArgument,
    signal: SignalOption = None,
    present: Annotated[Path | None, typer.Option(help="In place of --signal: images with it in the middle.")] = None,
    present_series: Annotated[
        str | None, typer.Option(help="The series with the signal, in --present or IMAGES.")
    ] = None,
    channels: Annotated[Literal["laguerre-gauss", "gabor", "dog", "pls"], typer.Option()] = "laguerre-gauss",
    count: Annotated[int | None, typer.Option(help="Channels, or Gabor's octaves. [default: 5, 4, 10, 10]")] = None,
    width_pixels: Annotated[float | None, typer.Option(help="Of the widest channel.")] = None,
    combine: Annotated[Literal["concatenated", "summed", "3d"], typer.Option(help="Over views.")] = "concatenated",
    view_spacing_pixels: Annotated[float, typer.Option(help="Between views or slices, for 3d.")] = 1.0,
    internal_noise: Annotated[float, typer.Option(help="Added variance, as a multiple of each channel's.")] = 0.0,
    estimator: Annotated[Literal["sample", "holdout"], typer.Option()] = "sample",
    series: SeriesOption = None,
    pitch_mm: PitchOption = None,
    raw: RawOption = None,
    diameters_mm: DiametersOption = None,
    amplitude: AmplitudeOption = None,
    region: RegionOption = None,
    position_mm: PositionOption = None,
    sharp: SharpOption = False,
    test_realizations: TestOption = None,
    seed: SeedOption = 0,
    roc: RocOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate a channelized Hotelling observer's detectability, for a known or a measured signal."""
    from tomobench.analysis.channelized import Channels, channelized_observer
    from tomobench.core.settings import validated

    _check_holdout(estimator, test_realizations)
    settings = {"family": channels, "count": count, "width_pixels": width_pixels, "combine": combine}
    settings |= {"view_spacing_pixels": view_spacing_pixels, "internal_noise": internal_noise}
    chosen = validated(Channels, settings, "The channels")
    found, with_signal = _opened(images, series, pitch_mm, raw, roc), None
    if present or present_series:
        with_signal, *others = _opened(present or images, present_series, pitch_mm, raw, None).values()
        found = {name: one for name, one in found.items() if present or name != present_series}
        if others or len(found) != 1:
            raise InputError("Pick one absent series with --series, and one present series with --present-series.")
        if signal or diameters_mm or amplitude is not None or position_mm or sharp:
            raise InputError("Present images give the signal. Leave out --signal and the options for spheres.")
    signals = chosen_signals(signal, diameters_mm, amplitude, region, position_mm, sharp)
    with progress_bar() as progress:
        results = {
            name: channelized_observer(
                one,
                None if with_signal else signals(one),
                present=with_signal,
                channels=chosen,
                estimator=estimator,
                test_realizations=test_realizations,
                region=region,
                seed=seed,
                progress=progress,
            )
            for name, one in found.items()
        }
    _show(results, found, roc, as_json, is_single=bool(signal or with_signal))


def chosen_signals(
    signal: Path | None,
    diameters_mm: str | None = None,
    amplitude: float | None = None,
    region: int | None = None,
    position_mm: str | None = None,
    sharp: bool = False,
) -> "Callable[[Images], Signals]":
    """What the options above ask for, in any series."""
    from tomobench.analysis.signals import AMPLITUDE, DIAMETERS_MM, signals_for, sphere_signals

    if signal is None:
        return lambda images: sphere_signals(
            images,
            diameters_mm=_numbers("--diameters-mm", diameters_mm) or DIAMETERS_MM,
            amplitude=AMPLITUDE if amplitude is None else amplitude,
            region=region,
            position_mm=numbers("--position-mm", position_mm, "0,-12.5,0") or (0, 0, 0),
            blur=not sharp,
        )
    if sharp or any(option is not None for option in (diameters_mm, amplitude, region, position_mm)):
        raise InputError("--signal is used as it is, and sets the region. Leave out the options for spheres.")
    return lambda images: signals_for(images, signal)


def _check_holdout(estimator: str, test_realizations: int | None) -> None:
    if test_realizations is not None and estimator != "holdout":
        raise InputError("--test-realizations is for the hold-out. Add --estimator holdout, or leave it out.")


def _numbers(option: str, text: str | None) -> list[float]:
    try:
        return [float(part) for part in text.split(",")] if text else []
    except ValueError:
        raise InputError(f"{option} {text}: write numbers with commas between them, as in 1,2.5,4.") from None


def _opened(
    path: Path, series: str | None, pitch_mm: float | None, raw: str | None, roc: Path | None
) -> "dict[str, Images]":
    from tomobench.analysis.sources import load_series
    from tomobench.core.formats import RawLayout

    if roc and roc.exists():
        raise InputError(f"{roc} already exists. Give --roc a new name.")
    return load_series(path, series=series, pitch_mm=pitch_mm, raw=RawLayout.parse(raw) if raw else None)


def _show(
    results: "dict[str, Detectability]",
    series: "dict[str, Images]",
    roc: Path | None,
    as_json: bool,
    *,
    is_single: bool,
) -> None:
    from tomobench.app.detectability import as_keys, as_text, write_roc

    if roc:
        write_roc(roc, results)
    show(as_keys(results, series, is_single=is_single), as_text(results, series), as_json=as_json)
