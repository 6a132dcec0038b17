"""A paper's finding, set beside what the simulated bench gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    text: str
    """The finding, and what `value` measures."""
    value: float
    holds: bool
