"""A vendor's program that owns the panel and saves each frame as a .his file, sometimes slowly."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tomobench.core.formats import write_his
from tomobench.simulators.devices.files import FileWriter
from tomobench.simulators.devices.panel import READOUT_S, SimulatedPanel
from tomobench.simulators.world import World

_PATTERN = "*.his"
_SLOW_EVERY = 3
_SCRUBS = 5  # readouts between two frames that are used, however far apart, so that lag does not depend on time
_FILES_KEPT = 4  # a long run must not fill the temporary folder


@dataclass
class _File:
    path: Path
    readout_s: float
    complete_s: float
    is_rendered: bool = False
    shown: float = 0.0
    """The share of it that is on disk."""


class SimulatedVendorSoftware(FileWriter, SimulatedPanel):
    """It is its own stand-in for the folder's path.

    Listing it brings the files up to date. A file gets its own pixels only when it is opened, so frames that nobody
    uses cost no rendering and change no later frame.
    """

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self._integration_s: float = settings["integration_s"]
        self._on_timer = settings["trigger"] == "timer"
        self._is_served = False
        self._frame = self.new_frame()
        self._files: deque[_File] = deque()
        self._saved = 0
        self._pressed_s = world.acquire_pressed_s
        self._started_s = self.clock.now() if self._on_timer else None

    def stand_in(self, kind: str) -> Any:
        if kind != "folder":
            return super().stand_in(kind)
        if self.strikes("left acquiring") and not self._on_timer:
            self._started_s = self.clock.now()
        return self, _PATTERN, None

    def serve(self, lock: AbstractContextManager[Any]) -> dict[str, Any]:
        """Save one frame after another, in real time. Returns the keys by which a bench file reaches them."""
        self._is_served = self._on_timer = True
        self._started_s = self.clock.now()
        self.keep_up(lock)
        return {"folder": str(self.folder), "pattern": _PATTERN, "trigger": "timer"}

    def __fspath__(self) -> str:
        return str(self.folder)

    def iterdir(self) -> Iterator[Path]:
        self.catch_up()
        return self.folder.iterdir()

    def __truediv__(self, name: str) -> Path:
        for file in list(self._files):
            if file.path.name == name and not file.is_rendered and self._render(file):
                self._write(file)
        return self.folder / name

    def catch_up(self) -> None:
        self._read_out_due_frames()
        for file in list(self._files):
            shown = 1.0 if self.clock.now() >= file.complete_s else 0.5
            if shown > file.shown and (file.is_rendered or not self._is_served or self._render(file)):
                file.shown = shown
                self._write(file)

    def _read_out_due_frames(self) -> None:
        if self.world.acquire_pressed_s != self._pressed_s and not self._on_timer:
            self._pressed_s = self.world.acquire_pressed_s
            self._started_s = self._pressed_s if self._started_s is None else self._started_s  # deaf while it is busy
        if self._started_s is None:
            return
        due = int((self.clock.now() - READOUT_S - self._started_s) // self._integration_s)
        if due < 1:
            return
        for frame in range(max(due - 1, 1), due + 1) if self._on_timer else [1]:
            self._add_file(self._started_s + frame * self._integration_s)
        self._started_s = self._started_s + due * self._integration_s if self._on_timer else None

    def _add_file(self, readout_s: float) -> None:
        self._saved += 1
        saving_s = 0.0 if self._saved % _SLOW_EVERY else 0.9 * self.settings["save_s"]
        self._files.append(_File(self.folder / f"frame_{self._saved}.his", readout_s, readout_s + saving_s))
        if len(self._files) > _FILES_KEPT:
            self._files.popleft().path.unlink(missing_ok=True)

    def _render(self, file: _File) -> bool:
        """Is there a frame to save?"""
        file.is_rendered = True
        for _ in range(_SCRUBS):
            self.discard()
        dropped, stale = self.strikes("dropped"), self.strikes("stale")
        if dropped:
            self._files.remove(file)
            file.path.unlink(missing_ok=True)
        elif not stale:
            self.read_out(self._frame, file.readout_s - self._integration_s, file.readout_s)
        return not dropped

    def _write(self, file: _File) -> None:
        write_his(file.path, self._frame, frame_time_s=self._integration_s)
        os.truncate(file.path, int(file.path.stat().st_size * file.shown))
