import itertools

import numpy as np
import pytest

from tomobench.analysis.readers import Ratings, read_ratings, reader_study_auc
from tomobench.analysis.statistics import delong
from tomobench.core.errors import InputError
from tomobench.core.tables import read_table

VIPER = ["reader=readerID", "case=caseID", "modality=modalityID", "truth=cancerStatus455"]


def viper(cli, folder, study):
    options = [word for pair in VIPER for word in ("--column", pair)]
    return cli("readers", folder / "viper/viperObs.csv", *options, "--where", f"subStudyLabel={study}", "--json").json


@pytest.mark.parametrize("study", ["screeningLowP", "challengeHighP"])
def test_viper_matches_imrmc(cli, outside_data, study):
    found = viper(cli, outside_data, study)
    names = ["AUCA", "varAUCA", "dfBDG", "AUCAminusAUCB", "varAUCAminusAUCB"]
    table = read_table(outside_data / f"viper/iMRMC_Ustat_{study}.csv", names)
    for key, column in (("auc", "AUCA"), ("auc_variance", "varAUCA"), ("auc_dof", "dfBDG")):
        assert [found[key]["FFDM"], found[key]["SFM"]] == pytest.approx(table.numbers(column)[:2], rel=1e-9)
    expected = [table.subset([2]).numbers(column)[0] for column in ("AUCAminusAUCB", "varAUCAminusAUCB", "dfBDG")]
    assert [found["difference"], found["difference_se"] ** 2, found["difference_dof"]] == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("study", ["screeningMedP", "screeningHighP", "challengeMedP"])
def test_the_other_viper_studies_run(cli, outside_data, study):
    found = viper(cli, outside_data, study)
    assert not found["fully_crossed"]
    assert abs(found["difference"]) < 0.1
    assert 0.01 < found["difference_se"] < 0.05


def test_the_variance_is_the_u_statistic_by_its_definition():
    rng = np.random.default_rng(1)
    truth = np.arange(9) >= 5
    scores = np.where(rng.random((2, 3, 9)) < 0.2, np.nan, rng.integers(0, 4, (2, 3, 9)) + truth)
    successes = [
        {
            (r, a, p): (np.sign(one[r, p] - one[r, a]) + 1) / 2
            for r, a, p in itertools.product(range(3), range(5), range(5, 9))
            if np.isfinite(one[r, [a, p]]).all()
        }
        for one in scores
    ]

    def covariance(first, second):
        pairs = [first[i] * second[j] for i in first for j in second if all(np.not_equal(i, j))]
        return np.mean(list(first.values())) * np.mean(list(second.values())) - np.mean(pairs)

    a, b = successes
    result = reader_study_auc(Ratings(["A", "B"], list("xyz"), scores, truth))
    assert result.auc["A"].value == pytest.approx(np.mean(list(a.values())))
    assert result.differences["A", "B"].variance == pytest.approx(
        covariance(a, a) + covariance(b, b) - 2 * covariance(a, b)
    )


def test_one_reader_gets_the_variance_over_cases():
    truth = np.arange(3000) >= 1500
    scores = np.random.default_rng(0).normal(size=3000) + truth
    found = reader_study_auc(Ratings(["A"], ["x"], scores[None, None], truth)).auc["A"]
    assert (found.value, found.variance) == pytest.approx(delong(scores[~truth], scores[truth]), rel=2e-3)


def test_perfect_readers_get_no_interval(cli, tmp_path):
    rows = [f"{reader},{case},{case % 2},{case % 2}" for reader in "xy" for case in range(6)]
    (tmp_path / "a.csv").write_text("\n".join(["reader,case,truth,score", *rows]))
    assert cli("readers", tmp_path / "a.csv", "--json").json["auc_ci"] == {"all": [None, None]}
    assert "needs more readers or cases" in cli("readers", tmp_path / "a.csv").out


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("X,1,A,0,7", "line 4.*already rated.*line 2"),
        ("y,1,A,1,7", "another truth on line 2"),
        ("y,3,A,2,7", "neither 0 nor 1"),
        ("x,3,A,1,7", "two or more"),
        ("xx,3,A,1,7", "Reader xx rated only present"),
    ],
)
def test_inconsistent_ratings_are_refused(tmp_path, row, message):
    (tmp_path / "a.csv").write_text(f"reader,case,modality,truth,score\nx,1,A,0,5\nx,2,A,1,6\n{row}\n")
    with pytest.raises(InputError, match=message):
        reader_study_auc(read_ratings(tmp_path / "a.csv"))
