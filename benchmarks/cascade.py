"""Speed of the cascaded model and of the measured Fourier observers. Add `reproduce` to time the whole study too."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import TOMOBENCH, best_time_s, measure_command

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.cascade import CascadeModel, Scan, object_task
from tomobench.analysis.fourier import fourier_observers
from tomobench.app.terminal import text_table
from tomobench.studies.gang2011 import figure_6_surfaces


def calls():
    gang, park = load_bench("sim-gang2011"), load_bench("sim-park2010")
    model, rng = CascadeModel(gang), np.random.default_rng(0)
    own = CascadeModel(gang, tasks={"own": object_task(rng.random((32, 32, 32)), voxel_mm=0.4)})
    yield "40 x 36 surface of four tasks (target 4 s)", lambda: figure_6_surfaces(gang)
    yield "Tables for five tasks, 0.52 mm voxels", lambda: CascadeModel(gang)
    yield "Tables for five tasks, 0.17 mm voxels", lambda: CascadeModel(park)
    for arc_deg, views in ((40, 89), (320, 711), (300, 10_000)):
        scan = Scan(arc_deg=arc_deg, views=views)
        yield f"Five tasks, {views} views over {arc_deg} degrees", lambda scan=scan: model.predict(scan)
    yield "Five tasks in 3D", lambda: model.volume_dprime(Scan(arc_deg=200, views=444))
    yield "An object of 32^3 voxels, 89 views", lambda: own.predict(Scan(arc_deg=40, views=89))
    for stirs, views in ((10, 1), (10, 3), (190, 3), (5, 25)):
        images = rng.standard_normal((stirs, views, 370, 370), np.float32)
        label = f"Measured observers, {stirs} x {views} x 370 x 370, seven spheres"
        yield label, lambda images=images: fourier_observers(images, pitch_mm=0.173)


def main():
    rows = [(label, f"{best_time_s(call, repeats=2):.3f}", "") for label, call in calls()]
    commands = [["predict", "--bench", "sim-gang2011", "--arc-deg", "40", "--views", "89"]]
    if "reproduce" in sys.argv:
        commands += [["reproduce", "gang2011", "--quick"], ["reproduce", "gang2011"]]
    for words in commands:
        with tempfile.TemporaryDirectory() as folder:
            out = ["--out", Path(folder) / "out"] if words[0] == "reproduce" else []
            seconds, megabytes = measure_command(TOMOBENCH, *words, *out)
        rows.append((" ".join(words), f"{seconds:.2f}", f"{megabytes:.0f}"))
    print(text_table(["Job", "Seconds", "Peak MB"], rows))


if __name__ == "__main__":
    main()
