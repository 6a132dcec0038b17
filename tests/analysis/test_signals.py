from dataclasses import replace

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.images import images_from_array
from tomobench.analysis.signals import following, sphere_signals
from tomobench.analysis.sources import load_images
from tomobench.core import physics
from tomobench.core.errors import InputError

BENCH = load_bench("sim-park2010")
ANGLES_DEG = np.array([-20.0, 0, 20])


def on_bench(pixels, **facts):
    return replace(images_from_array(pixels), geometry=BENCH.frame_geometry, angles_deg=ANGLES_DEG, **facts)


def test_a_shadow_has_the_magnified_volume_of_its_sphere_and_the_default_region_holds_it():
    signals = sphere_signals(on_bench(np.zeros((1, 3, 100, 100))), diameters_mm=[3, 7], amplitude=0.02)
    diameters = np.array([3, 7]) * (1230 / 1090) / 0.195
    np.testing.assert_allclose(signals.pixels[:, 0].sum(axis=(1, 2)), 0.02 * np.pi / 6 * diameters**2, rtol=0.01)
    np.testing.assert_allclose(signals.pixels.max(axis=(2, 3)), 0.02, rtol=1e-4)
    assert not signals.pixels[..., :3].any()


def test_blur_follows_the_panels_mtf_and_is_reported():
    images = on_bench(np.zeros((1, 3, 100, 100)), apparatus=BENCH, kv=40.0)
    blurred, sharp = (sphere_signals(images, diameters_mm=[5], region=61, blur=blur) for blur in (True, False))
    spectra = [np.abs(np.fft.rfft(signals.pixels[0, 1].sum(axis=0))) for signals in (blurred, sharp)]
    mtf = physics.panel_model(BENCH.panel, physics.tube_spectrum(BENCH.beam, 40)).mtf(np.fft.rfftfreq(61, 0.195))
    np.testing.assert_allclose((spectra[0] / spectra[1])[[0, 1, 2, 4]], mtf[[0, 1, 2, 4]], rtol=0.03)
    assert "blurred" in blurred.notes[0]
    assert "sharp" in sharp.notes[0]


def test_regions_follow_a_sphere_off_the_axis():
    position = (3.0, 12.0, -4.0)
    views = [physics.sphere_paths_mm(position, 2.0, BENCH.frame_geometry, (121, 151), angle_deg=a) for a in ANGLES_DEG]
    images = on_bench(np.array([views]))
    signals = sphere_signals(images, diameters_mm=[2], amplitude=2, region=21, position_mm=position)
    assert np.ptp(signals.offsets[:, 1]) > 40
    np.testing.assert_allclose(following(images, signals, (21, 21)).realization(0), signals.pixels[0], atol=0.01)
    peaks = [np.unravel_index(view.argmax(), view.shape) for view in following(images, signals).realization(0)]
    assert len(set(peaks)) == 1
    with pytest.raises(InputError, match="leaves the images"):
        following(images, sphere_signals(images, position_mm=(12, 0, 0)))


@pytest.mark.parametrize(
    "options",
    [{"diameters_mm": []}, {"diameters_mm": [np.nan]}, {"diameters_mm": [1e300]}, {"amplitude": 0}, {"region": 0}],
)
def test_impossible_spheres_are_refused(options):
    with pytest.raises(InputError):
        sphere_signals(on_bench(np.zeros((1, 3, 60, 60))), **options)


def test_images_in_counts_are_scored_as_they_are_with_a_note():
    noise = np.random.default_rng(0).normal(size=(3, 60, 60))
    plain, counts = (sphere_signals(load_images(noise + level, pitch_mm=0.2)) for level in (0, 9000))
    assert (counts.pixels == plain.pixels).all()
    assert [any("hold counts" in note for note in one.notes) for one in (plain, counts)] == [False, True]
