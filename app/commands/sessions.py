"""Commands that make, continue and describe sessions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tomobench.app.terminal import (
    BenchOption,
    JsonOption,
    SeedOption,
    SessionArgument,
    SetOption,
    YesOption,
    progress_bar,
    show,
    text_table,
)
from tomobench.core.errors import TomobenchError
from tomobench.core.units import dose_text

if TYPE_CHECKING:
    from tomobench.core.session import Session

commands = typer.Typer()

ProtocolArgument = Annotated[str, typer.Argument(metavar="PROTOCOL", help="A protocol file or a bundled name.")]
OutOption = Annotated[Path, typer.Option(help="A new folder for the session.")]


@commands.command()
def plan(
    protocol: ProtocolArgument,
    bench: BenchOption,
    assignments: SetOption = None,
    steps: Annotated[bool, typer.Option("--steps", help="List every step.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Dry run: steps, time, dose, tube load and disk space."""
    from tomobench.acquisition.plan_text import describe_plan, describe_step
    from tomobench.acquisition.planning import plan
    from tomobench.core.documents import parse_overrides

    planned = plan(protocol, bench, overrides=parse_overrides(assignments or ()))
    listed = [describe_step(step) for step in planned.steps] if steps else []
    lines = [f"{start_s:9.1f} s  {text}" for start_s, text in zip(planned.start_s, listed, strict=False)]
    result = planned.summary() | ({"step_list": listed} if steps else {})
    show(result, "\n".join([*lines, describe_plan(planned)]), as_json=as_json)


@commands.command()
def run(
    protocol: ProtocolArgument,
    bench: BenchOption,
    out: OutOption,
    assignments: SetOption = None,
    seed: SeedOption = 0,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Acquire a protocol into a new session."""
    from tomobench.core.documents import parse_overrides
    from tomobench.studies.running import run

    overrides = parse_overrides(assignments or ())
    with progress_bar() as progress:
        session = run(protocol, bench, out, seed=seed, overrides=overrides, yes=yes, progress=progress)
    _show_session(session, as_json)


@commands.command()
def resume(
    session: SessionArgument,
    bench: Annotated[str | None, typer.Option(help="The bench file again, if addresses or limits changed.")] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Finish an interrupted run."""
    from tomobench.studies.running import resume

    with progress_bar() as progress:
        finished = resume(session, bench=bench, yes=yes, progress=progress)
    _show_session(finished, as_json)


@commands.command()
def replay(
    session: SessionArgument,
    out: OutOption,
    protocol: Annotated[str | None, typer.Option(help="Another protocol, served from the recorded frames.")] = None,
    assignments: SetOption = None,
    through_simulators: Annotated[
        bool, typer.Option("--through-simulators", help="Serve the frames and readings, not the recorded traffic.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a recorded session again, with no hardware."""
    from tomobench.core.documents import parse_overrides
    from tomobench.studies.replaying import replay

    overrides = parse_overrides(assignments or ())
    with progress_bar() as progress:
        replayed = replay(
            session,
            out,
            protocol=protocol,
            overrides=overrides,
            through_simulators=through_simulators,
            progress=progress,
        )
    _show_session(replayed, as_json)


@commands.command()
def info(session: SessionArgument, as_json: JsonOption = False) -> None:
    """Describe a session."""
    _show_session(session, as_json)


@commands.command()
def verify(session: SessionArgument, as_json: JsonOption = False) -> None:
    """Check every stored frame against its checksum."""
    from tomobench.core.session import verify_session

    with progress_bar() as progress:
        result = verify_session(session, progress=progress)
    show(
        result,
        f"{describe_session(result)}\n{result['verified_frames']} frames match their checksums.",
        as_json=as_json,
    )
    if damaged := result["damaged"]:
        raise TomobenchError("\n".join([f"{len(damaged)} frames are damaged.", *damaged[:10]]))


@commands.command()
def report(
    session: SessionArgument,
    out: Annotated[Path | None, typer.Option(help="The HTML file. By default, report.html in the session.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Analyse a session and write one self-contained HTML report."""
    from tomobench.app.report.session import write_report

    with progress_bar() as progress:
        path = write_report(session, out, progress=progress)
    show({"report": path}, f"Wrote {path}", as_json=as_json)


def describe_session(facts: dict[str, Any]) -> str:
    """`session_info` for a person."""
    state = "complete" if facts["complete"] else "not complete"
    rows = [
        (
            name,
            f"{series['realizations']} of {series['planned_realizations']}",
            *(series[key] for key in ("views", "frames", "darks", "flats")),
            dose_text(kerma_ugy) if (kerma_ugy := series["air_kerma_per_realization_ugy"]) > 0 else "not known",
        )
        for name, series in facts["series"].items()
    ]
    remarks = {
        "Stopped": facts["stopped_because"],
        "Stopped early": facts["stopped_early_because"],
        "Exposures": facts["exposures"] and f"{facts['exposures']}, {dose_text(facts['total_air_kerma_ugy'])} in all",
        "Rejected frames": facts["rejected_frames"],
        "Frames set aside": facts["set_aside_frames"],
        "Declared, not measured": ", ".join(facts["declared"]),
    }
    return "\n".join(
        [
            f"{facts['path']}: {facts['title']}, {state}" + (", simulated" if facts["simulated"] else ""),
            text_table(
                ("series", "realizations", "views", "frames", "darks", "flats", "air kerma a realization"), rows
            ),
            *(f"{label}: {remark}" for label, remark in remarks.items() if remark),
        ]
    )


def _show_session(session: "Session | Path", as_json: bool) -> None:
    from tomobench.core.session import session_info

    facts = session_info(session)
    show(facts, describe_session(facts), as_json=as_json)
