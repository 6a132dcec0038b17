"""What the simulators that write files share."""

import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tomobench.simulators.device import SimulatedDevice
from tomobench.simulators.world import World

_TICK_S = 0.02


class FileWriter(SimulatedDevice, ABC):
    """Writes in a temporary folder of its own, never where the bench file points."""

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self._temporary = tempfile.TemporaryDirectory(prefix="tomobench-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name)
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    @abstractmethod
    def catch_up(self) -> None:
        """Write all that is due by now."""

    def keep_up(self, lock: AbstractContextManager[Any]) -> None:
        """Go on writing in real time, until closed."""

        def write() -> None:
            while not self._closing.wait(_TICK_S):
                with lock:
                    self.catch_up()

        self._thread = threading.Thread(target=write, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()
        self._temporary.cleanup()
