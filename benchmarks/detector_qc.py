"""How closely `detector-qc` on the simulated benches gives back the panel model that made the frames.

python benchmarks/detector_qc.py [SEED ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from tomobench.app.terminal import text_table
from tomobench.core.physics import panel_model
from tomobench.studies.detector_qc import measure_detector
from tomobench.studies.running import run


def differences(bench, seed):
    with tempfile.TemporaryDirectory() as folder:
        session = run("detector-qc", bench, Path(folder) / "session", seed=seed)
        quality, panel = measure_detector(session.folder), session.apparatus.panel
    measured, model = quality.efficiency, panel_model(panel, quality.spectrum)
    pairs = (measured.mtf, model.mtf), (measured.nnps_mm2, model.nnps), (measured.dqe, model.dqe)
    errors = [found / predict(measured.frequency_per_mm) - 1 for found, predict in pairs]
    worst_fit = max(abs(value / getattr(panel, key) - 1) for key, value in quality.fit.values.items())
    return bench, seed, *(f"{np.abs(error).max():.1%} ({error.mean():+.1%})" for error in errors), f"{worst_fit:.1%}"


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or [0]
    rows = [differences(bench, seed) for bench in ("sim-park2010", "sim-gang2011") for seed in seeds]
    print("Largest (and mean) difference from the model, up to the Nyquist frequency")
    print(text_table(("bench", "seed", "MTF", "NNPS", "DQE", "worst fitted value"), rows))
