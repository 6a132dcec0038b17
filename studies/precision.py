from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_rule_for(*_: object) -> Iterator[None]:
    yield None
