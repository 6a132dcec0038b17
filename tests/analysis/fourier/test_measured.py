"""Measured d' against the exact values of Gaussian backgrounds."""

import numpy as np
import pytest
from scipy import fft

from tomobench.analysis.fourier import (
    OBSERVERS,
    Band,
    Display,
    fourier_observers,
    image_observers,
    respond,
    volume_observers,
)
from tomobench.analysis.hotelling import hotelling_observer
from tomobench.core.errors import InputError

PITCH_MM, WHITE = 0.2, 1e-6
AXIS = np.arange(-7, 8)
SIGNAL = 0.01 * np.sqrt(np.maximum(1 - (AXIS**2 + AXIS[:, None] ** 2) / 36, 0))


def background(views, count, *, side=128, seed=0):
    """Three layers of power-law clutter that shift between views, in white noise; and SIGNAL's exact d' there."""
    rng, whole = np.random.default_rng(seed), side + 32
    band, fx = Band.of_fft((whole, whole), PITCH_MM), fft.fftfreq(whole)
    amplitude = np.sqrt(1e-6 / (band.frequency_per_mm.reshape(whole, whole) ** 2 + 0.1**2) ** 1.5)
    layers = np.exp(2j * np.pi * np.multiply.outer(np.outer(np.arange(views), [-2, 0, 2]), fx))[:, :, None] * amplitude
    draws = fft.fft2(rng.standard_normal((count, 1, 3, whole, whole)))
    images = fft.ifft2(np.sum(layers * draws, axis=2)).real[..., :side, :side]
    images = (images + WHITE**0.5 * rng.standard_normal(images.shape)) / PITCH_MM
    noise = np.einsum("ulrc,vlrc->uvrc", layers, layers.conj()) + WHITE * np.eye(views)[..., None, None]
    spectrum = np.broadcast_to(fft.fft2(SIGNAL, (whole, whole)).ravel() * PITCH_MM**2, (1, views, whole**2))
    exact = respond(spectrum, noise.reshape(views, views, -1), band, Display())
    return images, {name: response.dprime.item() for name, response in exact.items()}


@pytest.mark.parametrize(("views", "count"), [(1, 4), (1, 12), (3, 6), (7, 8)])
def test_few_realizations_give_the_exact_dprime(views, count):
    """Uncorrected, PW would read 6 to 20% high in these cases."""
    images, exact = background(views, count)
    found = fourier_observers(images + np.arange(128) ** 2 / 1e4, SIGNAL, pitch_mm=PITCH_MM).dprime
    for name in OBSERVERS:
        assert found[name].value.item() == pytest.approx(exact[name], rel=0.03 if name.startswith("PW") else 0.15)


def test_intervals_cover_the_exact_value():
    trials = [background(1, 6, side=64, seed=seed) for seed in range(40)]
    intervals = [fourier_observers(images, SIGNAL, pitch_mm=PITCH_MM).dprime for images, _ in trials]
    for name, exact in trials[0][1].items():
        low, high = np.concatenate([found[name].ci for found in intervals]).T
        assert np.mean((low < exact) & (exact < high)) >= 0.85
        assert np.median(high / low) < 1.8


def test_the_taper_costs_a_large_signal_nothing_in_steep_clutter():
    """Uncorrected, NPWE would read over 4% low."""
    frequency = Band.of_fft((128, 128), PITCH_MM).frequency_per_mm.reshape(128, 128)
    nps = (frequency**2 + 0.04**2) ** -1.5
    white = np.random.default_rng(0).standard_normal((300, 128, 128))
    images = fft.ifft2(fft.fft2(white) * np.sqrt(nps)).real / PITCH_MM
    signal = np.sqrt(np.maximum(1 - np.sum((np.indices((21, 21)) - 10) ** 2, axis=0) / 81, 0))
    exact = image_observers(np.pad(signal, (53, 54)), nps, pitch_mm=PITCH_MM)["NPWE"].dprime
    assert fourier_observers(images, signal, pitch_mm=PITCH_MM).dprime["NPWE"].value == pytest.approx(exact, rel=0.025)


def test_on_one_view_prewhitening_is_hotelling_without_a_region():
    images, _ = background(1, 12)
    pw = fourier_observers(images, SIGNAL, pitch_mm=PITCH_MM).dprime["PW"].value.item()
    tight, roomy = (hotelling_observer(images, np.pad(SIGNAL, pad)).snr.item() for pad in (0, 8))
    assert tight < roomy == pytest.approx(pw, rel=0.015)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_images_unit_does_not_matter(scale):
    images, _ = background(2, 6, side=48)
    plain, scaled = (fourier_observers(images * s, SIGNAL * s, pitch_mm=PITCH_MM).dprime for s in (1, scale))
    for name in OBSERVERS:
        assert scaled[name].ci == pytest.approx(plain[name].ci, rel=1e-3)


def test_the_command_takes_a_signal_or_makes_spheres(cli, tmp_path):
    images, exact = background(2, 6)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "signal.npy", SIGNAL)
    command = "fourier", tmp_path / "images.npy", "--pitch-mm", PITCH_MM
    found = cli(*command, "--signal", tmp_path / "signal.npy", "--json").json
    low, high = found["dprime_ci"]["signal"]["PW"]
    assert low < found["dprime"]["signal"]["PW"] == pytest.approx(exact["PW"], rel=0.03)
    assert found["az"]["signal"]["PW"] > 0.5 < high
    assert "2.4 mm" in cli(*command, "--diameters-mm", "1,2.4").out
    assert "--pitch-mm" in cli(*command[:2], "--signal", tmp_path / "signal.npy").err


def test_real_mammograms(outside_data):
    patches = np.load(outside_data / "mammograms" / "patches.npz")["patches"][:, :384, :384]
    found = fourier_observers(patches, SIGNAL * 1e5, pitch_mm=0.05).dprime
    hotelling = hotelling_observer(patches, np.pad(SIGNAL * 1e5, 10))
    assert found["PW"].value == pytest.approx(hotelling.snr, rel=0.05)
    assert found["PW"].ci[0, 1] / found["PW"].ci[0, 0] > 1.2  # the patches differ, and the interval shows it


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda images: images[:2], "at least 3"),
        (lambda images: images * 0, "are the same"),
        (lambda images: images[[0, 1, 2, 3, 4, 2]], "2 and 5 are the same"),
        (lambda images: images[:, [0, 0]], "views repeat"),
        (lambda images: images * [[[1]], [[0]]], "have no noise"),
        (lambda images: images[:3, :, :16, :16], "It takes 13"),
        (lambda images: np.where(images > images.max() - 1e-9, np.nan, images), "NaN"),
    ],
)
def test_images_that_cannot_give_an_answer_are_refused(spoil, words):
    with pytest.raises(InputError, match=words):
        fourier_observers(spoil(background(2, 6, side=48)[0]), SIGNAL, pitch_mm=PITCH_MM)


@pytest.fixture(scope="module")
def volumes():
    """Noise that is correlated along y, so that a slice and the volume differ."""
    gain = 1 + 0.6 * np.cos(2 * np.pi * fft.fftfreq(16))[:, None] * np.ones((16, 16, 16))
    white = np.random.default_rng(1).standard_normal((3, 32, 48, 32))
    noise = white + 0.3 * (np.roll(white, 1, axis=2) + np.roll(white, -1, axis=2))
    axis = np.arange(-8, 8) ** 2
    signal = np.exp(-(axis[:, None, None] + axis[:, None] + axis) / 4)
    return noise, signal, gain**2 * 0.5**3


def test_volumes_give_slice_and_3d_detectability(volumes, cli, tmp_path):
    noise, signal, nps = volumes
    np.save(tmp_path / "noise.npy", noise)
    np.save(tmp_path / "signal.npy", signal)
    found = cli(
        "fourier", tmp_path / "noise.npy", "--voxel-mm", 0.5, "--signal", tmp_path / "signal.npy", "--json"
    ).json
    for key, exact in (
        ("dprime_3d", image_observers(signal, nps, pitch_mm=0.5)),
        ("dprime", image_observers(signal[:, 8], nps.mean(axis=1) / 0.5, pitch_mm=0.5)),
    ):
        assert found[key]["signal"] == pytest.approx({name: one.dprime for name, one in exact.items()}, rel=0.04)


def test_volumes_that_cannot_give_an_answer_are_refused(volumes):
    noise, signal, _ = volumes
    with pytest.raises(InputError, match="8 or more"):
        volume_observers(noise[0, :16, :16], signal, voxel_mm=0.5)
    with pytest.raises(InputError, match="must be a volume"):
        volume_observers(noise, signal[0], voxel_mm=0.5)
    with pytest.raises(InputError, match="Centre it"):
        volume_observers(noise, signal * 0, voxel_mm=0.5)
