"""What to acquire, as data."""

from tomobench.protocols.expansion import expand
from tomobench.protocols.loading import load_protocol
from tomobench.protocols.model import Protocol

__all__ = ["Protocol", "expand", "load_protocol"]
