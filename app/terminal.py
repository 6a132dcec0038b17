"""What every command shares: common options, printing a result, and the progress bar."""

import dataclasses
import json
import math
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from tomobench.core.progress import Progress

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
ImagesArgument = Annotated[Path, typer.Argument(metavar="IMAGES", help="A session, or an image file or folder.")]
SessionArgument = Annotated[Path, typer.Argument(metavar="SESSION", help="A session folder.")]
SeriesOption = Annotated[str | None, typer.Option(help="One series of a session.")]
PitchOption = Annotated[float | None, typer.Option(help="Pixel pitch, where the images do not give it.")]
RawOption = Annotated[
    str | None, typer.Option(metavar="ROWS,COLUMNS[,DTYPE[,HEADER_BYTES]]", help="The layout of raw files.")
]
BenchOption = Annotated[str, typer.Option(help="A bench file, or sim-park2010 or sim-gang2011.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a protocol field; may be repeated.")
]
YesOption = Annotated[bool, typer.Option("--yes", help="Start a real bench without asking, for unattended use.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Fixes every random draw.")]


def show(result: Mapping[str, Any], text: str, *, as_json: bool) -> None:
    """Print a command's result for a program or for a person."""
    print(to_json(result) if as_json else text)


def to_json(result: Any, *, indent: int | None = None) -> str:
    """Strict JSON: arrays become lists, and a number that is not finite becomes null."""
    return json.dumps(_plain(result), indent=indent, allow_nan=False)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error for each label. Where that is no terminal, long work prints a line now and then."""
    try:
        with _terminal_bars() if sys.stderr.isatty() else nullcontext(_ProgressLines()) as progress:
            yield progress
    except KeyboardInterrupt as interrupt:
        print("Interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
        raise


@contextmanager
def _terminal_bars() -> Iterator[Progress]:
    from rich import progress as rich_progress
    from rich.console import Console

    columns = rich_progress.Progress.get_default_columns()[1:]
    label_column = rich_progress.TextColumn("{task.description}", markup=False)
    tasks: dict[str, rich_progress.TaskID] = {}
    with rich_progress.Progress(label_column, *columns, console=Console(stderr=True), transient=True) as bars:

        def update(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(label)
            bars.update(tasks[label], completed=done, total=total, visible=done < total)

        yield update


class _ProgressLines:
    _INTERVAL_S = 5.0

    def __init__(self) -> None:
        self._shown_s = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown_s > self._INTERVAL_S:
            self._shown_s = time.monotonic()
            print(f"{label}: {done} of {total}", file=sys.stderr, flush=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
