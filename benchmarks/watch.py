"""How much a viewer slows the storing of full frames. The limit is 5%.

A writer stores 20 frames a second, and the rate is taken from the time spent storing. The viewer (the real server,
polled as its page polls it) is frozen in every other turn of 12 frames, so that drift in the disk's speed cancels.
It needs POSIX signals and 15 GB of disk.
"""

import json
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import httpx
import numpy as np
from harness import TOMOBENCH

from tomobench.core.geometry import Geometry
from tomobench.core.session import FrameKind, FrameRecord, Header, SeriesLayout, SessionWriter, Use

SHAPE = (1536, 2048)
TURNS, FRAMES_A_TURN, FRAME_PERIOD_S = 200, 12, 0.05


def poll(url, paths, answered, stop):
    with httpx.Client(base_url=url, trust_env=False, timeout=None) as client:
        while not stop.wait(1):
            for path in paths:
                try:
                    answered.append(client.get(path).status_code)
                except httpx.TransportError:
                    return


def main():
    frames = np.random.default_rng(0).integers(3000, 3400, (7, *SHAPE), dtype=np.uint16)
    count = TURNS * FRAMES_A_TURN
    geometry = Geometry(sad_mm=600, sdd_mm=700, pitch_mm=0.194).as_table()
    layout = SeriesLayout("scan", (0.0,), realizations=count, slots=count + 1)
    header = Header("benchmark", (layout,), SHAPE, pitch_mm=0.194, geometry=geometry)
    seconds, answered, stop = [], [], threading.Event()
    with tempfile.TemporaryDirectory() as folder, SessionWriter.create(Path(folder), header) as writer:
        writer.store(np.full(SHAPE, 9000, np.uint16), FrameRecord(FrameKind.FLAT), [Use("scan")])
        with subprocess.Popen([TOMOBENCH, "watch", folder, "--port", "0", "--json"], stdout=subprocess.PIPE) as viewer:
            try:
                url = json.loads(viewer.stdout.readline())["url"]
                for paths in (["status", "picture"], ["snr"]):
                    threading.Thread(target=poll, args=(url, paths, answered, stop)).start()
                for turn in range(TURNS):
                    viewer.send_signal(signal.SIGCONT if turn % 2 else signal.SIGSTOP)
                    for number in range(turn * FRAMES_A_TURN, (turn + 1) * FRAMES_A_TURN):
                        start_s = time.perf_counter()
                        writer.log("exposing", step=number, expected_ugy=1)
                        writer.store(frames[number % 7], FrameRecord(FrameKind.PROJECTION), [Use("scan", number, 0)])
                        seconds.append(time.perf_counter() - start_s)
                        time.sleep(max(FRAME_PERIOD_S - seconds[-1], 0))
            finally:
                stop.set()
                viewer.kill()
    alone, watched = np.reshape(seconds, (-1, 2, FRAMES_A_TURN)).sum(axis=2).T
    error = np.std((watched - alone) / alone.mean(), ddof=1) / np.sqrt(len(alone))
    print(f"alone    {FRAMES_A_TURN / alone.mean():6.1f} frames/s")
    print(f"watched  {FRAMES_A_TURN / watched.mean():6.1f} frames/s, {answered.count(200)} requests answered")
    print(f"fall     {1 - alone.mean() / watched.mean():6.1%} (standard error {error:.1%})")


if __name__ == "__main__":
    main()
