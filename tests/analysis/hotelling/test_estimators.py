"""The three estimators against exact values."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tomobench.analysis.cross_spectra import CrossSpectra, Taper
from tomobench.analysis.hotelling import hotelling_observer, snr_ratio
from tomobench.analysis.hotelling.outputs import SlidingTemplates
from tomobench.analysis.hotelling.toeplitz import StationaryCovariance
from tomobench.analysis.images import Images, images_from_array
from tomobench.analysis.scoring import held_out_detectability
from tomobench.analysis.signals import Signals
from tomobench.analysis.statistics import auc_from_snr
from tomobench.core.errors import InputError


def covers(intervals, truth):
    return (intervals[..., 0] < truth) & (truth < intervals[..., 1])


@pytest.mark.parametrize("views", [1, 3])
@pytest.mark.parametrize("knee", [0.02, 0.3, 3])
def test_ten_stirs_give_the_exact_snr_within_2_percent(power_law, discs, views, knee):
    model, signals = power_law(views, knee, grid=256), discs(views, 15)
    result = hotelling_observer(model.draw(10, 240), signals)
    assert result.estimator == "stationary"
    np.testing.assert_allclose(result.snr, model.exact_snr(signals), rtol=0.02)


def test_many_views_from_five_stirs_are_corrected_for_bias(power_law, discs):
    model, signals = power_law(20, 0.5), discs(20, 11)
    result = hotelling_observer(model.draw(5, 120), signals)
    np.testing.assert_allclose(result.snr, model.exact_snr(signals), rtol=0.015)


@pytest.mark.parametrize(("estimator", "stirs"), [("stationary", 5), ("sample", 8), ("holdout", 12)])
def test_intervals_cover_the_truth(power_law, discs, estimator, stirs):
    model, signals = power_law(1, 0.3, grid=48), discs(1, 7)
    covariance, hits = model.covariance(7), []
    for seed in range(100):
        result = hotelling_observer(model.draw(stirs, 42, seed), signals, estimator=estimator)
        truth = model.exact_snr(signals)
        if estimator == "holdout":
            weights = result.templates.reshape(2, -1)
            truth = np.sum(weights * signals.reshape(2, -1), 1) / np.sqrt(np.sum(weights @ covariance * weights, 1))
        hits.append(covers(result.snr_ci, truth))
    assert 0.9 <= np.mean(hits) <= 0.99


def test_the_holdout_reads_low_by_the_known_factor_and_the_sample_estimator_does_not(power_law, discs):
    model, signals = power_law(2, 0.3, grid=64), discs(2, 9)
    images, exact = model.draw(110, 63), model.exact_snr(signals)
    held = hotelling_observer(images, signals / 2, estimator="holdout", test_realizations=100)
    np.testing.assert_allclose(2 * held.snr / exact, np.sqrt(1 - 162 / (9 * 49)), rtol=0.08)
    np.testing.assert_allclose(held.auc, auc_from_snr(held.snr), atol=0.02)
    np.testing.assert_allclose(np.trapezoid(*held.roc(1)[::-1]), held.auc[1])
    np.testing.assert_allclose(hotelling_observer(images[:20], signals, estimator="sample").snr, exact, rtol=0.06)


def test_pairing_narrows_the_ratio_of_systems_that_share_stirs(power_law, discs):
    model, signals = power_law(1, 1.0), discs(1, 11)
    images = model.draw(12, 100)
    noisier = images + np.random.default_rng(1).normal(0, 0.5, images.shape)
    first = hotelling_observer(images, signals)
    paired, unpaired = (snr_ratio(first, hotelling_observer(other, signals)) for other in (noisier, noisier[:11]))
    flat = signals.reshape(2, -1).T
    worse = np.sqrt(np.sum(flat * np.linalg.solve(model.covariance(11) + np.eye(121) / 4, flat), axis=0))
    assert covers(paired.ci, model.exact_snr(signals) / worse).all()
    assert (np.diff(paired.ci) < np.diff(unpaired.ci) / 2).all()


@pytest.mark.parametrize("estimator", ["stationary", "sample", "holdout"])
def test_a_fixed_pattern_and_the_units_change_nothing(power_law, discs, estimator):
    images, signals = power_law(2, 0.3, grid=64).draw(12, 60), discs(2, 7)
    pattern = np.random.default_rng(1).normal(500, 100, images.shape[1:])
    plain = hotelling_observer(images, signals, estimator=estimator)
    changed = hotelling_observer(1e-9 * (images + pattern), 1e-9 * signals, estimator=estimator)
    np.testing.assert_allclose(changed.snr_ci, plain.snr_ci, rtol=1e-3)


@pytest.mark.parametrize("estimator", ["stationary", "sample"])
def test_memory_does_not_grow_with_the_stirs(discs, estimator):
    def read(realization, view):
        return np.random.default_rng(realization).standard_normal((160, 160), np.float32)

    peaks = []
    for stirs in (30, 150):
        tracemalloc.start()
        hotelling_observer(Images("lazy", (stirs, 1, 160, 160), read), discs(1, 20), estimator=estimator)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 120 * 160 * 160 * 4 / 10


def test_a_singular_sample_covariance_is_refused_with_the_numbers():
    images = np.random.default_rng(0).standard_normal((5, 3, 20, 20))
    with pytest.raises(InputError, match=r"16 degrees of freedom for 300 unknowns.*needs 79"):
        hotelling_observer(images, np.ones((10, 10)), estimator="sample")


@given(views=st.integers(1, 3), rows=st.integers(1, 6), columns=st.integers(1, 6), seed=st.integers(0, 99))
def test_fft_products_and_sliding_outputs_equal_the_direct_ones(views, rows, columns, seed):
    rng = np.random.default_rng(seed)
    pixels, templates = (
        rng.standard_normal((4, views, 13, 10)).cumsum(-1),
        rng.standard_normal((2, views, rows, columns)),
    )
    images = images_from_array(pixels)
    spectra = CrossSpectra(Taper((13, 10), (rows, columns)), views).extend(images)
    covariance = StationaryCovariance.of(spectra)
    assert np.linalg.eigvalsh(covariance.dense()).min() > 0
    np.testing.assert_allclose(
        covariance.times(templates).reshape(2, -1), templates.reshape(2, -1) @ covariance.dense(), atol=1e-9
    )
    sliding = SlidingTemplates(templates, (13, 10))
    windows = np.lib.stride_tricks.sliding_window_view(pixels - pixels.mean(0), (rows, columns), axis=(2, 3))
    direct = np.mean(np.einsum("kvyxrc,svrc->ksyx", windows, templates) ** 2, axis=(2, 3))
    np.testing.assert_allclose(
        sliding.mean_squares(images, spectra.mean, range(4)) @ sliding.block_shares, direct, rtol=1e-4
    )


def test_real_mammograms_predict_a_patch_that_was_left_out(outside_data, discs):
    patches = np.load(outside_data / "mammograms" / "patches.npz")["patches"][:, 192:576, 192:576].astype(np.float32)
    signals, ratios = discs(1, 25), []
    for index, patch in enumerate(patches):
        result = hotelling_observer(np.delete(patches, index, axis=0), signals)
        sliding, alone = SlidingTemplates(result.templates, patch.shape), images_from_array(patch)
        deviation = np.sqrt(sliding.mean_squares(alone, patch.mean(), range(1))[0] @ sliding.block_shares)
        ratios.append(result.snr * deviation / np.sum(result.templates * signals, axis=(1, 2, 3)))
    np.testing.assert_allclose(np.sqrt(np.mean(np.square(ratios), axis=0)), 1, atol=0.1)
    assert (hotelling_observer(patches, signals).precision > 1.5 * np.std(ratios, axis=0) / np.sqrt(8)).all()


def test_a_pattern_left_in_every_realization_favours_neither_class():
    outputs = np.random.default_rng(0).normal(size=(40, 50, 1)) + np.resize([3, -3], (50, 1))
    faint = Signals(np.full((1, 1, 1, 1), 1e-6), ("faint",))
    assert held_out_detectability(faint, np.ones((1, 1, 1, 1)), outputs, trained=25).auc == pytest.approx(0.5, abs=0.03)
