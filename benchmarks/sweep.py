"""The bundled sweeps, whole, with one worker and with two. It takes about three minutes."""

import tempfile
from pathlib import Path

from harness import TOMOBENCH, measure_command

from tomobench.app.terminal import text_table


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        measure_command(TOMOBENCH, "demo", "--out", Path(scratch, "demo"))  # compiles the kernels
        for name in ("park2010-angles", "gang2011-arcs"):
            times_s = {}
            for case, workers in (("1 worker", 1), ("2 workers", 2), ("all scores stored", 2)):
                out = Path(scratch, f"{name}-{workers}")
                times_s[case], megabytes = measure_command(TOMOBENCH, "sweep", name, "--out", out, "--workers", workers)
                speed_up = times_s["1 worker"] / times_s[case]
                rows.append([name, case, f"{times_s[case]:.1f}", f"{speed_up:.2f}", f"{megabytes:.0f}"])
    print(text_table(["Sweep", "Case", "Seconds", "Speed-up", "Largest process, MB"], rows))


if __name__ == "__main__":
    main()
