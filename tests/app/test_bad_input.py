"""Bad input gets one message and status 2, and nothing is lost."""

import json
import os
import shlex
import shutil
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile

from tomobench.core.session.nxtomo import _COLUMNS
from tomobench.studies.importing import import_session

GEOMETRY = "--sad-mm 400 --sdd-mm 600 --pitch-mm 0.5"
SESSION = "'séance 1'"
ON_FILES = [
    "hotelling {} --signal signal.npy",
    "cho {} --signal signal.npy",
    "fourier {} --signal signal.npy --pitch-mm 1",
    "nps {} --pitch-mm 1",
    "mtf {} --pitch-mm 1",
    f"reconstruct {{}} --angles-deg angles.txt {GEOMETRY} --out v.npy",
]
ON_SESSIONS = [*ON_FILES, "info {}", "verify {}", "report {}", "dqe {}", "resume {}", "replay {} --out new"]
NOISE = np.random.default_rng(0).normal(size=(8, 24, 24))
HUGE = (10**6, 2048, 2048)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("données")
    (folder / "scan").mkdir()
    counts = {"dark": 0 * NOISE[0], "flat": 0 * NOISE[0] + 4000}
    counts |= {f"p{number}": 1000 + 30 * image for number, image in enumerate(NOISE)}
    for name, image in counts.items():
        tifffile.imwrite(folder / "scan" / f"{name}.tif", (100 + image).astype(np.uint16))
    (folder / "log.csv").write_text("dose_ugy\n" + "100\n110\n" * 4)
    import_session(folder / "scan", folder / "séance 1", table=folder / "log.csv", pitch_mm=0.5)
    np.save(folder / "noise.npy", NOISE)
    np.save(folder / "signal.npy", np.ones((3, 3)))
    np.savetxt(folder / "angles.txt", np.arange(8) * 45)
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "old data"))


@pytest.fixture
def refusal(cli):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(command):
        before, outcome = contents(), cli(*shlex.split(command))
        assert (outcome.status, outcome.out) == (2, ""), outcome.err
        assert contents() == before
        return outcome.err

    return run


@pytest.mark.parametrize("command", ON_FILES)
@pytest.mark.parametrize("value", [np.nan, -np.inf, np.finfo(np.float32).max, 1e300])
def test_a_pixel_that_is_no_measurement_is_located(refusal, command, value):
    images = NOISE.copy()
    images[5, 12, 11] = value
    np.save("bad.npy", images)
    assert "row 12, column 11" in refusal(command.format("bad.npy"))


@pytest.mark.parametrize("command", [*ON_SESSIONS, "nps {}/imported.h5"])
def test_a_newer_session_is_refused(refusal, command):
    journal = Path("séance 1/journal.jsonl")
    journal.write_text(journal.read_text().replace('"format_version":1', '"format_version":99'))
    assert "Upgrade tomobench" in refusal(command.format(SESSION))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("import scan/p* --flats scan/flat.tif --out new", "--no-darks"),
        ("import scan/p* --darks scan/dark.tif --out new", "no flats"),
        ("import scan/p* --darks scan/flat.tif --flats scan/dark.tif --out new", "swapped"),
        ("import scan/p* --darks scan/dark.tif --flats signal.npy --out new", "same crop"),
        ("import scan/dark.tif scan/flat.tif --out new", "no other images"),
        ("import scan --views 1000000000 --out new", "whole realizations"),
        ("import scan --kv nan --out new", "finite"),
        ("import scan --pitch-mm 1e300 --out new", "pitch_mm"),
        ("import scan --flat-kerma-ugy 5 --out new", "--table"),
        (f"import scan --out {SESSION}", "nothing is ever overwritten"),
        ("import scan --out noise.npy/new", "Check the path"),
        (f"reconstruct scan/p* --angles-deg angles.txt {GEOMETRY} --out v.npy", "counts, not line integrals"),
        ("hotelling scan/p* --pitch-mm 1", "falls between pixels"),
        ("hotelling noise.npy --signal scan/p*", "does not fit"),
        ("hotelling noise.npy --signal signal.npy --test-realizations 2", "--estimator holdout"),
        ("hotelling noise.npy --pitch-mm 1 --position-mm nan,0,0", "--position-mm"),
        ("nps noise.npy --pitch-mm 0", "pitch"),
        ("nps noise.npy --pitch-mm nan", "pitch"),
        ("nps noise.npy --pitch-mm 1 --band-per-mm -1,1", "from 0 up"),
        (f"nps {SESSION} --csv scan/p1.tif", "never overwritten"),
        (f"nps {SESSION} --csv log.csv", "not an earlier curve"),
        (f"nps {SESSION} --csv {SESSION}/journal.jsonl", "among a session's frames"),
        (ON_FILES[-1].format("noise.npy") + " --out scan/p1.tif", "never overwritten"),
        (ON_FILES[-1].format("noise.npy") + " --out noise.npy", "one of the inputs"),
        (ON_FILES[-1].format("noise.npy") + " --shape 99999,99999,99999", "8192"),
        ("predict --bench sim-gang2011 --arc-deg 40 --views 1000000000", "views"),
        ("run park2010-projection --bench sim-park2010 --set stirs=1000000000 --out new", "stirs"),
    ],
)
def test_the_cause_is_named(refusal, command, message):
    assert message in refusal(command)


def test_a_curve_replaces_an_earlier_one(cli):
    for pitch_mm in (1, 2):
        assert cli("nps", "noise.npy", "--pitch-mm", pitch_mm, "--csv", "nps.csv").status == 0
    assert np.loadtxt("nps.csv", delimiter=",", skiprows=1)[:, 0].max() <= 0.25


def test_one_file_of_a_session_keeps_its_doses(cli):
    assert cli("nps", "séance 1/imported.h5", "--json").json == cli("nps", "séance 1", "--json").json


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs POSIX permissions")
def test_a_read_only_session_is_analysed(cli):
    commands = [["verify"], ["resume"], ["nps"], ["hotelling", "--signal", "signal.npy"]]

    def results():
        return [cli(name, "séance 1", *options, "--json").json for name, *options in commands]

    expected, paths, user = results(), [Path("séance 1"), *Path("séance 1").iterdir()], os.geteuid()
    Path().chmod(0o755)
    for path in paths:
        path.chmod(0o555)
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        assert not os.access(paths[0], os.W_OK, effective_ids=True)
        assert results() == expected
    finally:
        os.seteuid(user)
        paths[0].chmod(0o755)


def write_huge(path):
    """A small file whose header claims terabytes."""
    match path.suffix:
        case ".npy":
            with path.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": HUGE})
        case ".npz":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(write_huge(Path("inner.npy")))
        case ".seq":
            path.write_bytes(struct.pack("<I12xIIII", 2048, 2048, 2048, 2, HUGE[0]).ljust(4096))
        case ".his":
            fields = 0x7000, 68, 100, 0, 32, 1, 1, 16000, 16000, 60000, 0, 0, 4
            path.write_bytes(struct.pack("<HHHIHHHHHHHdH99x", *fields))
        case ".tif":
            tifffile.imwrite(path, NOISE[0], description="ImageJ=1.11a\nimages=1000000000\n", metadata=None)
        case ".mat":
            scipy.io.savemat(path, {"x": NOISE})
            path.write_bytes(path.read_bytes().replace(struct.pack("<3i", *NOISE.shape), struct.pack("<3i", *HUGE)))
        case ".dcm":
            image = pydicom.Dataset()
            image.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
            image.set_pixel_data(np.zeros((8, 8), np.uint16), "MONOCHROME2", 12)
            image.compress(pydicom.uid.RLELossless)
            image.NumberOfFrames, image.Rows, image.Columns = HUGE
            image.save_as(path, enforce_file_format=True)
        case ".h5" | ".nx":
            with h5py.File(path, "w") as file:
                file.create_dataset("entry/instrument/detector/data", HUGE, "f4", chunks=(1, 64, 64))
                if path.suffix == ".nx":  # one frame marked invalid must not excuse the others
                    file["entry/instrument/detector/image_key"] = np.uint8(3) * (np.arange(HUGE[0]) == 0)
                    file["entry/sample/rotation_angle"] = np.zeros(HUGE[0], np.uint8)
    return path


@pytest.mark.parametrize("suffix", ["npy", "npz", "seq", "his", "tif", "mat", "dcm", "h5", "nx"])
def test_a_header_that_claims_terabytes_is_refused(refusal, suffix):
    path = write_huge(Path(f"huge.{suffix}"))
    assert path.name in refusal(f"import {path} --out new")
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "entry",
    [
        {"event": "exposing"},
        {"event": "exposing", "expected_ugy": "x"},
        {"event": "exposing", "expected_ugy": 1, "time_s": np.nan},
        {"event": "exposing", "expected_ugy": 1, "technique": [30]},
        {"event": "connected"},
        {"event": "world", "snapshot": {"ghosts": None}},
        {"event": []},
    ],
)
def test_a_damaged_journal_entry_is_located(refusal, entry):
    with Path("séance 1/journal.jsonl").open("a") as journal:
        print(json.dumps(entry), file=journal)
    assert "line 4 is damaged" in refusal(f"info {SESSION}")


@pytest.mark.parametrize(
    "change", [{"dtype": "x"}, {"frame_shape": [24]}, {"pitch_mm": -1}, {"series": []}, {"line_integrals": "no"}]
)
def test_a_damaged_journal_header_is_refused(refusal, change):
    journal = Path("séance 1/journal.jsonl")
    first, *rest = map(json.loads, journal.read_text().splitlines())
    first["header"] |= change
    journal.write_text("".join(json.dumps(entry) + "\n" for entry in (first, *rest)))
    assert "first line of its journal" in refusal(f"nps {SESSION}")


@pytest.mark.parametrize(("column", "value"), [("view", 99), ("view", -1), ("air_kerma_ugy", np.inf)])
def test_a_frame_with_impossible_facts_is_located(refusal, column, value):
    with h5py.File("séance 1/imported.h5", "a") as file:
        file[_COLUMNS[column]][5] = value
    assert "frame 5 has an impossible" in refusal(f"verify {SESSION}")
