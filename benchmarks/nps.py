"""The NPS against pylinac's: the 2D spectrum and its radial profile.

    python benchmarks/nps.py [--pylinac-python PYTHON]

PYTHON is an interpreter that has pylinac.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import TOMOBENCH, best_time_s, measure_command

from tomobench.analysis.quality import noise_power_spectrum
from tomobench.app.terminal import text_table

_PYLINAC = """
import sys, timeit, numpy as np
from pylinac.core.nps import noise_power_spectrum_1d, noise_power_spectrum_2d
regions = list(np.load(sys.argv[1]))
measure = lambda: noise_power_spectrum_1d(noise_power_spectrum_2d(0.2, regions))
print(min(timeit.repeat(measure, number=1, repeat=3)), measure()[2 : len(regions[0]) // 2].mean())
"""


def compare(count, side, dtype, pylinac_python, path):
    regions = np.random.default_rng(0).normal(1000, 10, (count, side, side)).astype(dtype)
    np.save(path, regions)
    printed = subprocess.run([pylinac_python, "-c", _PYLINAC, path], capture_output=True, text=True, check=True).stdout
    their_s, their_level = map(float, printed.split())
    seconds = best_time_s(lambda: noise_power_spectrum(regions, pitch_mm=0.2, region=side).radial(), repeats=5)
    level = noise_power_spectrum(regions, pitch_mm=0.2, region=side).radial().nps[1:-1].mean()
    whole_s, megabytes = measure_command(TOMOBENCH, "nps", path, "--pitch-mm=0.2", f"--region={side}")
    figures = (
        f"{their_s:.3f} {seconds:.3f} {their_s / seconds:.1f} {level / their_level:.4f} {whole_s:.2f} {megabytes:.0f}"
    )
    return f"{count} of {side} x {side}", dtype, *figures.split()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pylinac-python", default=sys.executable)
    options = parser.parse_args()
    cases = (256, 256, "float32"), (256, 256, "float64"), (2000, 70, "uint16"), (40, 500, "uint16")
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(*case, options.pylinac_python, Path(folder) / "regions.npy") for case in cases]
    print(text_table(("regions", "type", "pylinac s", "ours s", "times", "NPS ratio", "whole command s", "MB"), rows))


if __name__ == "__main__":
    main()
