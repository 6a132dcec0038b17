"""`reconstruct`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tomobench.app.arguments import check_output, numbers
from tomobench.app.terminal import ImagesArgument, JsonOption, PitchOption, RawOption, SeriesOption, progress_bar, show

if TYPE_CHECKING:
    from tomobench.analysis.reconstruction import Reconstruction

commands = typer.Typer()


@commands.command()
def reconstruct(
    images: ImagesArgument,
    out: Annotated[Path, typer.Option(help="The volume, [z, y, x]: .npy, .tif or .h5.")],
    angles_deg: Annotated[Path | None, typer.Option(metavar="FILE", help="One view angle a line.")] = None,
    sad_mm: Annotated[float | None, typer.Option(help="Source to rotation axis.")] = None,
    sdd_mm: Annotated[float | None, typer.Option(help="Source to detector.")] = None,
    pitch_mm: PitchOption = None,
    voxel_mm: Annotated[float | None, typer.Option(help="Default: a pixel's size at the axis.")] = None,
    shape: Annotated[str | None, typer.Option(metavar="Z,Y,X", help="In voxels. Default: the field of view.")] = None,
    centre_mm: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="Default: the middle of the field.")] = None,
    filter: Annotated[Literal["hann", "ramp"], typer.Option(help="Hann is smoother, the ramp sharper.")] = "hann",
    binning: Annotated[int, typer.Option(min=1, help="Average squares of this many pixels a side first.")] = 1,
    row_offset_mm: Annotated[float | None, typer.Option(help="The image's centre, from the central ray.")] = None,
    column_offset_mm: Annotated[
        float | None, typer.Option(help="The same across the axis. Default: found from the data, for a full turn.")
    ] = None,
    extend: Annotated[bool, typer.Option(help="Continue an object that is wider than the detector.")] = True,
    water_per_mm: Annotated[float | None, typer.Option(help="Write HU, with this attenuation for water.")] = None,
    series: SeriesOption = None,
    realization: Annotated[int, typer.Option(help="Which repeat of a session's scan, from 0.")] = 0,
    raw: RawOption = None,
    preview: Annotated[bool, typer.Option(help="Draw three slices in a PNG beside the volume.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Reconstruct a volume by FDK, from any arc."""
    from tomobench.analysis import reconstruction
    from tomobench.analysis.sources import load_images
    from tomobench.core.formats import RawLayout

    check_output(out, images, angles_deg)
    found = load_images(images, series=series, raw=RawLayout.parse(raw) if raw else None, first_axis="view")
    scan = reconstruction.load_scan(
        found,
        realization=realization,
        angles_deg=angles_deg,
        sad_mm=sad_mm,
        sdd_mm=sdd_mm,
        pitch_mm=pitch_mm,
        row_offset_mm=row_offset_mm,
        column_offset_mm=column_offset_mm,
    )
    with progress_bar() as progress:
        result = reconstruction.reconstruct(
            scan,
            shape=numbers("--shape", shape, "64,256,256", int),
            voxel_mm=voxel_mm,
            centre_mm=numbers("--centre-mm", centre_mm, "0,-12.5,0"),
            filter=filter,
            binning=binning,
            extend_truncated=extend,
            find_axis=column_offset_mm is None,
            water_per_mm=water_per_mm,
            out=out,
            progress=progress,
        )
    picture = out.with_suffix(".preview.png") if preview else None
    if picture:
        from tomobench.app.report.figure_files import save_figure
        from tomobench.app.report.volume import volume_figure

        save_figure(volume_figure(result), picture, simulated=found.simulated)
    facts = {
        "out": out,
        "preview": picture,
        "shape": result.grid.shape,
        "voxel_mm": result.grid.voxel_mm,
        "centre_mm": result.grid.centre_mm,
        "units": result.units,
        "views": len(scan.angles_deg),
        "arc_deg": math.degrees(scan.orbit.arc_rad),
        "weighting": scan.orbit.weighting,
        "column_offset_mm": result.scan.geometry.column_offset_mm,
        "found_column_offset_mm": result.axis and result.axis.column_offset_mm,
        "reconstruct_s": result.reconstruct_s,
        "notes": result.notes,
        "simulated": found.simulated,
    }
    show(facts, _in_words(result, out, picture), as_json=as_json)


def _in_words(result: "Reconstruction", out: Path, picture: Path | None) -> str:
    grid, scan = result.grid, result.scan
    lines = [
        f"{len(scan.angles_deg)} views over {math.degrees(scan.orbit.arc_rad):.1f} degrees "
        f"({scan.orbit.weighting} weights), reconstructed in {result.reconstruct_s:.2f} s."
    ]
    if result.axis:
        lines.append(
            f"The views show a column offset of {result.axis.column_offset_mm:.3f} mm; "
            f"{scan.geometry.column_offset_mm:.3f} mm was used."
        )
    lines.append(
        f"Wrote {out}: {' x '.join(map(str, grid.shape))} voxels of {grid.voxel_mm:.4g} mm, in {result.units}."
    )
    return "\n".join([*lines, *[f"Preview: {picture}"] * bool(picture), *result.notes])
