"""Bringing in other programs' files."""

from pathlib import Path
from typing import Annotated

import typer

from tomobench.app.commands.reading import ColumnOption, WhereOption
from tomobench.app.commands.sessions import OutOption, describe_session
from tomobench.app.terminal import JsonOption, PitchOption, RawOption, progress_bar, show

commands = typer.Typer()


@commands.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILES", help="Projections: files, a folder or a pattern.")],
    out: OutOption,
    darks: Annotated[list[Path] | None, typer.Option(help="Dark frames, unless named so among FILES.")] = None,
    flats: Annotated[list[Path] | None, typer.Option(help="Open-beam frames, unless named so among FILES.")] = None,
    no_darks: Annotated[bool, typer.Option("--no-darks", help="The frames have no offset; flats will do.")] = False,
    table: Annotated[
        Path | None, typer.Option(help="A CSV file with columns such as file, angle_deg, dose_ugy.")
    ] = None,
    column: ColumnOption = None,
    where: WhereOption = None,
    angles_deg: Annotated[Path | None, typer.Option(help="A file with one angle a line.")] = None,
    views: Annotated[int | None, typer.Option(help="Frames in each realization, if the angles do not tell.")] = None,
    bench: Annotated[str | None, typer.Option(help="A bench file, for its geometry, beam and panel.")] = None,
    sad_mm: Annotated[float | None, typer.Option(help="Source to rotation axis.")] = None,
    sdd_mm: Annotated[float | None, typer.Option(help="Source to detector.")] = None,
    pitch_mm: PitchOption = None,
    row_offset_mm: Annotated[float | None, typer.Option(help="The image's centre, from the central ray.")] = None,
    column_offset_mm: Annotated[float | None, typer.Option(help="The same, along a row.")] = None,
    kv: Annotated[float | None, typer.Option(help="Tube voltage.")] = None,
    flat_kerma_ugy: Annotated[float | None, typer.Option(help="The dose of one flat.")] = None,
    series: Annotated[str, typer.Option(help="The series' name.")] = "imported",
    raw: RawOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a session from other programs' projections, darks and flats."""
    from tomobench.core.formats import RawLayout
    from tomobench.core.session import session_info
    from tomobench.core.tables import parse_pairs
    from tomobench.studies.importing import import_session

    with progress_bar() as progress:
        session = import_session(
            files,
            out,
            darks=darks or (),
            flats=flats or (),
            table=table,
            columns=parse_pairs("--column", column or ()),
            where=parse_pairs("--where", where or ()),
            angles_deg=angles_deg,
            bench=bench,
            raw=RawLayout.parse(raw) if raw else None,
            progress=progress,
            series=series,
            views=views,
            sad_mm=sad_mm,
            sdd_mm=sdd_mm,
            pitch_mm=pitch_mm,
            row_offset_mm=row_offset_mm,
            column_offset_mm=column_offset_mm,
            kv=kv,
            no_darks=no_darks,
            flat_kerma_ugy=flat_kerma_ugy,
        )
    header, info = session.header, session_info(session)
    lines = [describe_session(info)]
    if header.line_integrals:
        lines.append("With no flats, the pixels are taken as ready for use: there is no correction or logarithm.")
    if header.geometry is None:
        lines.append("The geometry is not known. To reconstruct, import with --sad-mm, --sdd-mm and --pitch-mm.")
    show(info | {"line_integrals": header.line_integrals}, "\n".join(lines), as_json=as_json)
