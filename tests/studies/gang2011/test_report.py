"""The findings and the report, on real predictions. Made-up readings stand in for the minutes of acquisition."""

import json

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.cascade import TASKS, CascadeModel, MeasuredClutter, PowerLaw, Scan
from tomobench.analysis.statistics import Estimate
from tomobench.app.report import gang2011 as report
from tomobench.studies.afc import Design, Regions, build_study
from tomobench.studies.gang2011 import Comparison, GangStudy, claims, figure_6_surfaces
from tomobench.studies.gang2011.study import READERS, Reading, predicted_curves

ARCS_DEG = (10, 20, 40, 60, 90, 120, 160, 200, 240, 280, 320, 360)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    bench, frequency = load_bench("sim-gang2011"), np.geomspace(0.01, 1, 20)
    scans = {
        "step": [Scan(arc_deg=arc_deg, views=round(arc_deg / 0.45)) for arc_deg in ARCS_DEG],
        "views": [Scan(arc_deg=arc_deg, views=89) for arc_deg in ARCS_DEG],
    }
    curves, two = predicted_curves(scans, CascadeModel(bench)), Estimate(np.asarray(2.0), np.array([1.0, 3.0]))
    readings = [
        Reading(scheme, 40, task, np.eye(70), dict.fromkeys(READERS, two)) for scheme in scans for task in TASKS
    ]
    comparisons = [
        Comparison(40, 89, "uniform", "NPW", two, 2, 2, np.full((4, 3), 1.02)),
        Comparison(40, 89, "small", "NPWE", two, 2.5, 2.5),
    ]
    clutter = MeasuredClutter(frequency, 12 * PowerLaw().kappa * frequency ** -PowerLaw().beta)
    folder = tmp_path_factory.mktemp("session")
    return GangStudy(folder, scans, curves, curves, clutter, readings, comparisons, figure_6_surfaces(bench))


@pytest.mark.parametrize(
    ("words", "value", "holds"),
    [
        ("A_z rises monotonically", 0, True),
        ("saturation does not hide", 0.21, False),
        ("conspicuous below 30", 0.997, True),
        ("PWEi lies above", 112 / 120, False),
        ("recovery starts", 320, False),
        ("overlap at 200-320", 0.25, False),
        ("interleave at 360", 0.5, True),
        ("keeps gaining with views", 2, True),
        ("lies below (c) and (d)", 0.93 / 1.68, True),
        ("gain more from the arc", 3.6 / 3.8, False),
        ("Its kappa", 12, False),
        ("3D NPS within", 0.02, True),
        ("task 3's NPWE", 0.2, False),
    ],
)
def test_findings_match_an_independent_prototype(study, words, value, holds):
    (claim,) = (claim for claim in claims(study) if words in claim.text)
    assert (claim.value, claim.holds) == (pytest.approx(value, rel=0.02, abs=0.003), holds)


def test_the_command_writes_its_report(study, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "reproduce_gang2011", lambda *_, **__: study)
    result = cli("reproduce", "gang2011", "--out", tmp_path, "--json").json
    assert set(result["claims"][0]) == {"text", "value", "holds"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Simulated bench" in page and page.count("<img") == 8
    assert np.shape(json.loads((tmp_path / "results.json").read_text())["surfaces"]["dprime"]["gaussian-low"]) == (
        40,
        36,
    )


def test_nothing_is_acquired_over_a_session_or_for_an_unread_study(cli, tmp_path):
    regions = np.random.default_rng(0).standard_normal((30, 16, 16))
    build_study([Regions(regions[:6], regions[6:], "large", "views-040")], tmp_path / "study", design=Design())
    assert "no answers" in cli("reproduce", "gang2011", "--out", tmp_path, "--reader-study", tmp_path / "study").err
    (tmp_path / "session").mkdir()
    assert "never overwritten" in cli("reproduce", "gang2011", "--out", tmp_path).err
