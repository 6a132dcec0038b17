import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.analysis import statistics

RATINGS = st.lists(st.integers(0, 6), min_size=2, max_size=25).map(np.array)


@given(RATINGS, RATINGS)
def test_wilcoxon_counts_pairs_and_is_the_area_under_the_curve(absent, present):
    auc = statistics.wilcoxon_auc(absent, present)
    assert auc.value == pytest.approx(np.mean(np.sign(np.subtract.outer(present, absent)) + 1) / 2)
    assert auc.value == pytest.approx(np.trapezoid(*statistics.roc_curve(absent, present)[::-1]))
    assert 0 <= auc.ci[0] <= auc.value + 1e-12
    assert auc.value - 1e-12 <= auc.ci[1] <= 1


def test_repeating_each_owners_score_adds_no_precision():
    absent, present = np.random.default_rng(0).normal([[0], [1]], 1, (2, 300))
    owners = np.arange(300).repeat(5)
    repeated = statistics.clustered_auc(absent.repeat(5), present.repeat(5), owners, owners + 300)
    np.testing.assert_allclose(repeated.ci, statistics.wilcoxon_auc(absent, present).ci, atol=2e-4)


@given(st.integers(3, 12), st.integers(0, 99))
def test_left_out_variances_equal_those_computed_afresh(count, seed):
    values = np.random.default_rng(seed).standard_normal((count, 7))
    variance, left_out = statistics.left_out_variances(np.mean((values - values.mean(axis=0)) ** 2, axis=1))
    assert variance == pytest.approx(values.var(axis=0, ddof=1).mean())
    np.testing.assert_allclose(left_out, [np.delete(values, i, 0).var(axis=0, ddof=1).mean() for i in range(count)])


@pytest.mark.parametrize("snr", [-1.0, 0.0, 2.0, 40.0])
def test_a_fixed_templates_snr_is_unbiased_and_covered(snr):
    rng = np.random.default_rng(1)
    found = [statistics.snr_of_scores(rng.normal(0, 1, 8), rng.normal(snr, 1, 6)) for _ in range(300)]
    assert np.mean([one.value for one in found]) == pytest.approx(snr, abs=0.1, rel=0.03)
    assert 0.92 <= np.mean([one.ci[0] < snr < one.ci[1] for one in found]) <= 0.98


def test_scores_agree_with_iqmodelo(outside_data):
    absent, present = (
        np.loadtxt(outside_data / "cho" / f"{n}.csv", delimiter=",")[:, 0] for n in ("absent", "present")
    )
    snr = statistics.snr_of_scores(absent, present)
    np.testing.assert_allclose([snr.value, *snr.ci], [0.809281, 0.505794, 1.117512], atol=1e-6)
    np.testing.assert_allclose(statistics.delong(absent, present), [0.708875, 0.00147414], atol=1e-8)
