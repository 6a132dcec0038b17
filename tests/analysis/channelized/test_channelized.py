import numpy as np
import pytest
from scipy import ndimage

from tomobench.analysis.channelized import Channels, channel_snr, channelized_observer
from tomobench.analysis.channelized.channels import fixed_channels
from tomobench.analysis.hotelling import snr_ratio
from tomobench.core.errors import InputError

RADIUS = np.hypot(*(np.indices((15, 15)) - 7))
BLOB = np.exp(-np.pi * RADIUS**2 / 6**2)
VIEWS = np.multiply.outer([0.2, 0.5, 0.2], BLOB)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_laguerre_gauss_agrees_with_lcd_ct(outside_data):
    data = np.load(outside_data / "cho" / "seeded_rois.npz")
    channels = Channels(count=5, width_pixels=10)
    result = channelized_observer(data["absent"], present=data["present"], channels=channels, estimator="holdout")
    np.testing.assert_allclose([result.auc[0], result.snr[0]], [0.8071, 1.206529], atol=1e-5)


def test_exact_intervals_agree_with_iqmodelo(outside_data):
    names = ("absent", "present", "delta_mu")
    absent, present, difference = (np.loadtxt(outside_data / "cho" / f"{name}.csv", delimiter=",") for name in names)
    known, measured = channel_snr(absent, present, difference=difference), channel_snr(absent, present)
    np.testing.assert_allclose([known.value, *known.ci], [1.200052, 1.078995, 1.331289], atol=1e-6)
    np.testing.assert_allclose(measured.ci, [0.787867, 1.437793], atol=1e-6)
    as_iqmodelo = channel_snr(absent, present, discount_signal_noise=False)
    np.testing.assert_allclose(as_iqmodelo.value, 1.148828, atol=1e-6)


def test_a_measured_signals_own_noise_is_not_counted():
    found = [channel_snr(noise(40, 12, seed=seed), noise(30, 12, seed=seed + 999) + 0.5) for seed in range(300)]
    assert np.mean([one.value**2 for one in found]) == pytest.approx(12 * 0.5**2, rel=0.05)
    assert 0.92 <= np.mean([one.ci[0] < np.sqrt(3) < one.ci[1] for one in found]) <= 0.98


@pytest.mark.parametrize("combine", ["concatenated", "summed", "3d"])
@pytest.mark.parametrize("family", ["laguerre-gauss", "gabor", "dog"])
def test_in_white_noise_the_snr_is_the_part_of_the_signal_that_the_channels_span(family, combine):
    channels = Channels(family=family, combine=combine, count=3, width_pixels=12, view_spacing_pixels=2)
    weights = fixed_channels(channels, VIEWS.shape, VIEWS)
    weights = weights.reshape(len(weights), -1)
    if combine == "concatenated":
        weights = np.kron(np.eye(3), weights[:, : BLOB.size])
    spanned = weights.T @ np.linalg.lstsq(weights.T, VIEWS.ravel())[0]
    result = channelized_observer(noise(60, 3, 90, 90), VIEWS, channels=channels)
    assert result.snr[0] == pytest.approx(np.linalg.norm(spanned), rel=0.05)
    assert np.corrcoef(result.templates.ravel(), spanned)[0, 1] > 0.93


def test_the_families_have_their_published_shapes():
    laguerre = fixed_channels(Channels(width_pixels=10), (1, 65, 65), None).reshape(5, -1)
    np.testing.assert_allclose(laguerre @ laguerre.T, np.eye(5) * 10**2 / 2, atol=1e-3)
    gabor = np.abs(np.fft.rfft2(fixed_channels(Channels(family="gabor"), (1, 256, 256), None)[::8, 0]))
    assert gabor[:, 0].argmax(axis=1).tolist() == [6, 12, 24, 48]
    dog = np.abs(np.fft.rfft2(fixed_channels(Channels(family="dog"), (1, 129, 129), None)[6, 0]))[0]
    frequency, sigma = np.fft.rfftfreq(129), 0.005 * 1.4**7
    expected = np.exp(-((frequency / (1.67 * sigma)) ** 2) / 2) - np.exp(-((frequency / sigma) ** 2) / 2)
    np.testing.assert_allclose(dog / (2 * np.pi), expected, atol=1e-3)


@pytest.mark.parametrize("combine", ["concatenated", "3d"])
def test_partial_least_squares_finds_what_fixed_channels_miss(combine):
    images = noise(80, 1, 75, 75) + 10 * ndimage.gaussian_filter(
        noise(80, 1, 75, 75, seed=1), (0, 0, 0, 4), mode="wrap"
    )
    row = ndimage.gaussian_filter1d(np.eye(75), 4, mode="wrap")
    signal = BLOB * (np.arange(15) - 7)
    exact = np.sqrt(np.sum(signal.T * np.linalg.solve((100 * row @ row.T + np.eye(75))[:15, :15], signal.T)))
    result = channelized_observer(images, signal, channels=Channels(family="pls", combine=combine))
    assert result.snr[0] == pytest.approx(exact, rel=0.08)


def test_internal_noise_lowers_a_single_channels_snr_as_it_should():
    images = noise(100, 90, 90)
    plain, noisy = (channelized_observer(images, BLOB, channels=Channels(count=1, internal_noise=x)) for x in (0, 3))
    assert noisy.snr[0] / plain.snr[0] == pytest.approx(0.5, rel=0.04)


@pytest.mark.parametrize("estimator", ["sample", "holdout"])
@pytest.mark.parametrize("family", ["laguerre-gauss", "pls"])
def test_measured_images_give_the_known_signals_snr(family, estimator):
    absent, present = noise(3000, 17, 17) + 7, noise(2400, 17, 17, seed=1) + 7 + np.pad(BLOB, 1) / 2
    options = {"channels": Channels(family=family, count=3), "estimator": estimator}
    measured = channelized_observer(absent, present=present, region=15, **options)
    assert measured.snr[0] == pytest.approx(np.linalg.norm(BLOB) / 2, rel=0.12)
    ratio = snr_ratio(measured, channelized_observer(absent, BLOB / 2, **options))
    assert 0.75 < ratio.ci[0, 0] < ratio.value[0] < ratio.ci[0, 1] < 1.25


@pytest.mark.parametrize(
    ("absent", "options", "message"),
    [
        (noise(50, 15, 15), {"present": noise(50, 15, 15) + BLOB}, "share their backgrounds"),
        (noise(50, 15, 15), {"present": noise(50, 9, 9)}, "do not match"),
        (noise(50, 15, 15), {"present": noise(50, 15, 15, seed=1), "region": 16}, "does not fit"),
        (noise(8, 15, 15), {"signal": BLOB}, "need 9 degrees of freedom"),
        (np.arange(50.0)[:, None, None] * np.ones((15, 15)), {"signal": BLOB}, "no noise"),
        (noise(50, 15, 15), {"signal": BLOB, "channels": Channels(family="gabor", count=9)}, "Nyquist"),
    ],
)
def test_unusable_input_is_refused(absent, options, message):
    with pytest.raises(InputError, match=message):
        channelized_observer(absent, **options)
