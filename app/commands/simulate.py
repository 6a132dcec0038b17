"""Serving the simulated devices to other programs."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from tomobench.app.terminal import BenchOption, JsonOption, SeedOption, show, text_table
from tomobench.core.errors import InputError

commands = typer.Typer()

_PLACES = ("address", "prefix", "lines", "folder", "file")


@commands.command()
def simulate(
    bench: BenchOption,
    out: Annotated[Path, typer.Option(help="The bench file to write, which leads to them.")] = Path("served.toml"),
    loopback: Annotated[bool, typer.Option("--loopback", help="Use loopback ports for serial devices too.")] = False,
    frame_s: Annotated[
        float | None,
        typer.Option(min=1.5, max=600, help="The frame time of an XISL panel's stand-in. Raise it for long exposures."),
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Serve the simulated devices to other programs, in real time, until Ctrl-C."""
    from tomobench.acquisition.interrupts import Interrupts
    from tomobench.simulators.serving import serve

    with (
        suppress(KeyboardInterrupt),
        Interrupts(on_raise=lambda: None, on_hold=lambda: None),
        serve(bench, out=out, seed=seed, loopback=loopback, frame_s=frame_s) as served,
    ):
        devices = {role: {"driver": one.driver, **served.addresses[role]} for role, one in served.bench.devices.items()}
        rows = [
            (role, keys["driver"], "  ".join(keys[key] for key in _PLACES if key in keys) or "by hand: type here")
            for role, keys in devices.items()
        ]
        text = (
            f"{served.bench.name} (simulated)\n{text_table(('role', 'driver', 'where'), rows)}\n\n"
            f'In another terminal: tomobench check --bench "{out}"\n'
            "When a run asks you to do something at the bench, do it here first, as in: place uniform\n"
            "Type help for the rest. Ctrl-C stops serving."
        )
        show({"bench": out.absolute(), "simulated": True, "devices": devices}, text, as_json=as_json)
        sys.stdout.flush()
        _obey_for_ever(served.do)


def _obey_for_ever(obey: Callable[[str], str]) -> None:
    for line in _typed_lines():
        try:
            reply = obey(line)
        except InputError as error:
            reply = str(error)
        print(reply, file=sys.stderr, flush=True)
    while True:
        time.sleep(60)


def _typed_lines() -> Iterator[str]:
    if sys.platform != "win32":
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # or a background job would be stopped for reading
    with suppress(OSError):
        for line in sys.stdin.buffer if sys.stdin else ():
            yield line.decode("utf-8-sig", "replace")
