from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile

from tomobench.analysis.reconstruction import estimate_axis, load_scan, pipeline, reconstruct
from tomobench.core.errors import InputError
from tomobench.core.formats import read_stack

TURN = np.arange(0, 360, 3.0)
SPHERE = ((22.0, -13.0, 5.0), 16.0, 0.02)
BODY = [((0, 0, 0), 70, 0.02), ((15, 8, 0), 14, 0.02)]


def centre_and_value(result, value_radius_mm=4):
    z, y, x = np.meshgrid(*result.grid.axes_mm, indexing="ij")
    weights = np.maximum(result.volume - result.volume.max() / 4, 0)
    centre = [np.average(axis, weights=weights) for axis in (x, y, z)]
    inner = np.linalg.norm(np.stack([x, y, z], axis=-1) - SPHERE[0], axis=-1) < value_radius_mm
    return centre, result.volume[inner].mean()


@pytest.mark.parametrize(
    "angles",
    [
        TURN,
        np.arange(0, 361, 3.0),
        TURN[::-1] + np.random.default_rng(0).uniform(-1, 1, 120),
        np.arange(0, 720, 6.0),
        np.arange(-100, 100, 2.0) % 360,
        np.arange(290, 10, -2.0),
    ],
    ids=["turn", "0 and 360", "uneven and descending", "two turns", "200 through zero", "280 descending"],
)
@pytest.mark.parametrize("filter", ["ramp", "hann"])
def test_an_off_centre_sphere_has_its_place_and_attenuation(sphere_scan, angles, filter):
    scan = sphere_scan([SPHERE], angles, row_offset_mm=4, column_offset_mm=-3)
    centre, value = centre_and_value(reconstruct(scan, shape=(25, 26, 27), centre_mm=(20, -12, 4), filter=filter))
    assert centre == pytest.approx(SPHERE[0], abs=0.05)
    assert value == pytest.approx(0.02, rel=0.005)


@pytest.mark.parametrize("arc_deg", [10, 40, 120])
def test_a_limited_arc_gives_its_share_of_the_attenuation(sphere_scan, arc_deg):
    scan = sphere_scan([((0, 0, 0), 30, 0.02)], (np.arange(21) - 10) * arc_deg / 21)
    assert reconstruct(scan, shape=(1, 1, 1)).volume.item() == pytest.approx(0.02 * arc_deg / 180, rel=0.01)


def test_binning_keeps_the_place_with_pixels_left_over(sphere_scan):
    result = reconstruct(sphere_scan([SPHERE], TURN, shape=(49, 97)), binning=2)
    centre, value = centre_and_value(result)
    assert result.grid.voxel_mm == pytest.approx(2)
    assert centre == pytest.approx(SPHERE[0], abs=0.1)
    assert value == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize(("mu", "tolerance"), [(0.02, 0.01), (0.03, 0.06)])
def test_a_truncated_object_keeps_its_attenuation(sphere_scan, mu, tolerance):
    scan = sphere_scan([((6, 0, 0), 130, mu)], TURN, shape=(2, 96), sad_mm=900)
    extended, cut = (reconstruct(scan, shape=(1, 1, 85), extend_truncated=on).volume for on in (True, False))
    assert extended == pytest.approx(mu, rel=tolerance)
    assert cut.max() > 1.5 * mu


@pytest.mark.parametrize("offset_mm", [-50, 50])
def test_a_detector_set_to_one_side_sees_a_wider_object(sphere_scan, offset_mm):
    scan = sphere_scan([((0, 0, 0), 140, 0.02)], TURN, shape=(2, 96), column_offset_mm=offset_mm)
    assert reconstruct(scan, shape=(1, 1, 125)).volume == pytest.approx(0.02, rel=0.01)


@pytest.mark.parametrize("offset_mm", [0.4, -3.3, 11.0, -40.0])
def test_the_axis_is_found_in_noisy_views(sphere_scan, offset_mm):
    scan = sphere_scan(BODY, TURN, shape=(6, 96), column_offset_mm=offset_mm)
    noise = np.random.default_rng(0).normal(0, 0.02, (120, 6, 96))
    views = np.array([scan.read(view) for view in range(120)]) + noise
    unaligned = load_scan(views, angles_deg=TURN, sad_mm=400, sdd_mm=600, pitch_mm=1.5)
    assert estimate_axis(unaligned).column_offset_mm == pytest.approx(offset_mm, abs=0.15)


def test_a_clear_misalignment_is_corrected_and_noise_is_left_alone(sphere_scan):
    scan = sphere_scan(BODY, TURN, shape=(6, 96), column_offset_mm=4.0)
    aligned, found = (reconstruct(one, shape=(1, 70, 70)).volume for one in (scan, scan.with_column_offset(0)))
    assert found == pytest.approx(aligned, abs=5e-4)
    for views in (np.random.default_rng(0).normal(0, 0.01, (120, 6, 96)), np.zeros((120, 6, 96))):
        result = reconstruct(load_scan(views, angles_deg=TURN, sad_mm=400, sdd_mm=600, pitch_mm=1.5))
        assert (result.axis, result.scan.geometry.column_offset_mm) == (None, 0)


def test_counts_and_a_reversed_stage_are_pointed_out(sphere_scan):
    scan = sphere_scan([SPHERE], TURN, sad_mm=150)
    assert reconstruct(scan, shape=(1, 4, 4)).notes == ()
    assert "other way" in reconstruct(replace(scan, angles_deg=-TURN), shape=(1, 4, 4)).notes[0]
    counts = replace(scan, read=lambda view: 9000 * np.exp(-scan.read(view)))
    assert "counts" in reconstruct(counts, shape=(1, 4, 4)).notes[0]


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".h5"])
def test_slabs_in_a_file_equal_the_whole_volume(sphere_scan, tmp_path, monkeypatch, suffix):
    scan, out = sphere_scan(BODY, TURN[::4]), tmp_path / f"volume{suffix}"
    whole = reconstruct(scan, shape=(23, 3, 4), voxel_mm=2.0)
    monkeypatch.setattr(pipeline, "SLAB_VOXELS", 60)
    written = reconstruct(scan, shape=(23, 3, 4), voxel_mm=2.0, water_per_mm=0.02, out=out)
    read = {".npy": np.load, ".tif": tifffile.imread, ".h5": lambda path: h5py.File(path)["volume"][()]}[suffix]
    assert read(out) == pytest.approx(1000 * (whole.volume / 0.02 - 1), abs=0.05)
    assert np.array_equal(written.central_slices[0], read(out)[11])
    assert reconstruct(scan, shape=(23, 3, 4), voxel_mm=2.0).volume == pytest.approx(whole.volume, abs=1e-6)
    assert list(tmp_path.iterdir()) == [out]


def test_a_failure_leaves_an_older_volume_as_it_was(tmp_path):
    views, out = np.zeros((9, 8, 8)), tmp_path / "volume.npy"
    views[5, 4, 4] = np.nan
    out.write_bytes(b"older")
    with pytest.raises(InputError, match="view 5 has NaN"):
        reconstruct(load_scan(views, angles_deg=np.arange(9) * 5, sad_mm=400, sdd_mm=600, pitch_mm=1), out=out)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"older"]


def test_the_helsinki_scan_matches_its_organisers_image(outside_data):
    folder = outside_data / "htc2022"
    angles = np.arange(721) / 2
    scan = load_scan(folder / "htc2022_ta_full.mat", angles_deg=angles, sad_mm=410.66, sdd_mm=553.74, pitch_mm=0.2)
    (image,) = reconstruct(scan, shape=(1, 512, 512), voxel_mm=0.148322, filter="ramp").volume
    theirs = np.asarray(read_stack(folder / "htc2022_ta_full_recon_fbp.mat").pixels)[::-1]
    assert np.corrcoef(image.ravel(), theirs.ravel())[0, 1] > 0.9999
    assert np.median(image[image > 0.02]) == pytest.approx(0.0327, rel=0.005)
