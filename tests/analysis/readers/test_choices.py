import numpy as np
import pytest
from scipy import stats

from tomobench.analysis.readers import forced_choice_performance
from tomobench.core.errors import InputError


def test_the_papers_interval_is_clopper_and_pearsons():
    found = forced_choice_performance((np.arange(40) < 31).reshape(8, 5) * 1.0, alternatives=2, binomial=True)
    assert found.proportion_correct.ci == pytest.approx(tuple(stats.binomtest(31, 40).proportion_ci()))
    assert found.az.ci == pytest.approx(found.proportion_correct.ci)  # true of two alternatives


def test_readers_who_always_agree_are_worth_no_more_than_one():
    trials = (np.arange(60) % 4 > 0) * 1.0
    one, eight = (forced_choice_performance(np.tile(trials, (n, 1)), alternatives=9) for n in (1, 8))
    assert one.effective_answers == 60
    assert eight.effective_answers == pytest.approx(60, rel=0.1)


def test_all_right_has_an_interval_from_the_trials():
    found = forced_choice_performance(np.ones((8, 5)), alternatives=9)
    assert found.proportion_correct.ci == pytest.approx([0.025 ** (1 / 5), 1])
    assert found.dprime.value == np.inf


def test_the_default_interval_covers_where_the_binomial_does_not():
    rng = np.random.default_rng(0)
    scores = 0.8 * rng.normal(size=(4000, 1, 5, 9)) + 0.6 * rng.normal(size=(4000, 8, 5, 9)) + 2 * (np.arange(9) == 0)
    studies = (scores.argmax(axis=-1) == 0) * 1.0

    def coverage(**options):
        found = [
            forced_choice_performance(one, alternatives=9, **options).proportion_correct.ci for one in studies[:100]
        ]
        return np.mean([low <= studies.mean() <= high for low, high in found])

    assert coverage() >= 0.9 > 0.85 > coverage(binomial=True)


@pytest.mark.parametrize("correct", [[[np.nan]], [[2.0]], [1.0, 0.0]])
def test_bad_choices_are_refused(correct):
    with pytest.raises(InputError, match="Forced choices"):
        forced_choice_performance(np.array(correct), alternatives=9)
