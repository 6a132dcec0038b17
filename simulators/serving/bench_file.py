"""The bench file that leads to served devices. Its addresses die with the server, and so it is removed then."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tomli_w

from tomobench.core.documents import Table
from tomobench.core.errors import InputError
from tomobench.core.system import try_lock

_HEADING = b"# Written by tomobench simulate, and removed when it ends. Every device here is a simulator.\n"


@contextmanager
def bench_file(path: Path) -> Iterator[Callable[[Table], None]]:
    """Claim `path`, and give the function that fills it. Only a file that a killed server left is replaced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as removal, path.open("a+b", buffering=0) as file:
        file.seek(0)
        if file.read(len(_HEADING)) not in (b"", _HEADING):
            raise InputError(f"{path} already exists, and simulate did not write it. Choose another --out.")
        if not try_lock(file):
            raise InputError(f"Another simulate is serving {path}. Stop it first, or choose another --out.")
        removal.callback(path.unlink, missing_ok=True)
        file.truncate(0)

        def write(table: Table) -> None:
            file.write(_HEADING + tomli_w.dumps(table).encode())

        yield write
