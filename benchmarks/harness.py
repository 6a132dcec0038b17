"""Timing and memory for the scripts in this folder."""

import subprocess
import sys
import time
from pathlib import Path

TOMOBENCH = str(Path(sys.executable).with_name("tomobench"))

# A small parent, because a child's peak memory starts at that of the process that forked it.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def best_time_s(function, repeats=3):
    """The shortest of several runs, so that compilation and other programs do not count."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_command(*command, **options):
    """Wall seconds and peak resident MB of a command in a process of its own."""
    done = subprocess.run([sys.executable, "-c", _METER, *map(str, command)], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes
