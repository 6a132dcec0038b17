"""Reading a protocol by path or bundled name."""

from pathlib import Path
from typing import TypeAlias

from tomobench.core.documents import Overrides, overridden, read_document
from tomobench.core.settings import validated
from tomobench.protocols.model import AMOUNT_KEYS, Protocol

BUNDLED_PROTOCOLS = Path(__file__).with_name("bundled")

ProtocolSource: TypeAlias = Protocol | str | Path


def load_protocol(source: ProtocolSource, overrides: Overrides | None = None) -> Protocol:
    """`overrides` sets fields by dotted key, as in `{"stirs": 5}`. A dose set so replaces the file's, in any unit."""
    if isinstance(source, Protocol):
        table, label = source.as_table(), source.name
    else:
        table, label = {"name": Path(source).stem} | read_document(source, BUNDLED_PROTOCOLS), str(source)
    for key, value in (overrides or {}).items():
        holder, dot, field = key.rpartition(".")
        rivals = {holder + dot + rival: None for rival in AMOUNT_KEYS if field in AMOUNT_KEYS and value is not None}
        table = overridden(table, rivals | {key: value})
    return validated(Protocol, table, label)
