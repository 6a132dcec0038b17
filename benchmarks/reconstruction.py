"""FDK against RTK: speed, memory and agreement; then our speed on shapes that it was not tuned for.

    python benchmarks/reconstruction.py [--rtk-python PYTHON] [--views 89 360]

PYTHON is an interpreter that has itk-rtk. RTK takes about a minute for 360 views on two cores.
To time AVX2 on a CPU with AVX-512, set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import TOMOBENCH, best_time_s, measure_command

from tomobench.analysis.reconstruction import Grid, fdk, load_scan
from tomobench.analysis.reconstruction.vector_step import NATIVE_LANES
from tomobench.app.terminal import text_table
from tomobench.core.geometry import Geometry
from tomobench.core.physics import sphere_paths_mm

GEOMETRY = Geometry(sad_mm=935, sdd_mm=1440, pitch_mm=0.8)
GRID = Grid((256, 256, 256), 1.04)
STEP = {16: "AVX-512", 8: "AVX2", 0: "portable"}[NATIVE_LANES]


def two_spheres(views, shape=(512, 512), geometry=GEOMETRY):
    angles_deg = np.arange(views) * 360 / views
    paths = [sphere_paths_mm([(0, 0, 0), (30, -20, 25)], [180, 30], geometry, shape, angle_deg=t) for t in angles_deg]
    return 0.02 * np.array(paths, np.float32), angles_deg


def against_rtk(views, rtk_python, folder):
    projections, angles_deg = two_spheres(views)
    stack, angles, ours, theirs = (folder / name for name in ("views.npy", "angles.txt", "ours.npy", "rtk.npy"))
    np.save(stack, projections)
    np.savetxt(angles, angles_deg)
    lengths = GEOMETRY.sad_mm, GEOMETRY.sdd_mm, GEOMETRY.pitch_mm, GRID.voxel_mm
    rtk_command = rtk_python, Path(__file__).with_name("rtk_fdk.py"), stack, theirs, *lengths, *GRID.shape
    rtk_whole_s, rtk_mb = measure_command(*rtk_command)
    rtk_s = float(theirs.with_suffix(".seconds").read_text())

    scan = load_scan(projections, angles_deg=angles_deg, **GEOMETRY.model_dump())
    vector_s, portable_s = (
        best_time_s(lambda p=p: fdk(scan, [GRID], filter="ramp", portable=p)) for p in (False, True)
    )
    options = [f"--{name}-mm={mm}" for name, mm in zip(("sad", "sdd", "pitch", "voxel"), lengths, strict=True)]
    options += ["--shape=256,256,256", "--filter=ramp", f"--angles-deg={angles}", f"--out={ours}"]
    whole_s, megabytes = measure_command(TOMOBENCH, "reconstruct", stack, *options)
    difference = np.linalg.norm(np.load(ours) - np.load(theirs)) / np.linalg.norm(np.load(theirs))

    def row(name, seconds, *rest):
        return views, name, f"{seconds:.2f}", rate(GRID, views, seconds), f"{rtk_s / seconds:.1f}", *rest

    return [
        row("RTK", rtk_s, f"{rtk_whole_s:.1f}", f"{rtk_mb:.0f}", ""),
        row(STEP, vector_s, f"{whole_s:.1f}", f"{megabytes:.0f}", f"{difference:.1e}"),
        row("portable", portable_s, "", "", ""),
    ]


def other_shapes():
    close = Geometry(sad_mm=300, sdd_mm=900, pitch_mm=1.4)
    cases = [
        ("odd sizes", (509, 523), GEOMETRY, Grid((251, 263, 241), 1.03)),
        ("voxel of 1 pixel", (512, 512), GEOMETRY, Grid((256, 256, 256), 0.52)),
        ("voxel of 3 pixels", (512, 512), GEOMETRY, Grid((170, 170, 170), 1.56)),
        ("magnification 3", (512, 512), close, Grid((256, 256, 256), 0.9)),
        ("off the detector", (512, 512), GEOMETRY, Grid((256, 256, 256), 1.04, (60, 0, 90))),
        ("truncated object", (512, 256), GEOMETRY, Grid((256, 256, 256), 0.52)),
        *((f"{depth} axial", (512, 512), GEOMETRY, Grid((depth, 512, 512), 0.52)) for depth in (32, 8, 3, 1)),
    ]
    for name, shape, geometry, grid in cases:
        projections, angles_deg = two_spheres(89, shape, geometry)
        scan = load_scan(projections, angles_deg=angles_deg, **geometry.model_dump())
        seconds = best_time_s(lambda scan=scan, grid=grid: fdk(scan, [grid]), repeats=2)
        yield name, shape, grid.shape, f"{seconds:.3f}", rate(grid, 89, seconds)


def rate(grid, views, seconds):
    return f"{np.prod(grid.shape) * views / seconds / 1e9:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rtk-python", default=sys.executable)
    parser.add_argument("--views", type=int, nargs="+", default=[89])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for views in options.views for row in against_rtk(views, options.rtk_python, Path(folder))]
    print("Views of 512 x 512 into 256^3, with the ramp filter")
    header = "views", "code", "seconds", "G updates/s", "times RTK", "whole command s", "peak MB", "rms from RTK"
    print(text_table(header, rows), end="\n\n")
    print(text_table(("89 views", "detector", "volume", "seconds", "G updates/s"), other_shapes()))


if __name__ == "__main__":
    main()
