"""The `tomobench` command: gathers the commands, and turns failures into messages and exit statuses."""

import sys
from collections.abc import Sequence

import typer

from tomobench.app.commands import (
    bench,
    fourier,
    hotelling,
    importing,
    quality,
    reading,
    reconstruct,
    reproduce,
    sessions,
    simulate,
    sweep,
    watch,
)
from tomobench.core.errors import InputError, TomobenchError

_GROUPS = (
    bench,
    simulate,
    sessions,
    importing,
    watch,
    hotelling,
    fourier,
    reconstruct,
    quality,
    reading,
    reproduce,
    sweep,
)

app = typer.Typer(
    help="Run an x-ray bench and learn how well a system detects a lesion. Start with: tomobench demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _group in _GROUPS:
    app.add_typer(_group.commands)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        app(arguments, prog_name="tomobench")
    except SystemExit as finished:
        return int(finished.code or 0)
    except TomobenchError as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return error.exit_status
    except MemoryError:
        print(
            "Error: there is not enough memory for this. Use fewer or smaller images, or a smaller volume.",
            file=sys.stderr,
        )
        return InputError.exit_status
    except OSError as error:
        if not error.filename:
            print(f"Error: {error}", file=sys.stderr)
            return TomobenchError.exit_status
        print(
            f"Error: {error.filename}: {error.strerror}. Check the path and its permissions, or choose another.",
            file=sys.stderr,
        )
        return InputError.exit_status
    return 0
