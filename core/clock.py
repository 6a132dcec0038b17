"""Time, real or virtual. Nothing on the bench side calls `time` directly."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since 1970, never running backwards."""

    def sleep(self, seconds: float) -> None:
        """Wait; a negative time is no wait."""


class RealClock:
    """Follows the monotonic clock, so that a change of the system time cannot stretch an exposure."""

    def __init__(self) -> None:
        self._epoch_s = time.time() - time.perf_counter()

    def now(self) -> float:
        return self._epoch_s + time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))


class VirtualClock:
    """Moves only when someone sleeps, so a three-hour run has no waiting."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._now_s = start_s

    def now(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        self._now_s += max(seconds, 0.0)
