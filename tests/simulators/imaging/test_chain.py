import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tomobench.core.physics import panel_model, tube_spectrum
from tomobench.simulators.chain import Illumination, ImagingChain, PanelFlaws

FLAT = Illumination(None, 0, 40, 300)


def only(**flaws):
    return PanelFlaws.none().model_copy(update=flaws)


def read(chain, *lights, seed=0, integration_s=0.0, age_s=0.0, earlier=()):
    rng = np.random.default_rng(seed)
    return chain.read_out(lights, earlier=earlier, integration_s=integration_s, age_s=age_s, rng=rng).astype(float)


@pytest.fixture(scope="module")
def flat_counts(apparatus):
    spectrum = tube_spectrum(apparatus.beam, 40, distance_mm=1230).with_kerma(300 / 1.23**2)
    return panel_model(apparatus.panel, spectrum).mean_electrons / 500


def test_a_flat_has_the_models_level_and_a_dark_the_additive_noise(apparatus, flat_counts):
    chain = ImagingChain(apparatus, only(offset_counts=100), seed=0)
    assert read(chain, FLAT).mean() == pytest.approx(100 + flat_counts, rel=1e-4)
    dark = read(chain)
    assert (dark.mean(), dark.var()) == pytest.approx((100, 3.4**2 + 1 / 12), rel=0.01)


def test_a_frame_depends_on_its_arguments_alone(apparatus, stirred):
    fresh, used = (ImagingChain(apparatus, PanelFlaws(), seed=3) for _ in range(2))
    for angle_deg in range(10):
        read(used, Illumination(stirred, angle_deg, 40, 100))
    light, earlier = Illumination(stirred, 8, 40, 300), [(1, FLAT), (2, Illumination(stirred, 0, 40, 300))]
    assert_array_equal(read(fresh, light, earlier=earlier), read(used, light, earlier=earlier))


def test_fixed_patterns_belong_to_the_seed_and_the_pixel(apparatus):
    quiet = apparatus.model_copy(update={"panel": apparatus.panel.model_copy(update={"additive_noise_electrons": 0})})
    window = np.s_[10:200, 15:333]
    whole, part, other = (
        ImagingChain(quiet, PanelFlaws(), seed=seed, window=one) for seed, one in ((1, None), (1, window), (2, None))
    )
    assert_array_equal(read(part, integration_s=1), read(whole, integration_s=1)[window])
    assert_allclose(read(part, FLAT), read(whole, FLAT)[window], rtol=0.04)
    assert abs(np.corrcoef(read(whole).ravel(), read(other).ravel())[0, 1]) < 0.1


def test_each_flaw_has_the_size_that_it_is_given(apparatus, flat_counts):
    def chain(**flaws):
        return ImagingChain(apparatus, only(**flaws), seed=0)

    assert read(chain(offset_counts=1000, offset_spread_counts=60)).std() == pytest.approx(60, rel=0.05)
    assert read(chain(gain_spread=0.05), FLAT).std() == pytest.approx(0.05 * flat_counts, rel=0.05)
    assert read(chain(offset_drift_counts_per_hour=20), age_s=7200).mean() == pytest.approx(40, abs=0.05)
    assert (read(chain(dead_fraction=0.01), FLAT) < 100).mean() == pytest.approx(0.01, rel=0.1)
    dark = read(chain(dark_counts_per_s=20, hot_fraction=0.01), integration_s=2)
    assert (np.median(dark), (dark > 30_000).mean()) == pytest.approx((40, 0.01), rel=0.1)


def test_lag_leaves_a_fading_ghost(apparatus, flat_counts):
    chain = ImagingChain(apparatus, only(lag=0.04, lag_decay=0.5), seed=0)
    ghosts = [read(chain, earlier=[(ago, FLAT)]).mean() / flat_counts for ago in (1, 2, 3)]
    assert_allclose(ghosts, [0.04, 0.02, 0.01], rtol=1e-3)


def test_lights_add_up(apparatus, stirred):
    chain = ImagingChain(apparatus, PanelFlaws.none(), seed=0)
    lights = Illumination(stirred, 0, 40, 100), Illumination(stirred, 5, 40, 200)
    assert_allclose(read(chain, *lights), read(chain, lights[0]) + read(chain, lights[1], seed=1), rtol=0.12)


def test_the_probe_shades_a_small_disc_in_a_corner(apparatus, flat_counts):
    frame = read(ImagingChain(apparatus, only(probe_shadow=0.6), seed=0), FLAT) / flat_counts
    shaded = np.argwhere(frame < 0.7)
    assert len(shaded) == pytest.approx(np.pi * (0.02 * 512) ** 2, rel=0.05)
    assert shaded.max() < 0.08 * 512
    assert np.median(frame[frame < 0.7]) == pytest.approx(0.4, abs=0.01)


def test_counts_saturate_and_never_wrap(apparatus):
    short = apparatus.model_copy(update={"panel": apparatus.panel.model_copy(update={"saturation_counts": 16383})})
    chain = ImagingChain(short, PanelFlaws.none(), seed=0)
    assert (read(chain, Illumination(None, 0, 40, 1e9)) == 16383).all()
    assert read(chain).max() < 20
