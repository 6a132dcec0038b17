"""A panel that its vendor's program drives, and whose frames arrive as files.

Nothing here can start or stop a frame, so each one is tied to a moment that we know: the prompt before which the
operator cannot have started it, or the arrival of the file before it. That gives a time up to which the panel is
certain to be integrating. The exposure must be over by then, and the file must not be.
"""

import math
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tomobench.acquisition.drivers.frames import PlainCrop, check_shape, cropped, overrun, plain_crop
from tomobench.acquisition.hardware_settings import required, required_path
from tomobench.acquisition.operator import Request
from tomobench.acquisition.roles import Detector, DetectorSettings, Readout
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError, LimitError
from tomobench.core.formats import RawLayout, read_stack

_DEVICE = "detector (watched folder)"
_POLL_S = 0.05
_QUIET_S = 0.25
_LEAST_REACTION_S = 2.0
_SAVING_BY_HAND_S = 60.0
_MAX_PROMPTS = 3

_Files: TypeAlias = tuple[tuple[str, int, int], ...]
"""Each file's name, size and time of change."""


class FolderSettings(DetectorSettings):
    folder: str | None = None
    pattern: str | None = None
    """Which files are frames, such as *.his."""
    raw: RawLayout | None = None
    trigger: Literal["operator", "timer"] = "operator"
    """Who starts a frame: a person at a prompt, or the program, which then saves one frame after another."""
    integration_s: float = Field(default=5.0, gt=0, le=600)
    """The frame time that is set in the program."""
    save_s: float = Field(default=1.0, ge=0.2, le=60)
    """The longest from the start of a readout until its file is complete."""

    def frame_s(self, window_s: float) -> float:
        lead_s = _LEAST_REACTION_S if self.trigger == "operator" else 2 * _QUIET_S
        if (least_s := lead_s + window_s + self.save_s) > self.integration_s:
            raise LimitError(
                f"{_DEVICE}: frames of {self.integration_s:g} s are too short to be sure of holding the exposure. "
                f"Set {math.ceil(least_s)} s or more, in the vendor's program and as integration_s."
            )
        return self.integration_s + self.save_s


class _FolderPort:
    """Only reads."""

    def __init__(self, folder: Path, pattern: str, raw: RawLayout | None) -> None:
        self._folder, self._pattern, self._raw = folder, pattern.casefold(), raw
        self._old = self._names()
        self._pixels = np.zeros((0, 0), np.uint16)

    def pass_over_all(self) -> None:
        self._old = self._names()

    def pass_over(self, name: str) -> None:
        self._old.add(name)

    def new_files(self) -> _Files:
        files = []
        for name in sorted(self._names() - self._old):
            if fnmatch(name.casefold(), self._pattern) and not name.startswith("."):
                try:
                    status = Path(self._folder, name).stat()
                except OSError:
                    continue  # renamed since it was listed
                files.append((name, status.st_size, status.st_mtime_ns))
        return tuple(files)

    def load(self, name: str, crop: PlainCrop) -> tuple[int, ...]:
        """Return the file's frames, rows and columns. An `InputError` may only mean that it is not complete yet."""
        frames = read_stack(self._folder / name, raw=self._raw).frames
        frame = frames[0]
        if frame.dtype != np.uint16 and not np.array_equal(frame, np.clip(frame.round(), 0, 0xFFFF)):
            raise DeviceError(
                f"{_DEVICE}: {name} holds {frame.dtype} values that are not counts from 0 to 65535. "
                "Have the program save raw 16-bit frames, with its corrections off."
            )
        self._pixels = cropped(frame, crop)
        return frames.shape

    def pixels(self) -> NDArray[np.uint16]:
        return self._pixels

    def close(self) -> None:
        """No file stays open."""

    def _names(self) -> set[str]:
        try:
            return {path.name for path in self._folder.iterdir()}
        except OSError as error:
            raise DeviceError(
                f"{_DEVICE}: cannot list {self._folder} ({error.strerror}). Check the drive, and folder in the bench "
                "file."
            ) from None


class WatchedFolder(Detector[FolderSettings]):
    settings_type = FolderSettings
    _port: _FolderPort
    _window_s = 0.0
    _anchor_s = -math.inf
    _busy_until_s = -math.inf

    def connect(self) -> str:
        """The shape of the frames is checked as each one arrives."""
        self._port = self.wiring.port("folder", self._open)
        return f"watched folder, {self.settings.integration_s:g} s frames started by the {self.settings.trigger}"

    def make_ready(self) -> None:
        self._note_frame_under_way()  # a dead process may have asked for one

    def set_window(self, seconds: float) -> None:
        self.settings.frame_s(seconds)  # the calibrated exposure may be longer than the planned one
        self._window_s = seconds

    def flush(self, frames: int) -> None:
        """The panel goes on scanning between the frames that we take, so waiting is all there is to do."""
        self.clock.sleep(frames * self.settings.integration_s)

    def begin_frame(self) -> None:
        if self.settings.trigger == "timer":
            self._await_frame_change()
        else:
            self._have_frame_started()

    def end_frame(self, crop: tuple[slice, slice]) -> Readout:
        spare_s = self._certain_until_s - self.clock.now()
        self.clock.sleep(spare_s)
        at_first = self._port.new_files()
        files = self._load_next(at_first, plain_crop(crop))
        self._busy_until_s = -math.inf
        fault = None
        if spare_s < 0:
            fault = overrun(_DEVICE, -spare_s)
        elif files == at_first:
            fault = f"{_DEVICE}: {files[0][0]} came too early. Check integration_s and save_s against the program."
        return Readout(self._port.pixels(), self.settings.integration_s, fault)

    @property
    def _certain_until_s(self) -> float:
        return self._anchor_s + self.settings.integration_s - self.settings.save_s

    def _open(self) -> _FolderPort:
        def real() -> tuple[Path, str, RawLayout | None]:
            folder = required_path(self.settings.folder, "folder", _DEVICE, r"D:\frames")
            return folder, required(self.settings.pattern, "pattern", _DEVICE, "*.his"), self.settings.raw

        return _FolderPort(*self.wiring.hardware("folder", real))

    def _note_frame_under_way(self) -> None:
        self._busy_until_s = self.clock.now() + self.settings.integration_s + self.settings.save_s

    def _have_frame_started(self) -> None:
        for _ in range(_MAX_PROMPTS):
            self.clock.sleep(self._busy_until_s - self.clock.now())
            self._port.pass_over_all()
            self._anchor_s = self.clock.now()
            text = (
                f"In the panel's program, start ONE frame of {self.settings.integration_s:g} s and have it saved. "
                "Press Enter as soon as it is integrating."
            )
            self.wiring.ask(Request(text, "acquire"))
            self._note_frame_under_way()
            if self.clock.now() + self._window_s <= self._certain_until_s:
                return
            self.wiring.operator.tell("Too late to be sure of that frame; it will not be used. Wait for the prompt.")
        raise ExposureSpoiled(
            f"{_DEVICE}: {_MAX_PROMPTS} frames were started too late. Answer sooner, or set longer frames in the "
            "vendor's program and as integration_s."
        )

    def _await_frame_change(self) -> None:
        self._port.pass_over_all()
        self._note_frame_under_way()
        while not (files := self._port.new_files()):
            if self.clock.now() > self._busy_until_s:
                raise self._no_file()
            self.clock.sleep(_POLL_S)
        self._anchor_s = self.clock.now()
        self._port.pass_over(files[0][0])

    def _load_next(self, files: _Files, crop: PlainCrop) -> _Files:
        """Load the one new file once it has stopped changing, and return its state."""
        patience_s = _SAVING_BY_HAND_S if self.settings.trigger == "operator" else 2 * _QUIET_S
        give_up_s = self._anchor_s + self.settings.integration_s + self.settings.save_s + patience_s
        problem = self._no_file()
        while True:
            self.clock.sleep(_QUIET_S)
            before, files = files, self._port.new_files()
            if len(files) > 1:
                names = " and ".join(name for name, *_ in files[:2])
                raise ExposureSpoiled(f"{_DEVICE}: {names} both came for one frame. Save one file, or narrow pattern.")
            if files and files == before:
                try:
                    self._check_contents(files[0][0], *self._port.load(files[0][0], crop))
                    return files
                except InputError as error:
                    problem = ExposureSpoiled(f"{_DEVICE}: {error}")
            if self.clock.now() > give_up_s:
                raise problem

    def _check_contents(self, name: str, frames: int, *shape: int) -> None:
        check_shape(_DEVICE, shape, self.wiring.panel)
        if frames > 1:
            raise DeviceError(f"{_DEVICE}: {name} holds {frames} frames. Have the program save one frame in each file.")

    def _no_file(self) -> ExposureSpoiled:
        return ExposureSpoiled(
            f"{_DEVICE}: no complete new file came in time. Check that the program saves each frame under a new "
            "name, and folder, pattern and integration_s in the bench file."
        )
