import json

import pytest


def test_a_quick_reproduction_shows_the_papers_trends_and_its_estimators_bias(cli, tmp_path):
    result = cli("reproduce", "park2010", "--quick", "--out", tmp_path, "--json").json
    ratios = result["dbt_over_mammography"]
    assert ratios["stationary"]["projection"] == pytest.approx(1.67, abs=0.05)
    assert ratios["sample"]["projection"] == pytest.approx(ratios["stationary"]["projection"], abs=0.07)
    assert ratios["holdout"]["projection"] < ratios["stationary"]["projection"] - 0.1
    assert 1 < ratios["stationary"]["modality"] < ratios["stationary"]["modality_equal_totals"]
    verdicts = [claim["holds"] for claim in result["claims"] if "without its bias" in claim["text"]]
    assert verdicts == [True, True, True, True, False, False, False]

    saved = json.loads((tmp_path / "results.json").read_text())
    assert len((tmp_path / "snr.csv").read_text().splitlines()) == len(saved["snr"]) + 1
    doses = {
        row["series"]: row["dose_ratio"]
        for row in saved["ratios"]
        if row["over"] == "mammography" and row["isodose"] == "modality"
    }
    assert (doses["dbt"], doses["dbt-equal"]) == pytest.approx((0.945, 1), abs=0.01)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f"Fig. {number}." in page for number in range(6, 15))

    again = cli("reproduce", "park2010", "--quick", "--out", tmp_path)
    assert again.status == 2
    assert "already exists" in again.err
