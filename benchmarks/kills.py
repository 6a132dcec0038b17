"""Kill simulated runs at random moments, and check what each kill leaves. POSIX only.

python benchmarks/kills.py [KILLS]
"""

import os
import signal
import sys
import tempfile
import time
import zlib
from pathlib import Path

import h5py
import numpy as np

from tomobench.core.session import FrameState, SessionWriter, is_session, open_session
from tomobench.studies.replaying import replay
from tomobench.studies.running import resume, run

OVERRIDES = {"stirs": 6, "darks": 4, "flats": 4, "darks_every_frames": 6, "crop": {"rows": 128, "columns": 128}}


def acquire(folder, protocol):
    has_begun = is_session(folder) and b"\n" in (folder / "journal.jsonl").read_bytes()
    return resume(folder) if has_begun else run(protocol, "sim-park2010", folder, overrides=OVERRIDES)


def acquire_until_killed(folder, protocol, seconds):
    """The checksums of the frames that were acknowledged, and whether the kill came in time."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        store = SessionWriter.store

        def store_and_acknowledge(writer, pixels, *rest):
            store(writer, pixels, *rest)
            os.write(writing, zlib.crc32(pixels.tobytes()).to_bytes(4))

        SessionWriter.store = store_and_acknowledge
        try:
            acquire(folder, protocol)
        finally:
            os._exit(sys.exc_info()[0] is not None)
    os.close(writing)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), "the run failed by itself"
    with os.fdopen(reading, "rb") as pipe:
        return set(np.frombuffer(pipe.read(), ">u4").tolist()), status != 0


def checksums_by_stock_h5py(folder):
    found = set()
    for path in folder.glob("*.h5"):
        with h5py.File(path) as file:
            stored = np.flatnonzero(file["entry/tomobench/state"][()])
            found |= {zlib.crc32(file["entry/data/data"][slot].tobytes()) for slot in stored}
    return found


def good_checksums(session):
    return session.rows["crc32"][session.rows["state"] == FrameState.GOOD].tolist()


def trial(scratch, wanted_kills):
    rng, kills, sessions = np.random.default_rng(0), 0, 0
    protocols, unbroken = ("park2010-projection", "park2010-modality"), {}
    for attempt in range(2):  # the second is warm, and gives the time
        start = time.perf_counter()
        unbroken = {name: good_checksums(acquire(scratch / f"{name}-{attempt}", name)) for name in protocols}
    run_s = (time.perf_counter() - start) / 2
    while kills < wanted_kills:
        folder, protocol, acknowledged = scratch / f"killed-{sessions}", protocols[sessions % 2], set()
        killed = True
        while killed:
            latest, killed = acquire_until_killed(folder, protocol, rng.uniform(0, 0.5 * run_s))
            kills, acknowledged = kills + killed, acknowledged | latest
            assert acknowledged <= checksums_by_stock_h5py(folder), "an acknowledged frame was lost"
        assert good_checksums(open_session(folder)) == unbroken[protocol], "the frames differ from an unbroken run's"
        assert replay(folder, scratch / f"replay-{sessions}").complete
        sessions += 1
    return kills, sessions


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kills, sessions = trial(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 300)
    print(
        f"{kills} kills in {sessions} sessions: no acknowledged frame was lost, stock h5py opened every file, and "
        "every session resumed to the frames of an unbroken run and replayed."
    )
