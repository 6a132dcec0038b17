"""Time each feature through the API and the command line, at three sizes, beside its peer. About 20 minutes in all.

    python benchmarks/everything.py [FEATURE ...] [--peer-python PYTHON]

PYTHON is an interpreter that has itk-rtk and pylinac; without it those two peers are left out.
"""

import argparse
import os
import shutil
import tempfile
import time
from contextlib import chdir

import peers
from features import FEATURES, OUT
from harness import TOMOBENCH, best_time_s, measure_command

_REPEAT_FOR_S = 4


def shortest(measure):
    """The best of two or three runs, the first of which may compile; of one, if it takes long."""
    found, started = [], time.perf_counter()
    while len(found) < 3 and time.perf_counter() - started < _REPEAT_FOR_S * (5 if len(found) == 1 else 1):
        found.append(measure())
        shutil.rmtree(OUT, ignore_errors=True)
    return min(found)


def cells(case):
    api_s = shortest(lambda: best_time_s(case.call, repeats=1)) if case.call else None
    command = "", ""
    if case.command:
        command_s, megabytes = shortest(lambda: measure_command(TOMOBENCH, *case.command.split()))
        command = f"{command_s:.3g}", f"{megabytes:.0f}"
    peer = ""
    if case.peer and (peers.PYTHON or not case.peer.elsewhere):
        peer_s = shortest(case.peer.seconds)
        peer = f"{case.peer.name} {peer_s:.3g} ({peer_s / api_s:.1f}x)"
    return case.size, f"{api_s:.3g}" if api_s else "", *command, peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(FEATURES), help=", ".join(FEATURES))
    parser.add_argument("--peer-python", type=os.path.abspath)
    options = parser.parse_args()
    peers.PYTHON = options.peer_python
    print("| Feature | Size | API, s | Command, s | Peak MB | Peer, s |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in options.features:
            for number, case in enumerate(FEATURES[name]()):
                print("|", " | ".join(["" if number else f"`{name}`", *cells(case)]), "|", flush=True)


if __name__ == "__main__":
    main()
