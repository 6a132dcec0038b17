import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.quality import fit_panel
from tomobench.core.physics import panel_model
from tomobench.studies.detector_qc import measure_detector
from tomobench.studies.running import run

PANEL = {"blur_mm2": 0.8, "csi_g_cm2": 0.1, "additive_noise_electrons": 3000, "electrons_per_count": 200}


@pytest.fixture(scope="module")
def bench():
    return load_bench("sim-park2010", {f"panel.{key}": value for key, value in PANEL.items()})


@pytest.fixture(scope="module")
def session(bench, tmp_path_factory):
    smaller = {"crop.rows": 256, "crop.columns": 256, "series.flood.repeats": 32, "darks": 6}
    return run("detector-qc", bench, tmp_path_factory.mktemp("qc") / "session", overrides=smaller).folder


def test_the_simulated_bench_measures_as_its_panel_model(bench, session):
    quality = measure_detector(session)
    measured, model = quality.efficiency, panel_model(bench.panel, quality.spectrum)
    frequency = measured.frequency_per_mm
    assert measured.mtf == pytest.approx(model.mtf(frequency), rel=0.03)
    for ratio in (measured.nnps_mm2 / model.nnps(frequency), measured.dqe / model.dqe(frequency)):
        assert [band.mean() for band in np.array_split(ratio, 4)] == pytest.approx([1] * 4, abs=0.03)


def test_the_fit_finds_the_panel_from_another_panels_values(bench, session):
    quality = measure_detector(session)
    counts = panel_model(bench.panel, quality.spectrum).mean_electrons / 200
    fit = fit_panel(
        quality.efficiency,
        load_bench("sim-park2010").panel,
        quality.spectrum,
        signal_counts=counts,
        dark_noise_counts=15,
    )
    for values in (fit.values, quality.fit.values):
        assert {key: values[key] for key in PANEL} == pytest.approx(PANEL, rel=0.05)


def test_saving_keeps_the_rest_of_the_bench_file(cli, session, tmp_path):
    path = tmp_path / "bench.toml"
    before = '# Room 12\nbase = "sim-park2010"\n[Panel]  # ours\nBlur_mm2 = 0.3  # a guess\n[limits]\nmax_kv = 45\n'
    path.write_text(before, newline="\r\n")
    result = cli("dqe", session, "--save-panel", path, "--plot", tmp_path / "dqe.png", "--json").json
    assert len(result["dqe"]) == len(result["frequency_per_mm"]) > 20
    saved = load_bench(path)
    assert {key: getattr(saved.panel, key) for key in result["panel"]} == result["panel"]
    assert saved.limits.max_kv == 45
    assert all(text in path.read_bytes() for text in (b"# Room 12\r\n", b"# ours\r\n", b"# a guess\r\n"))


@pytest.mark.parametrize(
    ("text", "cause"), [('base = "sim-park2010"\npanel.pitch_mm = 0.1', "differs"), (None, "not a file")]
)
def test_a_fit_is_not_saved_into_another_bench(cli, session, tmp_path, text, cause):
    path = tmp_path / "bench.toml"
    if text:
        path.write_text(text)
    outcome = cli("dqe", session, "--save-panel", path)
    assert (outcome.status, cause in outcome.err) == (2, True)
    assert (path.read_text() if path.exists() else None) == text


def test_nps_and_mtf_pick_their_series(cli, session):
    assert cli("nps", session, "--json").json["regions"] == 32
    assert "slanted by 2.50" in cli("mtf", session, "--json").json["target"]
    assert "no clear edge" in cli("mtf", session, "--series", "flood").err
    assert "--flood: flood, edge" in cli("dqe", session, "--flood", "other").err
