"""`afc`: build a forced-choice study, serve it to readers, let models read it, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tomobench.app.terminal import JsonOption, RawOption, progress_bar, show, text_table
from tomobench.core.errors import InputError

if TYPE_CHECKING:
    from tomobench.studies.afc import Regions

afc = typer.Typer(help="Forced-choice reader study in a browser.", no_args_is_help=True)

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that afc build made.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="On this computer only. 0 takes any free port.")]


@afc.command()
def build(
    out: Annotated[Path, typer.Option(help="A new folder for the study.")],
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="[SESSION|VOLUME]...", help="Sessions, or volumes with --sites.")
    ] = None,
    present: Annotated[list[Path] | None, typer.Option(help="Regions with the signal; once a condition.")] = None,
    absent: Annotated[list[Path] | None, typer.Option(help="Regions without it; once a condition.")] = None,
    signal: Annotated[list[Path] | None, typer.Option(help="The signal alone, for models; once a condition.")] = None,
    sites: Annotated[Path | None, typer.Option(help="CSV of x_mm, y_mm, z_mm, truth and task, for volumes.")] = None,
    voxel_mm: Annotated[float | None, typer.Option(help="The volumes' voxel size.")] = None,
    size: Annotated[int, typer.Option(help="The side of a region cut from a volume, in voxels.")] = 70,
    alternatives: Annotated[int, typer.Option(help="Images in a trial.")] = 9,
    trials: Annotated[int | None, typer.Option(help="Test trials a condition. [default: as many as possible]")] = None,
    training: Annotated[int | None, typer.Option(help="Training trials a condition. [default: a sixth]")] = None,
    shown_pixel_mm: Annotated[float, typer.Option(help="The size of an image pixel on the screen.")] = 0.52,
    window: Annotated[str | None, typer.Option(metavar="BLACK,WHITE", help="In place of the paper's window.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes trials, order and flips. [default: random]")] = None,
    raw: RawOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a study from sessions, from volumes, or from present and absent regions."""
    from tomobench.core.settings import validated
    from tomobench.studies.afc import Design, build_study
    from tomobench.studies.afc.study import check_new_folder

    options = {"alternatives": alternatives, "trials": trials, "training": training, "shown_pixel_mm": shown_pixel_mm}
    optional = {"window": window and window.split(",")} | ({} if seed is None else {"seed": seed})
    design = validated(Design, options | optional, "afc build")
    check_new_folder(out)
    regions = _from_files(present or [], absent or [], signal or [], raw)
    for source in sources or ():
        regions += _from_source(source, sites, voxel_mm, size, raw)
    if not regions:
        raise InputError("Give a session, a volume with --sites, or regions with --present and --absent.")
    study = build_study(regions, out, design)
    header = ("task", "condition", "training", "trials")
    rows = [(one.task, one.name, len(one.training), len(one.trials)) for one in study.conditions]
    result = {"path": out, "seed": design.seed, "conditions": [dict(zip(header, row, strict=True)) for row in rows]}
    show(result, f'{text_table(header, rows)}\nNext: tomobench afc serve "{out}"', as_json=as_json)


@afc.command()
def serve(study: StudyArgument, port: PortOption = 8710, as_json: JsonOption = False) -> None:
    """Show the study to readers, until Ctrl-C."""
    from tomobench.app.web.afc import afc_app
    from tomobench.app.web.server import serve
    from tomobench.studies.afc import ReadingRoom, open_study

    with ReadingRoom(open_study(study)) as room:
        serve(afc_app(room), port, as_json=as_json)


@afc.command()
def models(
    study: StudyArgument,
    distance_mm: Annotated[float | None, typer.Option(help="Viewing distance. [default: the readers', or 500]")] = None,
    shown_pixel_mm: Annotated[
        float | None, typer.Option(help="An image pixel on the screen. [default: the readers', or the study's]")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Let the five model observers read the same trials."""
    from tomobench.app.afc_results import models_text, score_keys
    from tomobench.studies.afc import score_study

    result = score_study(study, distance_mm=distance_mm, shown_pixel_mm=shown_pixel_mm)
    show(score_keys(result), models_text(result), as_json=as_json)


@afc.command()
def score(
    study: StudyArgument,
    reader: Annotated[list[str] | None, typer.Option(help="Count only this reader. Repeatable.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write every answer to this file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Proportion correct, d' and A_z of the readers, and their efficiency against each model."""
    from tomobench.app.afc_results import readers_text, score_keys
    from tomobench.studies.afc import export_answers, open_study, score_study

    opened = open_study(study)
    result = score_study(opened, readers=reader)
    if csv is not None:
        export_answers(opened, csv)
    show(score_keys(result), readers_text(result), as_json=as_json)


def _from_files(present: list[Path], absent: list[Path], signal: list[Path], raw: str | None) -> list["Regions"]:
    from dataclasses import replace

    from tomobench.core.formats import RawLayout
    from tomobench.studies.afc import regions_from_files

    if len(absent) != len(present) or len(signal) not in (0, len(present)):
        raise InputError("Give one --absent, and one --signal or none, for each --present.")
    layout = RawLayout.parse(raw) if raw else None
    found = [
        regions_from_files(*pair, signal=signal[number] if signal else None, raw=layout)
        for number, pair in enumerate(zip(present, absent, strict=True))
    ]
    if len({one.condition for one in found}) == len(found):
        return found
    return [replace(one, condition=path.as_posix()) for one, path in zip(found, present, strict=True)]


def _from_source(
    source: Path, sites: Path | None, voxel_mm: float | None, size: int, raw: str | None
) -> list["Regions"]:
    from tomobench.core.formats import RawLayout
    from tomobench.core.session import is_session
    from tomobench.studies.afc import regions_from_session, regions_from_volume

    if is_session(source):
        with progress_bar() as progress:
            return regions_from_session(source, progress=progress)
    if sites is None or voxel_mm is None:
        raise InputError(f"{source} is not a session. If it is a volume, add --sites and --voxel-mm.")
    return regions_from_volume(source, sites, voxel_mm=voxel_mm, size=size, raw=RawLayout.parse(raw) if raw else None)
