"""The commands that a new user meets first."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tomobench.app.terminal import BenchOption, JsonOption, SeedOption, YesOption, progress_bar, show, text_table

commands = typer.Typer()


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the session and report.html.")] = Path("tomobench-demo"),
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Acquire on the simulated bench, analyse, and write a report."""
    from tomobench.app.report.session import write_report
    from tomobench.studies.demo import acquire_demo

    with progress_bar() as progress:
        session = acquire_demo(out, seed=seed, progress=progress)
        report = write_report(session.folder, out / "report.html", progress=progress)
    text = f"Acquired {session.folder} on a simulated bench.\nOpen {report.absolute()} in a browser."
    show({"session": session.folder, "report": report}, text, as_json=as_json)


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(), as_json: JsonOption = False
) -> None:
    """Write a commented bench file and protocol to start from."""
    from tomobench.studies.commissioning import write_starter_files

    bench, protocol = write_starter_files(folder)
    text = f'Wrote {bench} and {protocol}. Next: tomobench check --bench "{bench}"'
    show({"bench": bench, "protocol": protocol}, text, as_json=as_json)


@commands.command()
def check(bench: BenchOption, as_json: JsonOption = False) -> None:
    """Connect to every device and identify it, with no x-rays."""
    from tomobench.acquisition.bench import load_bench
    from tomobench.acquisition.rig import raise_failures
    from tomobench.studies.commissioning import check_bench

    loaded = load_bench(bench)
    contacts = check_bench(loaded)
    devices = {
        role: {
            "driver": loaded.devices[role].driver,
            "identity": one.identity,
            "error": one.failure and str(one.failure),
        }
        for role, one in contacts.items()
    }
    rows = [(role, one["driver"], "FAILED" if one["error"] else one["identity"]) for role, one in devices.items()]
    title = loaded.name + (" (simulated)" if loaded.is_simulated else "")
    result = {
        "ok": not any(one.failure for one in contacts.values()),
        "simulated": loaded.is_simulated,
        "devices": devices,
    }
    show(result, f"{title}\n{text_table(('role', 'driver', 'identity'), rows)}", as_json=as_json)
    raise_failures(contacts)


@commands.command()
def snap(
    bench: BenchOption,
    protocol: Annotated[str | None, typer.Option(help="Take the crop and technique from this protocol.")] = None,
    kv: Annotated[float | None, typer.Option(help="By default, 80% of the bench's limit.")] = None,
    mas: Annotated[float | None, typer.Option(help="By default, enough for about 20 uGy.")] = None,
    angle_deg: Annotated[float, typer.Option(help="The view angle.")] = 0.0,
    phantom: Annotated[str | None, typer.Option(help="What stands on the stage; none for nothing.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder. By default, snap-<date>-<time>.")] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """One exposure and a preview, for alignment."""
    from tomobench.app.report.snap import write_snap_preview
    from tomobench.studies.commissioning import snap

    out = out or Path(f"snap-{datetime.now():%Y%m%d-%H%M%S}")
    taken = snap(bench, out, protocol=protocol, kv=kv, mas=mas, angle_deg=angle_deg, phantom=phantom, yes=yes)
    result = {
        "session": out,
        "preview": write_snap_preview(taken),
        "technique": taken.technique,
        "air_kerma_ugy": taken.air_kerma_ugy,
        "mean_counts": float(taken.counts[taken.crop].mean()),
        "saturated_fraction": float(taken.saturated[taken.crop].mean()),
    }
    text = (
        "{technique} gave {air_kerma_ugy:.3g} uGy. The crop is {mean_counts:,.0f} counts above dark, and "
        "{saturated_fraction:.2%} saturated.\nLook at {preview}"
    )
    show(result, text.format(**result), as_json=as_json)
