import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft

from tomobench.analysis.fourier import (
    OBSERVERS,
    Band,
    Display,
    az_from_dprime,
    dprime_from_az,
    dprime_from_proportion_correct,
    image_observers,
    proportion_correct_from_dprime,
    respond,
)
from tomobench.core.errors import InputError


def test_conversions_give_the_tabulated_values():
    areas = [0.63816, 0.76025, 0.92135, 0.98305]
    assert az_from_dprime([0.5, 1, 2, 3]) == pytest.approx(areas, abs=1e-5)
    assert proportion_correct_from_dprime([0.5, 1, 2, 3], 2) == pytest.approx(areas, abs=1e-5)
    nine = proportion_correct_from_dprime([0, 0.5, 1, 2, 3], 9)
    assert nine == pytest.approx([0.11111, 0.21585, 0.36143, 0.69132, 0.90984], abs=1e-5)
    thirty_of_forty = az_from_dprime(dprime_from_proportion_correct([0.5880, 0.75, 0.8731], 9))
    assert thirty_of_forty == pytest.approx([0.8817, 0.9407, 0.9746], abs=2e-4)


@given(st.floats(-3, 6), st.integers(2, 100))
def test_conversions_invert(dprime, alternatives):
    proportion = proportion_correct_from_dprime(dprime, alternatives)
    assert dprime_from_proportion_correct(proportion, alternatives) == pytest.approx(dprime, abs=1e-6)
    assert dprime_from_az(az_from_dprime(dprime)) == pytest.approx(dprime, abs=1e-6)


def test_the_ends_of_the_scale():
    assert dprime_from_proportion_correct([0, 1], 9).tolist() == [-np.inf, np.inf]
    assert proportion_correct_from_dprime([-np.inf, np.inf], 9) == pytest.approx([0, 1])
    with pytest.raises(InputError, match="percentage"):
        dprime_from_az(75)
    with pytest.raises(InputError, match="alternatives"):
        proportion_correct_from_dprime(1, 1)


@pytest.mark.parametrize(("distance_mm", "zoom"), [(500, 1), (250, 1), (800, 2.5)])
def test_the_eye_is_keenest_at_four_cycles_a_degree(distance_mm, zoom):
    frequency = np.linspace(0, 3, 3001)
    peak = frequency[np.argmax(Display(distance_mm=distance_mm, zoom=zoom).eye_filter(frequency))]
    assert peak / zoom * distance_mm * np.radians(1) == pytest.approx(4, rel=0.015)


def test_templates_score_noisy_images_with_the_stated_dprime():
    rng, pitch_mm = np.random.default_rng(0), 0.5
    signal = np.zeros((16, 16))
    signal[5:9, 6:11] = 1
    nps = 0.05 + 0.02 / (Band.of_fft((16, 16), pitch_mm).frequency_per_mm.reshape(16, 16) + 0.1) ** 3
    images = fft.ifft2(fft.fft2(rng.standard_normal((6000, 16, 16))) * np.sqrt(nps) / pitch_mm).real
    for observer in image_observers(signal, nps, pitch_mm=pitch_mm, display=Display(distance_mm=2000)).values():
        scores = np.sum(images * observer.template, axis=(1, 2)) + rng.normal(0, observer.internal_noise_sd, 6000)
        assert np.sum(signal * observer.template) / scores.std() == pytest.approx(observer.dprime, rel=0.03)


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_independent_views_of_equal_noise_add_in_dprime_squared(seed, views):
    rng, band = np.random.default_rng(seed), Band.of_fft((6, 6), 0.4)
    signal, nps = rng.standard_normal((1, 1, 36)), rng.uniform(0.1, 9, 36)
    one = respond(signal, nps.reshape(1, 1, -1), band, Display())
    several = respond(signal.repeat(views, axis=1), np.eye(views)[..., None] * nps, band, Display())
    for name in OBSERVERS:
        assert several[name].dprime == pytest.approx(one[name].dprime * views**0.5)


def test_a_mismatched_spectrum_is_refused():
    with pytest.raises(InputError, match="one shape"):
        image_observers(np.ones((4, 4)), np.ones((4, 3)), pitch_mm=1)
