"""`reproduce`: a paper's whole study on the simulated bench."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tomobench.app.terminal import JsonOption, SeedOption, progress_bar, show, text_table
from tomobench.core.errors import InputError

commands = typer.Typer()


@commands.command()
def reproduce(
    paper: Annotated[Literal["park2010", "gang2011"], typer.Argument()],
    out: Annotated[Path, typer.Option(help="A new folder for the sessions, the report and the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="A small version, to see that it works.")] = False,
    stirs: Annotated[int | None, typer.Option(min=1, help="For park2010. [default: 200]")] = None,
    reader_study: Annotated[Path | None, typer.Option(help="For gang2011: a forced-choice study to include.")] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Run a paper's whole study on the simulated bench, and set its findings beside ours."""
    if (reader_study if paper == "park2010" else stirs) is not None:
        raise InputError("--stirs is for park2010, and --reader-study for gang2011. Leave the other out.")
    with progress_bar() as progress:
        if paper == "park2010":
            from tomobench.app.report.park2010 import reproduce_park2010_report

            result = reproduce_park2010_report(out, quick=quick, stirs=stirs, seed=seed, progress=progress)
        else:
            from tomobench.app.report.gang2011 import reproduce_gang2011_report

            result = reproduce_gang2011_report(
                out, quick=quick, seed=seed, reader_study=reader_study, progress=progress
            )
    rows = [("yes" if claim.holds else "NO", f"{claim.value:.3g}", claim.text) for claim in result["claims"]]
    table = text_table(("Holds", "Value", "Finding, on the simulated bench"), rows)
    show(result, f"{table}\n\nReport: {result['report']}", as_json=as_json)
