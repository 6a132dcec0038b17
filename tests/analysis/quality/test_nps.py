import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tomobench.analysis.quality import noise_power_spectrum, volume_noise_power_spectrum
from tomobench.core.errors import InputError


def white(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@given(rows=st.integers(8, 40), columns=st.integers(8, 40), window=st.sampled_from(["none", "hann"]))
def test_the_nps_integrates_to_the_variance(rows, columns, window):
    images = 3 * white(60_000 // (rows * columns), rows, columns)
    spectrum = noise_power_spectrum(images, pitch_mm=0.2, region=(rows, columns), window=window)
    cell = np.prod([frequencies[1] for frequencies in spectrum.frequencies_per_mm])
    assert spectrum.nps.sum() * cell == pytest.approx(spectrum.variance)
    assert spectrum.variance == pytest.approx(9, rel=0.04)


@pytest.mark.parametrize("window", ["none", "hann"])
def test_white_noise_is_flat_down_to_the_first_bin(window):
    profile = noise_power_spectrum(white(2000, 16, 16), pitch_mm=0.5, window=window).radial()
    assert profile.frequency_per_mm == pytest.approx(np.arange(1, 9) / 8)
    assert profile.nps == pytest.approx(0.25, rel=0.04)


@pytest.mark.parametrize("side", [64, 63])
def test_an_oblique_tone_lands_at_its_frequency(side):
    rows, columns = np.mgrid[:side, :side] / side
    images = [np.cos(2 * np.pi * (-6 * rows + 8 * columns) + phase) for phase in range(7)]
    spectrum = noise_power_spectrum(np.array(images), pitch_mm=0.1)
    assert np.argwhere(spectrum.nps > spectrum.nps.max() / 2).tolist() == [[6, side - 8], [side - 6, 8]]
    profile = spectrum.radial()
    assert profile.frequency_per_mm[profile.nps.argmax()] == pytest.approx(10 / (side * 0.1))


def test_a_ramp_that_differs_between_images_does_not_move_the_low_bins():
    images = 1000 + white(8, 128, 128)
    ramps = np.linspace(-1, 1, 8)[:, None, None] * np.linspace(0, 20, 128)
    plain, tilted = (noise_power_spectrum(one, pitch_mm=0.2).radial().nps for one in (images, images + ramps))
    assert tilted == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize("shape", [(2, 256, 256), (1, 3, 256, 256), (3, 2, 256, 256)])
def test_a_common_pattern_is_not_noise(shape):
    pattern = 50 * white(*shape[1 if shape[0] == 3 else -2 :], seed=1)
    spectrum = noise_power_spectrum(white(*shape) + pattern, pitch_mm=1)
    assert spectrum.common_pattern_removed
    assert spectrum.variance == pytest.approx(1, rel=0.02)


def test_a_single_image_is_measured_and_flagged():
    spectrum = noise_power_spectrum(30_000 + white(300, 400), pitch_mm=1)
    assert not spectrum.common_pattern_removed
    assert spectrum.variance == pytest.approx(1, rel=0.02)


def test_axial_profiles_follow_a_one_way_blur():
    spectrum = noise_power_spectrum(ndimage.uniform_filter1d(white(24, 256, 256), 2, axis=2), pitch_mm=1)
    across, down = spectrum.axial(1, merged_bins=16), spectrum.axial(0, merged_bins=16)
    assert across.nps == pytest.approx(np.cos(np.pi * across.frequency_per_mm) ** 2, abs=0.04)
    assert down.nps == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("images", [1, 2, 4, 20])
def test_standard_errors_match_the_scatter(images):
    profiles = [noise_power_spectrum(white(images, 96, 96, seed=s), pitch_mm=1, region=32).radial() for s in range(20)]
    stated = np.mean([profile.standard_error**2 for profile in profiles], axis=0)
    assert np.sqrt(np.mean([(profile.nps - 1) ** 2 / stated for profile in profiles])) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("beta", [1, 2, 3])
def test_a_power_law_is_recovered(beta):
    frequency = np.hypot(*np.ix_(np.fft.fftfreq(512, 0.1), np.fft.rfftfreq(512, 0.1)))
    amplitude = np.sqrt(4e-6 * np.maximum(frequency, 0.01) ** -beta) / 0.1
    images = np.fft.irfft2(np.fft.rfft2(white(8, 512, 512)) * amplitude)
    law = noise_power_spectrum(images, pitch_mm=0.1).power_law((0.15, 2))
    assert law.band_per_mm == pytest.approx((4 / 25.6, 51 / 25.6))
    assert law.beta == pytest.approx(beta, abs=0.04)
    assert law.kappa == pytest.approx(4e-6, rel=0.05)


def test_a_slices_nps_is_the_integral_of_the_volumes():
    volumes = ndimage.gaussian_filter(white(12, 32, 32, 32), (0, 0.5, 1.0, 0.7), mode="wrap")
    spectrum = volume_noise_power_spectrum(volumes, voxel_mm=0.5)
    slices = noise_power_spectrum(volumes.transpose(0, 2, 1, 3), pitch_mm=0.5)
    assert spectrum.variance == pytest.approx(volumes.var(), rel=0.04)
    assert spectrum.of_slices(1).radial().nps[2:] == pytest.approx(slices.radial().nps[2:], rel=0.12)


def test_real_mammograms_have_the_exponent_of_breast_tissue(outside_data):
    spectrum = noise_power_spectrum(outside_data / "mammograms" / "patches.npz", pitch_mm=0.05)
    assert spectrum.power_law().beta == pytest.approx(3.18, abs=0.05)


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        (np.ones((3, 16, 16)), {"pitch_mm": 1}, "no noise"),
        (np.stack([white(16, 16)] * 3), {"pitch_mm": 1}, "no noise"),
        (white(3, 16, 16), {}, "--pitch-mm"),
        (white(3, 4, 16), {"pitch_mm": 1}, "at least 8"),
        (white(3, 16, 16), {"pitch_mm": 1, "region": 17}, "fit in the image"),
    ],
)
def test_unusable_images_are_refused(images, options, cause):
    with pytest.raises(InputError, match=cause):
        noise_power_spectrum(images, **options)
