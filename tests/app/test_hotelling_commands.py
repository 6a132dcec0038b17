import csv

import numpy as np
import pytest

from tomobench.studies.running import run


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    signal = np.exp(-np.sum((np.indices((9, 9)) - 4) ** 2, axis=0) / 6) / 2
    np.save("images.npy", rng.standard_normal((40, 2, 63, 63)))
    np.save("present.npy", rng.standard_normal((40, 2, 63, 63)) + np.pad(signal, 27))
    np.save("signal.npy", signal)
    return np.sqrt(2) * np.linalg.norm(signal)


@pytest.mark.parametrize("estimator", ["stationary", "sample", "holdout"])
def test_a_signal_gives_plain_numbers(cli, files, estimator):
    result = cli("hotelling", "images.npy", "--signal", "signal.npy", "--estimator", estimator, "--json").json
    assert result["estimator"] == estimator
    assert result["snr_ci"][0] < result["snr"] < result["snr_ci"][1]
    assert result["snr"] == pytest.approx(files, rel=0.15)
    assert 0.85 < result["auc"] < 0.98


def test_channels_and_their_roc_curve(cli, files):
    known = cli("cho", "images.npy", "--signal", "signal.npy", "--roc", "roc.csv", "--json").json
    assert known["snr"] == pytest.approx(files, rel=0.05)
    with open("roc.csv", encoding="utf-8-sig") as file:  # noqa: PTH123
        points = np.array([row[2:] for row in list(csv.reader(file))[1:]], float)
    assert np.trapezoid(points[:, 1], points[:, 0]) == pytest.approx(known["auc"], abs=0.002)
    measured = cli(
        "cho", "images.npy", "--present", "present.npy", "--region", 15, "--combine", "summed", "--json"
    ).json
    assert measured["snr_ci"][0] < files < measured["snr_ci"][1]


def test_a_session_gives_every_series_and_their_paired_ratio(cli, tmp_path):
    small = {"stirs": 5, "darks": 3, "flats": 3, "crop": {"rows": 120, "columns": 120}}
    run("park2010-projection", "sim-park2010", tmp_path / "session", overrides=small)
    arguments = ("hotelling", tmp_path / "session", "--diameters-mm", "1,2", "--region", 17)
    result = cli(*arguments, "--json").json
    assert list(result["series"]) == ["mammography", "dbt"]
    assert result["ratios"][0]["ratio"] == pytest.approx([1.67, 1.67], abs=0.1)
    text = cli(*arguments).out
    assert all(words in text for words in ("3.00 times the dose", "blurred", "dose and calibration", "simulated"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hotelling", "images.npy"], "--pitch-mm"),
        (["hotelling", "images.npy", "--pitch-mm", "0.01"], "does not fit"),
        (["hotelling", "images.npy", "--pitch-mm", "0.2", "--diameters-mm", "1;2"], "commas"),
        (["hotelling", "images.npy", "--pitch-mm", "0.2", "--position-mm", "1,2,3"], "on the axis"),
        (["hotelling", "images.npy", "--signal", "signal.npy", "--amplitude", "2"], "Leave out"),
        (["hotelling", "images.npy", "--signal", "signal.npy", "--roc", "images.npy"], "already exists"),
        (["cho", "images.npy", "--signal", "signal.npy", "--present", "present.npy"], "Leave out"),
        (["cho", "images.npy", "--signal", "signal.npy", "--count", "0"], "count"),
    ],
)
def test_bad_input_is_one_message(cli, files, arguments, message):
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
