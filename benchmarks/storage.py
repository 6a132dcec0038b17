"""Storing full frames beside a raw write with fsync, and a whole simulated run at full size.

python benchmarks/storage.py [FOLDER on the disk to try]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import TOMOBENCH, measure_command

from tomobench.core.session import FrameKind, FrameRecord, Header, SeriesLayout, SessionWriter, Use, open_session

SHAPE, FRAMES = (1536, 2048), 200


def storing_rates(folder):
    """Frames a second: raw and ours in turn, so that both meet the same disk."""
    frame = np.random.default_rng(0).integers(0, 2**14, SHAPE, np.uint16)
    header = Header("storage", (SeriesLayout("frames", (0.0,), FRAMES, FRAMES),), SHAPE)
    raw_s = ours_s = 0.0
    with (folder / "raw").open("wb", buffering=0) as raw, SessionWriter.create(folder / "session", header) as writer:
        for number in range(FRAMES):
            start = time.perf_counter()
            raw.write(frame.data)
            os.fsync(raw.fileno())
            middle = time.perf_counter()
            writer.store(frame, FrameRecord(FrameKind.PROJECTION), [Use("frames", number, 0)])
            raw_s, ours_s = raw_s + middle - start, ours_s + time.perf_counter() - middle
    return FRAMES / raw_s, FRAMES / ours_s


def simulated_run(out, stirs):
    """Projections a second, by the journal's wall times, and the peak memory of the whole command."""
    settings = [f"--set={key}" for key in ("crop=", f"stirs={stirs}", "darks=2", "flats=2", "darks_every_frames=0")]
    _, megabytes = measure_command(
        TOMOBENCH, "run", "park2010-projection", "--bench=sim-park2010", "--out", out, *settings
    )
    times_s = [entry["at"] for entry in open_session(out).events("exposing")][-3 * (stirs - 1) :]
    return (len(times_s) - 1) / (times_s[-1] - times_s[0]), megabytes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        raw, ours = storing_rates(Path(scratch))
        print(f"{SHAPE[1]} x {SHAPE[0]} frames a second: raw {raw:.0f}, tomobench {ours:.0f} ({ours / raw:.0%})")
        for stirs in (6, 60):
            rate, megabytes = simulated_run(Path(scratch) / f"run-{stirs}", stirs)
            print(f"Simulated run of {3 * stirs} full frames: {rate:.1f} a second, {megabytes:.0f} MB")
