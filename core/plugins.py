"""Finding a class by name, among ours and those that other packages declare as entry points."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any


def plugin_names(group: str, built_in: Mapping[str, str]) -> set[str]:
    return {*built_in, *entry_points(group=group).names}


def load_plugin(group: str, built_in: Mapping[str, str], name: str) -> Any | None:
    """`built_in` maps names to `module:Class`, and cannot be overridden. Only the one module is imported."""
    if name in built_in:
        return EntryPoint(name, built_in[name], group).load()
    return next((point.load() for point in entry_points(group=group, name=name)), None)
