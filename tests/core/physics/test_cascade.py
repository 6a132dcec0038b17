from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tomobench.core.beam import Beam
from tomobench.core.material import Material
from tomobench.core.panel import Panel
from tomobench.core.physics import PanelModel, panel_model, scintillator_gains, tube_spectrum

RID_1640A = Panel(
    rows=1024, columns=1024, pitch_mm=0.4, binning=2, csi_g_cm2=0.25, fill_factor=0.8, blur_mm2=0.7,
    additive_noise_electrons=5000,
)  # fmt: skip
PAXSCAN = Panel(rows=1536, columns=2048, pitch_mm=0.194)


def with_gains(panel, m1, k, a, b):
    gains = replace(scintillator_gains(panel, 60), signal_kev=m1, remote_share=k, power_kev2=a, cross_power_kev2=b)
    return PanelModel(panel, gains, 15180)


# The expected values in the next four tests come from a separate implementation, with one merged K edge.
def test_gains_at_60_kev():
    gains = scintillator_gains(RID_1640A, 60)
    found = gains.signal_kev, gains.remote_share, gains.power_kev2, gains.cross_power_kev2
    assert_allclose(found, [46.38, 0.3164, 1931, 871.5], rtol=5e-4)


def test_gains_at_120_kvp():
    spectrum = tube_spectrum(Beam(anode_angle_deg=14, filters_mm={"Al": 1.53, "Cu": 0.1}), 120, distance_mm=1440)
    gains = panel_model(RID_1640A, spectrum).gains
    assert_allclose([gains.absorbed, gains.swank_factor, gains.signal_kev], [0.809, 0.816, 40.10], rtol=5e-3)


def test_rid_1640a():
    model = with_gains(RID_1640A, 40.10, 0.307, 1764, 670)
    assert_allclose([model.mean_electrons, *model.mtf([0.25, 0.5])], [1.402e6, 0.8756, 0.6042], rtol=2e-3)
    assert_allclose(model.nnps([0, 0.25, 0.5]), [1.020e-4, 8.339e-5, 5.542e-5], rtol=2e-3)
    assert_allclose(model.dqe([0, 0.25, 0.5]), [0.646, 0.606, 0.434], rtol=2e-3)


def test_4030cb():
    model = with_gains(PAXSCAN, 37.61, 0.301, 1644, 605)
    assert_allclose(model.mtf([0, 1, 2]), [1, 0.546, 0.220], rtol=5e-3)
    assert_allclose(model.dqe([0, 1, 2]), [0.619, 0.504, 0.350], rtol=5e-3)


def test_k_xrays_start_at_iodine_and_grow_at_caesium():
    below, between, above = (scintillator_gains(PAXSCAN, kev) for kev in (33.1, 33.2, 36.1))
    assert below.remote_share == 0 < between.remote_share < above.remote_share
    assert below.swank_factor == pytest.approx(PAXSCAN.optical_swank)


def photon_by_photon(panel, fluence_per_mm2, frames, rng):
    """Frames of a periodic panel under 60 keV photons, following each K x-ray and each electron."""
    side_mm, thickness_mm = panel.rows * panel.pitch_mm, 10 * panel.csi_g_cm2 / panel.csi_density_g_cm3
    photon_range_mm, k_range_mm = (10 / (cm2_g * panel.csi_density_g_cm3) for cm2_g in (7.55, 7.96))
    for _ in range(frames):
        arrived = rng.poisson(fluence_per_mm2 * side_mm**2)
        n = (rng.exponential(photon_range_mm, arrived) < thickness_mm).sum()
        place, emits = rng.uniform(0, side_mm, (n, 2)), rng.random(n) < 0.83 * 0.90
        # As in the model, whether a K x-ray stays in the layer is independent of how far it goes sideways.
        end_depth = rng.uniform(0, thickness_mm, n) + rng.uniform(-1, 1, n) * rng.exponential(k_range_mm, n)
        stays = emits & (end_depth > 0) & (end_depth < thickness_mm)
        direction = rng.normal(size=(n, 3))
        flight = direction[:, :2] * (rng.exponential(k_range_mm, n) / np.linalg.norm(direction, axis=1))[:, None]
        place = np.concatenate([place, (place + flight)[stays]])
        kev = np.concatenate([60 - 30.3 * emits, np.full(stays.sum(), 30.3)])
        spread = 1 / panel.optical_swank - 1
        place = place.repeat(rng.poisson(panel.electrons_per_kev * kev * rng.gamma(1 / spread, spread, len(kev))), 0)
        # Gaussians with exponentially distributed variances have the transform 1 / (1 + H f^2).
        place += rng.normal(size=place.shape) * np.sqrt(rng.exponential(panel.blur_mm2 / 2, (len(place), 1))) / np.pi
        pixel, within = np.divmod(place / panel.pitch_mm, 1)
        pixel = pixel[(within < panel.fill_factor**0.5).all(axis=1)].astype(int) % panel.rows
        frame = np.bincount(pixel @ (panel.rows, 1), minlength=panel.rows**2)
        frame = frame + rng.normal(0, panel.additive_noise_electrons, len(frame))
        yield frame.reshape(panel.rows // 2, 2, -1, 2).mean(axis=(1, 3))


def test_the_model_matches_a_photon_by_photon_panel():
    changes = {"rows": 64, "columns": 64, "electrons_per_kev": 0.3, "additive_noise_electrons": 3}
    panel = RID_1640A.model_copy(update=changes)
    model = PanelModel(panel, scintillator_gains(panel, 60), 4.0)
    frames = np.array(list(photon_by_photon(panel, 4.0, 120, np.random.default_rng(1))))
    assert frames.mean() == pytest.approx(model.mean_electrons, rel=5e-3)
    nnps = (np.abs(np.fft.fft2(frames / frames.mean() - 1)) ** 2).mean(axis=0) * (0.8 / 32) ** 2
    u, v = np.meshgrid(*[np.fft.fftfreq(32, 0.8)] * 2)
    ratio, band = nnps / model.nnps(u, v), np.digitize(np.hypot(u, v), [0.3, 0.5, 0.65])
    assert_allclose([ratio[band == index].mean() for index in range(4)], 1, atol=0.025)


def test_the_noise_is_of_the_size_that_casymir_finds(outside_data):
    """Another group's model with its own assumptions, so only a blunder would show here."""
    _, _, theirs = np.loadtxt(outside_data / "casymir" / "bct_49kV_0.5mAs.csv", skiprows=1)[0]
    panel = Panel(
        rows=256, columns=256, pitch_mm=0.1518, csi_g_cm2=0.252, fill_factor=0.85, additive_noise_electrons=100
    )
    beam = Beam(anode_angle_deg=10, filters_mm={"Be": 1.4, "Al": 11.514})
    spectrum = tube_spectrum(beam, 49, distance_mm=950).scaled(0.5)
    for formula, density_g_cm3, thickness_mm in (("C", 1.7, 2.5), ("SiO2", 2.65, 1)):  # the panel's covers
        spectrum = spectrum.filtered(Material(formula=formula, density_g_cm3=density_g_cm3), thickness_mm)
    ours = panel_model(panel, spectrum).nnps(0)
    print(f"NNPS(0): {ours:.3g} mm^2, and CASYMIR {theirs:.3g}")
    assert ours == pytest.approx(theirs, rel=0.25)
