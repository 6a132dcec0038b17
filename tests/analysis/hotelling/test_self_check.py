"""Where the default's assumptions fail, it is right by another route, honestly vague, or refuses."""

import numpy as np
import pytest

from tomobench.analysis.hotelling import hotelling_observer
from tomobench.core.errors import InputError


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_covers(result, truth, slack=1.01):
    assert ((result.snr_ci[:, 0] < truth * slack) & (truth < result.snr_ci[:, 1] * slack)).all(), (result, truth)


def white_snr(signals, sd=1.0):
    return np.sqrt(np.sum((signals / sd) ** 2, axis=(1, 2, 3)))


@pytest.mark.parametrize(("count", "estimator"), [(60, "stationary"), (400, "sample")])
def test_one_region_an_image(power_law, discs, count, estimator):
    model, signals = power_law(1, 0.2, grid=32), discs(1, 11)
    result = hotelling_observer(model.draw(count, 11), signals)
    assert result.estimator == estimator
    assert_covers(result, model.exact_snr(signals))


@pytest.mark.parametrize("side", [11, 88])
def test_a_step_in_the_noise_is_refused_until_there_are_as_many_images_as_it_asks(discs, side):
    sd, signals = np.where(np.arange(side) < side // 2, 1, 3), discs(1, 11)
    with pytest.raises(InputError, match=r"not stationary.*Use 132 realizations"):
        hotelling_observer(noise(20, side, side) * sd, signals)
    assert hotelling_observer(noise(132, side, side) * sd, signals).estimator == "sample"
    assert_covers(
        hotelling_observer(noise(400, side, side) * sd, signals), white_snr(signals, sd[(side - 11) // 2 :][:11])
    )


def test_a_gradient_in_the_noise_gives_the_snr_at_the_middle(discs):
    sd, signals = np.geomspace(0.5, 2, 200), discs(1, 9)
    result = hotelling_observer(noise(12, 200, 200) * sd, signals)
    assert "not stationary" in result.notes[0]
    assert_covers(result, white_snr(signals))


def test_a_few_strong_modes_that_no_shift_preserves_are_noticed(discs):
    images = noise(100, 15, 15) + np.tensordot(noise(100, 20, seed=1), noise(20, 15, 15, seed=2), 1)
    with pytest.raises(InputError, match="not stationary"):
        hotelling_observer(images, discs(1, 15))


def test_grey_levels_that_jump_between_images_cost_only_the_signals_mean(discs):
    signals = discs(1, 15)
    result = hotelling_observer(noise(10, 150, 150) + 1e3 * noise(10, 1, 1, seed=1), signals)
    assert_covers(result, white_snr(signals - signals.mean(axis=(2, 3), keepdims=True)))


@pytest.mark.parametrize("side", [15, 32, 64, 128])
def test_overwhelming_clutter_is_covered_or_refused(layers, discs, side):
    model, signals = layers(1, lambda f: 1e6 * np.exp(-((f / 0.03) ** 2))), discs(1, 15)
    try:
        result = hotelling_observer(model.draw(12, side), signals)
    except InputError as error:
        assert side < 128
        assert "larger images" in str(error)
    else:
        assert_covers(result, model.exact_snr(signals))


def test_too_few_stirs_for_the_views_says_how_many_would_do(discs):
    with pytest.raises(InputError, match=r"too few for 2,420 unknowns. Use 9 realizations"):
        hotelling_observer(noise(4, 20, 40, 40), discs(20, 11))
    assert_covers(hotelling_observer(noise(9, 20, 40, 40), discs(20, 11)), white_snr(discs(20, 11)))


@pytest.mark.parametrize(("count", "side"), [(3, 40), (10, 9), (30, 9), (30, 14), (8, 20)])
def test_good_data_is_not_refused_by_chance(power_law, discs, count, side):
    model = power_law(1, 0.2, grid=40)
    results = [hotelling_observer(model.draw(count, side, seed), discs(1, 9)) for seed in range(30)]
    assert not any("not stationary" in note for result in results for note in result.notes)


def test_images_that_differ_in_strength_get_a_wide_interval(discs):
    images, strengths = noise(8, 100, 100), np.geomspace(0.6, 1.6, 8)[:, None, None]
    alike, unlike = (hotelling_observer(pixels, discs(1, 9)) for pixels in (images, images * strengths))
    assert (unlike.precision > 8 * alike.precision).all()


@pytest.mark.parametrize("estimator", ["stationary", "sample", "holdout"])
@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.ones((12, 40, 40)), "are the same"),
        (noise(1, 40, 40).repeat(12, axis=0), "are the same"),
        (np.tile(noise(6, 40, 40), (2, 1, 1)), "are the same"),
        (np.arange(12.0)[:, None, None] ** 2 * np.ones((40, 40)), "singular"),
        (noise(12, 1, 40, 40).repeat(2, axis=1), "singular"),
        (noise(80, 40, 40).cumsum(axis=0), "resembles the one before"),
        (noise(2, 40, 40), "at least 3"),
        (noise(12, 4, 4), "does not fit"),
        (noise(12, 40, 40) * 1e20, "rescale"),
        (noise(12, 40, 40) * 1e-20, "Rescale"),
        (np.where(noise(12, 40, 40) > 3, np.nan, 1.0), "NaN"),
    ],
)
def test_unusable_images_are_refused(images, message, estimator):
    with pytest.raises(InputError, match=message):
        hotelling_observer(images, np.ones((5, 5)), estimator=estimator)


@pytest.mark.parametrize("signal", [np.zeros((5, 5)), np.full((5, 5), np.inf), np.ones(5), np.ones((2, 5, 5))])
def test_unusable_signals_are_refused(signal):
    with pytest.raises(InputError, match="signal"):
        hotelling_observer(noise(5, 3, 40, 40), signal)
