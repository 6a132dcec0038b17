"""How long work reports its progress, without knowing who listens."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a task's label, the units done and the units in all."""


def silent(label: str, done: int, total: int) -> None:
    """The default listener."""
