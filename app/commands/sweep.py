"""`sweep`: rank designs by detectability."""

from pathlib import Path
from typing import Annotated

import typer

from tomobench.app.terminal import JsonOption, SeedOption, progress_bar, show, text_table, to_json

commands = typer.Typer()


@commands.command()
def sweep(
    source: Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep file, or park2010-angles or gang2011-arcs.")],
    out: Annotated[Path, typer.Option(help="A folder for the results. Those that it already holds are used.")],
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Local processes. [default: one a core]")] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Rank designs of a protocol, bench or phantom by detectability, with no exposure."""
    from tomobench.studies.sweeps import sweep

    with progress_bar() as progress:
        result = sweep(source, out, scheduler=scheduler, workers=workers, seed=seed, progress=progress)

    from tomobench.app.report.sweep import ranking_table, verdict, write_sweep_report

    summary = result.summary() | {"report": write_sweep_report(result, out / "report.html")}
    (out / "results.json").write_text(to_json(summary, indent=1), encoding="utf-8")
    table = ranking_table(result)
    paragraphs = (
        text_table(table.header, table.rows),
        verdict(result),
        f"Report: {summary['report']}\nTo acquire the best design: "
        f'tomobench run "{result.best_protocol}" --bench "{result.best_bench}" --out SESSION',
    )
    show(summary, "\n\n".join(paragraphs), as_json=as_json)
