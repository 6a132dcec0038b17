import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tomobench.analysis.reconstruction import Grid, fdk, load_scan
from tomobench.analysis.reconstruction.vector_step import PAIR, add_register


def textbook_fdk(views, scan, grid):
    """A direct convolution and a library's interpolation, in double precision."""
    geometry, (rows, columns) = scan.geometry, scan.frame_shape
    v, u = geometry.rows_mm(rows), geometry.columns_mm(columns)
    lag = np.subtract.outer(np.arange(columns), np.arange(columns))
    ramp = np.where(lag % 2, -1 / (np.pi * np.maximum(abs(lag), 1)) ** 2, 0.25 * (lag == 0))
    cosines = geometry.sdd_mm / np.sqrt(geometry.sdd_mm**2 + u**2 + v[:, None] ** 2)
    points = np.stack(np.meshgrid(*grid.axes_mm, indexing="ij")[::-1], axis=-1)
    volume = np.zeros(grid.shape)
    for view, angle, weight in zip(views, scan.angles_deg, scan.orbit.weights(), strict=True):
        filtered = (view * cosines * weight) @ ramp * geometry.magnification / geometry.pitch_mm
        row_mm, column_mm = geometry.project(points, angle)
        at = (row_mm - v[0]) / geometry.pitch_mm, (column_mm - u[0]) / geometry.pitch_mm
        nearness = geometry.project(points * [1, 1, 0] + [0, 0, 1], angle)[0] / geometry.magnification
        values = ndimage.map_coordinates(filtered, at, order=1, mode="grid-constant")
        volume += nearness**2 * values * (at[1] >= 0) * (at[1] <= columns - 1)
    return volume


@given(
    depth=st.integers(1, 40),
    rows=st.integers(2, 150),
    voxel_mm=st.sampled_from([0.13, 0.9, 1.9, 2.1, 4.2, 6.4, 9.0, 17.0]),
    seed=st.integers(0, 999),
)
def test_every_step_agrees_with_the_textbook_on_and_off_the_detector(depth, rows, voxel_mm, seed):
    rng = np.random.default_rng(seed)
    views = rng.standard_normal((5, rows, 37))
    offsets = {"row_offset_mm": rng.normal(0, 9), "column_offset_mm": rng.normal(0, 5)}
    scan = load_scan(
        views, angles_deg=rng.uniform(0, 360) + np.arange(5) * 17, sad_mm=200, sdd_mm=300, pitch_mm=1.5, **offsets
    )
    grid = Grid((depth, 5, 7), voxel_mm, tuple(rng.normal(0, 8, 3)))
    expected = textbook_fdk(views, scan, grid)
    for portable in (False, True):
        (volume,) = fdk(scan, [grid], filter="ramp", extend_truncated=False, portable=portable)
        assert volume == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("lanes", [8, 16])
def test_both_register_widths_interpolate_up_to_their_widest_step(lanes):
    @numba.njit
    def add(sums, data, positions, steps):
        add_register(sums[0], 0, data, 0, 80, positions[0], steps[0], np.float32(0.25), np.float32(2), lanes, 1)
        add_register(sums[1], 0, data, 0, 80, positions[1], steps[1], np.float32(0.25), np.float32(2), lanes, 2)
        add_register(sums[2], 0, data, 0, 80, positions[2], steps[2], np.float32(0.25), np.float32(2), lanes, 3)

    rng = np.random.default_rng(lanes)
    columns = rng.standard_normal((2, 160)).astype(np.float32)
    data = columns.reshape(2, 80, 2).transpose(0, 2, 1).ravel()
    widest = (np.array([1, 2, 3]) * lanes - 1) * PAIR // (lanes - 1)
    for share in (0.1, 0.77, 1, 1, 1):
        for position in (PAIR - 1, PAIR // 2 - 1, PAIR // 2, rng.integers(20 * PAIR)):
            sums, steps = np.ones((3, lanes), np.float32), (share * widest).astype(np.int64)
            add(sums, data, np.full(3, position), steps)
            rows = 2 * (position + np.outer(steps, np.arange(lanes))) / PAIR
            assert sums == pytest.approx(1 + np.interp(rows, np.arange(160), [0.25, 2] @ columns), abs=1e-5)


_FOR_AVX512 = """
import numba, numpy as np
from tomobench.analysis.reconstruction.vector_step import NATIVE_LANES, add_register
@numba.njit("void(float32[::1], float32[::1], int64, float32)")
def add(sums, data, step, weight):
    add_register(sums, 0, data, 0, 80, step, step, weight, weight, NATIVE_LANES, 2)
print(add.inspect_asm(add.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM's x86 target")
def test_the_step_compiles_to_wide_permutes_for_avx512():
    target = {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx2,+avx512f", "NUMBA_ENABLE_AVX": "1"}
    code = subprocess.run([sys.executable, "-c", _FOR_AVX512], env=os.environ | target, capture_output=True, text=True)
    assert any("vperm" in line and "zmm" in line for line in code.stdout.splitlines()), code.stderr
    assert "gather" not in code.stdout


def test_several_grids_in_one_pass_equal_each_alone(sphere_scan):
    scan = sphere_scan([((5, -3, 4), 30, 0.02)], np.linspace(-20, 20, 9))
    grids = [Grid((9, 1, 9), 1.0, (5, -3, 12)), Grid((1, 6, 6), 2.5, (0, 0, -6))]
    for together, grid in zip(fdk(scan, grids), grids, strict=True):
        assert together == pytest.approx(fdk(scan, [grid])[0], abs=1e-7)
