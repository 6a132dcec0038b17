import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.analysis.reconstruction import Orbit
from tomobench.core.errors import InputError


def centred(arc_deg, views):
    return (np.arange(views) + 0.5) * arc_deg / views - arc_deg / 2


@pytest.mark.parametrize("arc_deg", [10, 40, 180])
def test_a_tomosynthesis_arc_weighs_its_end_views_like_the_rest(arc_deg):
    orbit = Orbit.from_angles(centred(arc_deg, 89))
    assert orbit.weighting == "plain"
    assert orbit.weights() == pytest.approx(np.radians(arc_deg) / 89)


@pytest.mark.parametrize(("arc_deg", "noise"), [(200, 1.080), (280, 1.340), (320, 1.432), (360, 1.0)])
def test_parker_weights_have_the_noise_of_their_closed_form(arc_deg, noise):
    weights = Orbit.from_angles(centred(arc_deg, 89)).weights()
    assert weights.sum() == pytest.approx(np.pi, rel=1e-4)
    assert 89 / np.pi**2 * np.sum(weights**2) == pytest.approx(noise, rel=2e-3)


@given(arc_deg=st.floats(10, 360), views=st.integers(30, 200), start=st.floats(-720, 720), seed=st.integers(0, 99))
def test_weights_do_not_depend_on_order_start_or_wrapping(arc_deg, views, start, seed):
    rng = np.random.default_rng(seed)
    angles = centred(arc_deg, views) + rng.uniform(-0.2, 0.2, views) * arc_deg / views
    order = rng.permutation(views)
    weights = Orbit.from_angles(angles).weights()
    assert Orbit.from_angles((angles[order] + start) % 360).weights() == pytest.approx(weights[order], abs=1e-8)
    assert weights.sum() == pytest.approx(min(np.radians(arc_deg), np.pi), rel=0.03)


def test_repeated_angles_share_their_weight():
    weights = Orbit.from_angles(np.arange(361.0)).weights()
    assert weights[[0, 1, -1]] == pytest.approx(np.radians([0.25, 0.5, 0.25]))
    jitter = np.random.default_rng(0).normal(0, 0.002, 60)
    thrice = Orbit.from_angles(np.repeat(centred(40, 20), 3) + jitter).weights()
    assert thrice == pytest.approx(np.radians(2 / 3), rel=0.01)


def test_a_turn_with_dropped_frames_is_still_a_turn():
    orbit = Orbit.from_angles(np.delete(np.arange(360.0), [7, 8, 9, 200]))
    assert orbit.full_turn
    assert orbit.weights().sum() == pytest.approx(np.pi)


@pytest.mark.parametrize(
    ("angles", "cause"),
    [
        (np.linspace(0, 2 * np.pi, 100), "radians"),
        (np.zeros(5), "span 0 degrees"),
        ([0.0], "two or more"),
        ([0, np.nan, 20], "finite"),
        (np.r_[0:20, 170:190], "no views between 19.0 and 170.0"),
    ],
)
def test_unusable_angles_are_refused(angles, cause):
    with pytest.raises(InputError, match=cause):
        Orbit.from_angles(angles)
