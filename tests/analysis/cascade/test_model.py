from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.analysis.cascade import (
    GAUSSIAN_TASKS,
    TASKS,
    CascadeModel,
    MeasuredClutter,
    PowerLaw,
    Scan,
    detector_spectrum,
    object_task,
    sphere_task,
)
from tomobench.analysis.cascade.clutter import vane_overlap_mm
from tomobench.analysis.fourier import Display, image_observers
from tomobench.analysis.reconstruction import Grid, fdk
from tomobench.analysis.reconstruction import Scan as Views
from tomobench.core.errors import InputError

scans = st.builds(
    Scan, arc_deg=st.floats(0.01, 360), views=st.integers(1, 300), redundancy=st.sampled_from(["parker", "half"])
)


@pytest.fixture(scope="module")
def coarse(gang_bench):
    tasks = {**TASKS, "faint": sphere_task(3.2, 0.003)}
    return CascadeModel(gang_bench, tasks=tasks, field_mm=40)


@given(scan=scans)
def test_observers_keep_their_order_and_scale_with_contrast(coarse, scan):
    dprime = coarse.predict(scan).dprime
    for d in dprime.values():
        pairs = [("PW", "PWEi"), ("PWEi", "NPWEi"), ("PW", "NPW"), ("NPWE", "NPWEi")]
        assert all(d[better] * (1 + 1e-9) >= d[worse] > 0 for better, worse in pairs)
    assert [4 * d for d in dprime["faint"].values()] == pytest.approx(list(dprime["small"].values()))


@given(scan=scans)
def test_vane_overlap_equals_its_plain_sum(scan):
    fr = np.array([0.01, 0.2, 1.5])
    apart = (np.subtract.outer(scan.angles, scan.angles) + np.pi / 2) % np.pi - np.pi / 2
    plain = np.maximum(150 * np.sinc(150 * np.multiply.outer(fr, apart)) @ scan.weights, 0)[:, : scan.half]
    assert vane_overlap_mm(scan, 150, fr) == pytest.approx(plain, abs=1e-4 * plain.max())


def test_off_the_axis_opposed_views_no_longer_interleave():
    scan, fr, fan = Scan(arc_deg=360, views=31), np.array([0.02, 0.1, 0.3]), 0.04
    turn = np.subtract.outer(scan.angles, scan.angles)
    shifted = [turn + 2 * ray * (np.cos(turn) < 0) for ray in (np.arange(400) - 199.5) * fan / 200]
    apart = (np.array(shifted) + np.pi / 2) % np.pi - np.pi / 2
    plain = np.mean(150 * np.sinc(150 * np.multiply.outer(fr, apart)) @ scan.weights, axis=1)[:, : scan.half]
    assert vane_overlap_mm(scan, 150, fr, fan) == pytest.approx(plain, rel=0.01)
    assert plain[1, 0] > 1.3 * vane_overlap_mm(scan, 150, fr)[1, 0]


@pytest.mark.parametrize("arc_deg", [190, 275, 359])
def test_half_weights_add_up_to_pi(arc_deg):
    assert Scan(arc_deg=arc_deg, views=40, redundancy="half").weights.sum() == pytest.approx(np.pi, rel=0.01)


def test_an_own_object_equals_the_closed_form(gang_bench):
    cube = np.full((8, 8, 8), 0.0222)
    tasks = {"voxels": object_task(cube, voxel_mm=0.8), "flat": object_task(cube[:1, :1, :1], voxel_mm=6.4)}
    tasks["exact"] = replace(TASKS["cube"], terms=TASKS["cube"].terms[:1])  # without its sphere
    model, scan = CascadeModel(gang_bench, tasks=tasks, field_mm=66), Scan(arc_deg=200, views=45)
    for dprime in (model.predict(scan).dprime, model.volume_dprime(scan)):
        expected = list(dprime["exact"].values())
        assert list(dprime["voxels"].values()) == pytest.approx(expected, rel=0.01)
        assert list(dprime["flat"].values()) == pytest.approx(expected, rel=0.01)


def test_an_asymmetric_object_has_the_energy_that_fdk_gives_it(gang_bench):
    """Gaussian blobs off every axis, whose shadows are known, through the real FDK with an unblurred panel."""
    blobs = [((2.0, 1.0, -1.5), 0.01), ((-1.0, -0.5, 2.5), -0.006)]
    axis = (np.arange(41) - 20) * 0.4
    z, y, x = np.meshgrid(axis, axis, axis, indexing="ij", sparse=True)
    voxels = sum(peak * np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / 4.5) for (a, b, c), peak in blobs)
    sharp = gang_bench.panel.model_copy(update={"blur_mm2": 0, "csi_density_g_cm3": 25, "binning": 1})
    bench, scan = gang_bench.model_copy(update={"panel": sharp}), Scan(arc_deg=100, views=25)
    model = CascadeModel(bench, tasks={"blobs": object_task(voxels, voxel_mm=0.4)}, field_mm=66)
    geometry, angles_deg = bench.frame_geometry, np.degrees(scan.angles)

    def shadow(view):
        total = 0
        for centre, peak in blobs:
            row, column = geometry.project(centre, angles_deg[view])
            squares = (geometry.rows_mm(96)[:, None] - row) ** 2 + (geometry.columns_mm(300) - column) ** 2
            total = total + peak * np.sqrt(4.5 * np.pi) * np.exp(-squares / geometry.magnification**2 / 4.5)
        return total.astype(np.float32)

    image = fdk(Views(shadow, (96, 300), angles_deg, geometry), [Grid((80, 1, 256), 0.26)])[0]
    spectra = model.slice_spectra(scan)
    assert spectra.integral(spectra.signals["blobs"] ** 2) == pytest.approx(np.sum(image**2) * 0.26**2, rel=0.03)


@pytest.mark.parametrize("voxel_mm", [0.26, 0.52, 1.3])
def test_variance_is_the_same_in_slice_and_volume_at_any_voxel_size(gang_bench, gang_model, voxel_mm):
    model, scan = CascadeModel(gang_bench, voxel_mm=voxel_mm, tasks={}, field_mm=40), Scan(arc_deg=200, views=60)
    variance = gang_model.predict(scan).noise_sd_per_mm ** 2
    assert model.predict(scan).noise_sd_per_mm ** 2 == pytest.approx(variance, rel=0.01)
    assert model.volume_nps(scan, 16).mean() / voxel_mm**3 == pytest.approx(variance, rel=0.01)


def test_3d_prewhitening_in_quantum_noise_is_the_sum_over_projections(gang_bench):
    """Reconstruction loses nothing for PW: d' squared is that of one projection times the views."""
    model = CascadeModel(gang_bench, tasks={"a": GAUSSIAN_TASKS["gaussian-uniform"]})
    f, magnification = np.fft.fftfreq(128, model.chain.pitch_mm), gang_bench.geometry.magnification
    on_panel = f / magnification
    panel = model.chain.panel
    shadow = np.fft.ifft2(model.tasks["a"].magnitude(f[:, None], 0, f) * panel.mtf(on_panel[:, None], on_panel)).real
    nps = panel.nnps(on_panel[:, None], on_panel) / magnification**2
    single = image_observers(shadow / model.chain.pitch_mm**2, nps, pitch_mm=model.chain.pitch_mm)["PW"].dprime
    for arc_deg in (40, 360):
        scan = Scan(arc_deg=arc_deg, views=90)
        assert model.volume_dprime(scan)["a"]["PW"] == pytest.approx(single * 90**0.5, rel=0.01)
        assert model.predict(scan).dprime["a"]["PW"] < single * 90**0.5


def test_generalized_neq_is_the_views_neq_until_clutter_lowers_it(gang_bench, gang_model):
    scan, clean = Scan(arc_deg=360, views=200), CascadeModel(gang_bench, clutter=PowerLaw(kappa=0), tasks={})
    panel, magnification = clean.chain.panel, gang_bench.geometry.magnification
    expected = 200 * magnification**2 * panel.fluence_per_mm2 * panel.dqe(clean.grid.folded / magnification)
    assert clean.wedge(scan).generalized_neq[:, 0] == pytest.approx(expected, rel=0.01)
    assert gang_model.wedge(scan).generalized_neq[5, 0] < expected[5] / 100


def test_a_table_of_the_power_law_gives_the_power_law(gang_bench, gang_model, cli, tmp_path):
    f = np.geomspace(0.001, 3, 100)
    rows = "\n".join(f"{a},{b}" for a, b in zip(f, PowerLaw()(f), strict=True))
    (tmp_path / "clutter.csv").write_text("frequency_per_mm,nps\n" + rows)
    options = "--bench", "sim-gang2011", "--arc-deg", 40, "--views", 89, "--clutter", tmp_path / "clutter.csv"
    expected = gang_model.predict(Scan(arc_deg=40, views=89)).dprime["large"]
    assert cli("predict", *options, "--json").json["dprime"]["large"] == pytest.approx(expected, rel=0.002)


def test_dose_and_display_reach_the_result(gang_bench, gang_model):
    scan = Scan(arc_deg=40, views=89)
    stronger = CascadeModel(gang_bench, spectrum=detector_spectrum(gang_bench, air_kerma_ugy=4 * 0.066 * 8.764))
    gain = stronger.predict(scan).dprime["uniform"]["NPW"] / gang_model.predict(scan).dprime["uniform"]["NPW"]
    assert 2 < gain < 2.03  # the electronic noise counts for less
    zoomed = [CascadeModel(gang_bench, display=Display(zoom=zoom)).predict(scan) for zoom in (0.5, 2)]
    assert [one.dprime["large"]["NPWEi"] for one in zoomed] == pytest.approx([3.5, 5.4], rel=0.03)


def test_a_surface_holds_the_single_predictions(coarse):
    surface = coarse.surface([20, 200, 300], [30, 90], redundancy="half")
    single = coarse.predict(Scan(arc_deg=200, views=90, redundancy="half"))
    assert surface["cube"].shape == (2, 3)
    assert surface["cube"][1, 1] == pytest.approx(single.dprime["cube"]["NPWEi"])


def test_the_gaussian_tasks_have_equal_power():
    f = np.linspace(0, 2, 4000)
    powers = [np.trapezoid(4 * np.pi * f**2 * task.magnitude(f, 0, 0) ** 2, f) for task in GAUSSIAN_TASKS.values()]
    assert powers == pytest.approx([1e-3] * 4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--arc-deg", 400), "arc_deg"),
        (("--arc-deg", "nan"), "arc_deg"),
        (("--views", 10**9), "views"),
        (("--task", "smal"), "Did you mean small"),
        (("--voxel-mm", 50), "bin the panel"),
        (("--detector-mr", 0), "above 0"),
        (("--detector-mr", 1, "--detector-ugy", 1), "Keep one"),
        (("--off-axis-mm", -1), "off the axis"),
        (("--kappa", -1), "kappa"),
        (("--zoom", 0), "zoom"),
        (("--filter", "shepp"), "hann"),
        (("--depth-mm", 0), "10000 mm"),
        (("--object-voxel-mm", 1), "Give both"),
    ],
)
def test_bad_options_are_refused_in_words(cli, options, words):
    outcome = cli("predict", "--bench", "sim-gang2011", "--arc-deg", 40, "--views", 89, *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err


@pytest.mark.parametrize(
    "voxels", [np.ones((4, 4)), np.zeros((4, 4, 4)), np.full((2, 2, 2), np.nan), np.ones((1, 1, 200))]
)
def test_bad_objects_are_refused(voxels):
    with pytest.raises(InputError, match="An object"):
        object_task(voxels, voxel_mm=1)


@pytest.mark.parametrize(("f", "power"), [([0.2, 0.1], [1, 1]), ([0, 0.1], [1, 1]), ([0.1, 0.2], [1, 0]), ([0.1], [1])])
def test_bad_clutter_tables_are_refused(f, power):
    with pytest.raises(InputError, match="clutter spectrum"):
        MeasuredClutter(np.array(f), np.array(power))
