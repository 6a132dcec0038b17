"""Values from an independent prototype of the same model, which was itself checked against simulated FDK."""

import numpy as np
import pytest

from tomobench.analysis.cascade import TASKS, Scan
from tomobench.analysis.cascade.clutter import path_length_mm, vane_overlap_mm

# arc, views, noise sd, clutter sd, task 1's NPW, NPWEi of the five tasks, task 3's PW, PWEi, NPW and NPWE
TABLE = [
    (10, 22, 4.458e-5, 5.487e-4, 4.33, 2.75, 2.47, 2.18, 15.36, 2.30, 4.18, 3.55, 1.65, 2.18),
    (40, 89, 8.865e-5, 1.239e-3, 8.72, 5.51, 4.68, 4.28, 23.87, 4.41, 7.96, 6.90, 3.16, 4.28),
    (120, 267, 1.535e-4, 2.218e-3, 14.59, 8.99, 5.24, 7.04, 21.63, 5.42, 11.93, 10.67, 4.96, 7.05),
    (200, 444, 1.856e-4, 2.750e-3, 11.51, 8.21, 4.96, 7.73, 18.78, 5.11, 12.85, 11.44, 3.61, 7.75),
    (360, 800, 1.331e-4, 2.750e-3, 15.11, 11.31, 4.96, 7.74, 18.81, 5.11, 13.29, 11.57, 3.61, 7.75),
    (200, 89, 4.146e-4, 2.899e-3, 5.16, 3.68, 4.82, 7.25, 16.84, 4.92, 9.47, 9.13, 3.57, 7.26),
    (320, 89, 4.774e-4, 3.219e-3, 4.96, 3.40, 4.43, 6.06, 13.35, 4.36, 7.73, 7.48, 3.43, 6.07),
    (360, 89, 3.989e-4, 2.855e-3, 5.04, 3.77, 4.87, 7.41, 17.34, 4.98, 9.86, 9.49, 3.57, 7.42),
]


@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{row[0]}-{row[1]}")
def test_slice_detectability(gang_model, row):
    prediction = gang_model.predict(Scan(arc_deg=row[0], views=row[1]))
    dprime = prediction.dprime
    found = [prediction.noise_sd_per_mm, prediction.clutter_sd_per_mm, dprime["uniform"]["NPW"]]
    found += [dprime[task]["NPWEi"] for task in TASKS] + [dprime["small"][o] for o in ("PW", "PWEi", "NPW", "NPWE")]
    assert found == pytest.approx(row[2:], rel=0.01)


def test_the_command_gives_the_table_with_no_other_option(cli):
    dprime = cli("predict", "--bench", "sim-gang2011", "--arc-deg", 40, "--views", 89, "--json").json["dprime"]
    assert list(dprime) == ["uniform", "large", "small", "cube", "shell"]
    assert list(dprime["small"]) == ["PW", "PWEi", "NPW", "NPWE", "NPWEi"]
    assert [found["NPWEi"] for found in dprime.values()] == pytest.approx(TABLE[1][5:10], rel=0.01)


def test_wedge_transfer_and_noise(gang_model):
    fr, fz = np.array([0.25, 0.5, 0.25]), np.array([0, 0, 0.5])
    transfer, noise = (np.diag(table(fr, fz)) / fr for table in (gang_model.chain.signal, gang_model.chain.noise))
    assert transfer == pytest.approx([0.7527, 0.3001, 0.4839], rel=0.002)
    assert noise * Scan(arc_deg=40, views=89).step == pytest.approx([4.903e-8, 1.710e-8, 2.276e-8], rel=0.005)


@pytest.mark.parametrize(("arc_deg", "expected"), [(200, 1.080), (280, 1.340), (320, 1.432), (360, 1)])
def test_noise_penalty_of_the_weights(arc_deg, expected):
    assert 89 / np.pi**2 * np.sum(Scan(arc_deg=arc_deg, views=89).weights ** 2) == pytest.approx(expected, rel=0.002)


def test_path_length_and_view_aliasing():
    short, long = (Scan(arc_deg=arc_deg, views=89) for arc_deg in (40, 320))
    assert [path_length_mm(scan, 200, 125) for scan in (short, long)] == pytest.approx([127.6, 174.6], rel=0.005)
    fr = np.array([0.1, 0.3])
    assert vane_overlap_mm(long, 174.6, fr)[:, 44] * fr == pytest.approx([1, 3], rel=0.005)


def test_task_functions():
    at_zero, beside = np.transpose([task.magnitude([0, 0.1], 0, 0) for task in TASKS.values()])
    assert at_zero == pytest.approx([0.05490, 4.161, 0.2059, 2.772, 3.075], rel=0.001)
    assert beside[:4] == pytest.approx([0.03568, 0.3712, 0.1858, 0.6385], rel=0.001)


@pytest.mark.parametrize("arc_deg", [40, 120, 200, 360])
def test_a_sphere_keeps_the_share_of_its_contrast_that_the_arc_covers(gang_model, arc_deg):
    spectra = gang_model.slice_spectra(Scan(arc_deg=arc_deg, views=89))
    assert spectra.integral(spectra.signals["uniform"]) / 4e-4 == pytest.approx(min(arc_deg / 180, 1), rel=0.005)
