"""The operations that differ between POSIX and Windows."""

import os
import sys
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import ctypes
    import msvcrt

    # Windows enforces locks on reads too, so take one byte that no file of ours reaches.
    _LOCKED_BYTE = 2**42

    def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
        """Hold `file` until it is closed or the process dies. False if someone else holds it."""
        file.seek(_LOCKED_BYTE)
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def sync_folder(folder: Path) -> None:
        """NTFS journals a rename by itself."""

    def lower_priority() -> None:
        """Give way to every other process, for good."""
        this_process, idle_class = ctypes.c_void_p(-1), 0x40
        ctypes.windll.kernel32.SetPriorityClass(this_process, idle_class)

else:
    import fcntl

    def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
        """Hold `file` until it is closed or the process dies. False if someone else holds it."""
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def sync_folder(folder: Path) -> None:
        """Make a new or renamed file's name survive a power cut."""
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def lower_priority() -> None:
        """Give way to every other process, for good."""
        os.nice(19)


def reserve(file: IO[bytes]) -> None:
    """Claim disk blocks for the whole length of `file`. Windows does so when a file is extended."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, os.fstat(file.fileno()).st_size)
