import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from tomobench.analysis.quality import noise_power_spectrum
from tomobench.analysis.sources import load_images
from tomobench.core.errors import InputError
from tomobench.core.session import FrameKind
from tomobench.studies.importing import import_session

ANGLES_DEG = [-10, 0, 10] * 2
DOSES_UGY = [50, 100, 75, 50, 100, 75]
TRUTH = np.random.default_rng(0).uniform(0.5, 1, (2, 3, 12, 16))


@pytest.fixture
def scan(tmp_path):
    """An old folder: two realizations of three views at unequal doses, with darks, flats and a spreadsheet."""
    folder = tmp_path / "vieux scan é"
    folder.mkdir()
    gain = np.linspace(380, 420, 16)
    rows = ["dark1.tif;;", "flat1.tif;;120"]
    tifffile.imwrite(folder / "dark1.tif", np.full((12, 16), 500, np.uint16))
    tifffile.imwrite(folder / "flat1.tif", np.rint(np.full((12, 1), 120) * gain + 500).astype(np.uint16))
    for number, (image, angle, dose) in enumerate(zip(TRUTH.reshape(6, 12, 16), ANGLES_DEG, DOSES_UGY, strict=True)):
        tifffile.imwrite(folder / f"p{number * 3}.tif", np.rint(dose * gain * np.exp(-image) + 500).astype(np.uint16))
        rows.append(f"P{number * 3}.TIF;{angle},0;{dose}")
    (folder / "log.csv").write_text("\n".join(["File;Angle (°);Dose (µGy)", *reversed(rows)]), encoding="utf-8")
    return folder


def test_an_old_folder_becomes_line_integrals_with_its_geometry(cli, scan, tmp_path):
    geometry = ["--sad-mm", 600, "--sdd-mm", 900, "--pitch-mm", 0.2]
    info = cli("import", scan, "--table", scan / "log.csv", *geometry, "--out", tmp_path / "s", "--json").json
    assert info["complete"]
    assert [info["series"]["imported"][key] for key in ("frames", "air_kerma_per_realization_ugy")] == [6, 225]
    images = load_images(tmp_path / "s")
    assert_allclose([images.realization(0), images.realization(1)], TRUTH, atol=2e-4)
    assert_array_equal(images.angles_deg, [-10, 0, 10])
    assert images.geometry.magnification == 1.5
    assert cli("verify", tmp_path / "s").status == 0
    assert "nothing is ever overwritten" in cli("import", scan, "--out", tmp_path / "s").err


def test_rows_select_files(scan, tmp_path):
    session = import_session(scan, tmp_path / "s", table=scan / "log.csv", where={"Angle (°)": "10"})
    assert session.series["imported"].projections.shape == (2, 1)


def test_unequal_doses_need_the_flats_dose(scan, tmp_path):
    rows = [f"{angle},{dose / 8.764:.6f}" for angle, dose in zip(ANGLES_DEG[:3], DOSES_UGY, strict=False)]
    (scan / "log.csv").write_text("\n".join(["angle,exposure_mr", *rows]))
    options = {"table": scan / "log.csv", "views": 3}
    with pytest.raises(InputError, match="--flat-kerma-ugy"):
        import_session(scan, tmp_path / "s", **options)
    import_session(scan, tmp_path / "s", flat_kerma_ugy=120, **options)
    assert_allclose(load_images(tmp_path / "s").realization(1), TRUTH[1], atol=2e-4)


@pytest.mark.parametrize("dtype", ["float64", ">i4", "uint32"])
def test_pixels_are_stored_exactly(tmp_path, dtype):
    pixels = (TRUTH[0] * 2e9).astype(dtype)
    np.save(tmp_path / "a.npy", pixels)
    series = import_session(tmp_path / "a.npy", tmp_path / "s").series["imported"]
    assert_array_equal([series.read(slot) for slot in series.slots(FrameKind.PROJECTION)], pixels)


def test_repeats_at_each_angle_become_realizations(tmp_path):
    np.save(tmp_path / "a.npy", TRUTH.swapaxes(0, 1).reshape(6, 12, 16))
    np.savetxt(tmp_path / "angles.txt", [10, 10.01, 0, 0, -10, -10])
    import_session(tmp_path / "a.npy", tmp_path / "s", angles_deg=tmp_path / "angles.txt")
    assert_allclose(load_images(tmp_path / "s").realization(1), TRUTH[1], rtol=1e-6)


def test_a_bench_file_gives_geometry_flips_and_stage_direction(tmp_path):
    np.save(tmp_path / "a.npy", TRUTH)
    np.savetxt(tmp_path / "angles.txt", [0, 10, 20])
    geometry = "[geometry]\nsad_mm = 600\nsdd_mm = 900\nflip_columns = true\nstage_direction = -1\n"
    (tmp_path / "b.toml").write_text(geometry + "[panel]\nrows = 12\ncolumns = 16\npitch_mm = 0.2\n")
    import_session(tmp_path / "a.npy", tmp_path / "s", angles_deg=tmp_path / "angles.txt", bench=tmp_path / "b.toml")
    images = load_images(tmp_path / "s")
    assert_allclose(images.realization(0), TRUTH[0, :, :, ::-1], rtol=1e-6)
    assert (images.angles_deg.tolist(), images.pitch_mm) == ([0, -10, -20], 0.2)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("angle_deg\n1\n2\n", {}, "2 rows for 6 projections"),
        ("angle_deg\n1\n2\n3\n1\n2\n4\n", {}, "whole realizations"),
        ("angle\n0\n1\n2\n0\n1\n2\n", {}, "degrees or in radians"),
        ("dose\n" + "1\n" * 6, {}, "has no unit"),
        ("dose_ugy\n" + "0\n" * 6, {}, "above 0"),
        ("file,angle_deg\np0.tif,0\n", {}, "no row for .*p3.tif"),
        ("angle_deg\n" + "0\n" * 6, {"sad_mm": 600}, "Add --sdd-mm"),
        ("angle_deg\n" + "0\n" * 6, {"bench": "sim-park2010"}, "do not match the panel"),
    ],
)
def test_what_does_not_add_up_is_refused(scan, tmp_path, table, options, message):
    (scan / "log.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        import_session(scan, tmp_path / "s", table=scan / "log.csv", **options)
    assert not (tmp_path / "s").exists()


def test_a_missing_or_mismatched_flat_is_refused(scan, tmp_path):
    (scan / "flat1.tif").unlink()
    with pytest.raises(InputError, match="darks but no flats"):
        import_session(scan, tmp_path / "s")
    np.save(tmp_path / "open.npy", np.ones((6, 8)))
    with pytest.raises(InputError, match=r"open\.npy has frames of \(6, 8\)"):
        import_session(scan, tmp_path / "s", flats=tmp_path / "open.npy")


def test_a_nan_pixel_leaves_no_half_session(tmp_path):
    np.save(tmp_path / "a.npy", np.where(np.arange(3)[:, None, None] == 2, np.nan, TRUTH[0]))
    with pytest.raises(InputError, match=r"a\.npy has NaN"):
        import_session(tmp_path / "a.npy", tmp_path / "s")
    assert not any((tmp_path / "s").iterdir())


def test_patterns_that_a_shell_expanded_lose_no_dark_and_add_no_projection(scan, tmp_path):
    for copy, original in (("dark2", "dark1"), ("open1", "flat1"), ("open2", "flat1")):
        (scan / f"{copy}.tif").write_bytes((scan / f"{original}.tif").read_bytes())
    files, given = (
        [*scan.glob("p*.tif"), scan / "dark2.tif"],
        {"darks": scan / "dark1.tif", "flats": scan / "open1.tif"},
    )
    assert len(import_session(files, tmp_path / "s", **given).series["imported"].slots(FrameKind.DARK)) == 2
    for mixed in ([*files, scan / "open2.tif"], scan):
        with pytest.raises(InputError, match=r"open\d\.tif is among the projections"):
            import_session(mixed, tmp_path / "t", **given)


@pytest.mark.parametrize("with_flat", [True, False])
def test_floods_give_the_normalised_noise(tmp_path, with_flat):
    (tmp_path / "old").mkdir()
    rng, gain = np.random.default_rng(0), np.linspace(0.8, 1.2, 64)
    for name in ["dark", *(f"flood{number}" for number in range(8)), *["flat"] * with_flat]:
        np.save(tmp_path / "old" / name, 500 + gain * rng.poisson(2500 * (name != "dark"), (64, 64)))
    spectrum = noise_power_spectrum(import_session(tmp_path / "old", tmp_path / "s", pitch_mm=0.2))
    assert spectrum.variance == pytest.approx(1 / 2500, rel=0.03)


def test_frames_without_an_offset_need_no_darks(tmp_path):
    np.save(tmp_path / "a.npy", 900 * np.exp(-TRUTH[0]))
    np.save(tmp_path / "b.npy", np.full((12, 16), 900))
    options = {"flats": tmp_path / "b.npy", "no_darks": True, "angles_deg": [-10, 0, 10]}
    session = import_session(tmp_path / "a.npy", tmp_path / "s", **options)
    assert_allclose(load_images(session).realization(0), TRUTH[0], atol=1e-5)


def test_a_column_of_kv_left_empty_is_passed_over(scan, tmp_path):
    (scan / "log.csv").write_text("angle_deg,kv\n" + "-10,\n0,\n10,\n" * 2)
    assert load_images(import_session(scan, tmp_path / "s", table=scan / "log.csv")).kv is None


def test_a_list_of_files_is_a_stack(scan):
    assert load_images([str(path) for path in scan.glob("p*.tif")]).shape == (6, 1, 12, 16)
