import numpy as np
import pytest
from scipy import special

from tomobench.core.geometry import Geometry
from tomobench.core.physics import sphere_paths_mm

GEOMETRY = ("--sad-mm", 400, "--sdd-mm", 600, "--pitch-mm", 1.5)


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    geometry, angles = Geometry(sad_mm=400, sdd_mm=600, pitch_mm=1.5), np.arange(0, 360, 6)
    np.save("views.npy", [0.02 * sphere_paths_mm((3, -2, 1), 20, geometry, (48, 48), angle_deg=t) for t in angles])
    np.savetxt("angles.txt", angles, header="angle")
    return "reconstruct", "views.npy", "--angles-deg", "angles.txt", *GEOMETRY


def test_a_sphere_is_reconstructed_previewed_and_measured(cli, scan, tmp_path):
    result = cli(*scan, "--voxel-mm", 1, "--shape", "41,43,45", "--out", "v.npy", "--json").json
    assert (result["weighting"], result["units"], result["reconstruct_s"] > 0) == ("full turn", "1/mm", True)
    assert np.load("v.npy")[21, 19, 25] == pytest.approx(0.02, rel=0.01)
    assert (tmp_path / result["preview"]).read_bytes().startswith(b"\x89PNG")
    blur = cli("mtf", "v.npy", "--pitch-mm", 1, "--target", "sphere", "--plot", "mtf.svg", "--json").json
    hann_and_interpolation = np.cos(np.pi * 0.25) ** 2 * np.sinc(0.25) ** 2
    assert np.interp(0.25, blur["frequency_per_mm"], blur["mtf"]) == pytest.approx(hann_and_interpolation, abs=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--out", "views.npy"), "one of the inputs"),
        (("--out", "v.png"), ".npy, .tif"),
        (("--shape", "4,4"), "--shape 64,256,256"),
        (("--shape", "0,4,4"), "each from 1"),
        (("--shape", "9000,9000,9000"), "each from 1"),
        (("--voxel-mm", "nan"), "voxel size"),
        (("--voxel-mm", 50, "--shape", "1,64,64"), "the source circles"),
        (("--sad-mm", 700), "swapped"),
        (("--binning", 100), "cannot be binned"),
        (("--realization", 1), "realizations 0 to 0"),
        (("--water-per-mm", 0), "Water"),
    ],
)
def test_bad_options_are_refused_and_write_nothing(cli, scan, tmp_path, options, cause):
    outcome = cli(*scan, "--out", "v.npy", *options)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["angles.txt", "views.npy"]


def test_missing_or_mismatched_geometry_is_named(cli, scan):
    assert "--sad-mm, --sdd-mm, --pitch-mm, --angles-deg" in cli("reconstruct", "views.npy", "--out", "v.npy").err
    np.savetxt("angles.txt", np.arange(59))
    assert "60 views of 48 by 48 pixels, but there are 59 angles" in cli(*scan, "--out", "v.npy").err


@pytest.mark.parametrize(("flags", "level"), [((), 0.25), (("--volume",), 0.125)])
def test_nps_of_white_images_and_volumes(cli, tmp_path, flags, level):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).standard_normal((48, 48, 48)))
    files = "--csv", tmp_path / "nps.csv", "--plot", tmp_path / "nps.png"
    result = cli("nps", tmp_path / "noise.npy", "--pitch-mm", 0.5, *flags, *files, "--json").json
    assert result["frequency_per_mm"][-1] == pytest.approx(1)
    assert np.mean(result["nps"][4:]) == pytest.approx(level, rel=0.03)
    assert np.loadtxt(tmp_path / "nps.csv", delimiter=",", skiprows=1, usecols=1) == pytest.approx(result["nps"])


def test_mtf_prints_a_table(cli, tmp_path):
    rows, columns = np.indices((96, 96))
    np.save(tmp_path / "edge.npy", special.ndtr(rows - 40 - 0.05 * columns))
    printed = cli("mtf", tmp_path / "edge.npy", "--pitch-mm", 0.1).out
    assert "MTF (vertical)" in printed
    assert "50% at 1.88 /mm" in printed
