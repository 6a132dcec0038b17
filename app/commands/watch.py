"""The live view."""

import os

import typer

from tomobench.app.commands.afc import PortOption
from tomobench.app.terminal import JsonOption, SessionArgument

commands = typer.Typer()


@commands.command()
def watch(session: SessionArgument, port: PortOption = 8711, as_json: JsonOption = False) -> None:
    """Follow a session in a browser, while it is acquired or afterwards. It only reads."""
    from tomobench.core.system import lower_priority

    # Before any library starts its threads: the other cores belong to the run.
    lower_priority()
    os.environ.update(TOMOBENCH_THREADS="1", OPENBLAS_NUM_THREADS="1")

    from tomobench.app.web.server import serve
    from tomobench.app.web.watch import watch_app
    from tomobench.studies.watching import Watcher

    serve(watch_app(Watcher(session)), port, as_json=as_json)
