import numpy as np
import pytest
from numpy.testing import assert_allclose

from tomobench.core.apparatus import Apparatus
from tomobench.core.errors import InputError
from tomobench.core.material import MATERIALS
from tomobench.core.phantom import Phantom, load_phantom
from tomobench.core.physics import attenuation_per_mm, panel_model, sphere_paths_mm, tube_spectrum
from tomobench.core.physics.cascade import deposit_moments
from tomobench.simulators.bodies import Bodies
from tomobench.simulators.hardening import few_energies
from tomobench.simulators.noise import blur_and_sample
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector

CENTRE = np.s_[192:320, 256:384]


def still(phantom):
    return arrange(phantom, np.random.default_rng(0))


def at_panel(apparatus, kv, kerma_at_1m_ugy=1.0):
    sdd_mm = apparatus.geometry.sdd_mm
    return tube_spectrum(apparatus.beam, kv, distance_mm=sdd_mm).with_kerma(kerma_at_1m_ugy * (1000 / sdd_mm) ** 2)


def whole_spectrum_integrals(apparatus, kv, phantom, paths_mm):
    """From every bin of the spectrum, given each material's path in place of air."""
    spectrum = at_panel(apparatus, kv)
    weights = spectrum.photons_per_mm2 * deposit_moments(apparatus.panel, spectrum.energies_kev)[1]
    mu = {name: attenuation_per_mm(phantom.material(name), spectrum.energies_kev) for name in [*paths_mm, "air"]}
    depths = sum(np.multiply.outer(path, mu[name] - mu["air"]) for name, path in paths_mm.items())
    return -np.log(np.exp(-depths) @ weights / weights.sum())


def test_bodies_match_points_counted_along_the_rays(apparatus):
    core = {"material": "lead", "diameter_mm": 8}
    phantom = Phantom(
        container={"shape": "cylinder", "width_mm": 70, "height_mm": 50, "wall_mm": 4, "fill": "water"},
        objects=[
            {"label": "a", "shape": "cube", "size_mm": 16, "material": "ptfe", "centres_mm": [[14, 6, 9]], "core": core}
        ],
    )
    geometry = apparatus.frame_geometry.model_copy(update={"sad_mm": 100.0, "sdd_mm": 160.0, "pitch_mm": 5.0})
    ((_, shares),) = Bodies(phantom).strips(still(phantom), geometry, (25, 31), 30.0)
    t = (np.arange(2000)[:, None, None] + 0.5) / 2000
    across, towards, z = t * geometry.columns_mm(31), 160 * t - 100, t * geometry.rows_mm(25)[:, None]
    x, y = across * 0.75**0.5 - towards / 2, across / 2 + towards * 0.75**0.5
    inside = [
        (np.hypot(x, y) < 39) & (np.abs(z) < 25),
        (np.hypot(x, y) < 35) & (np.abs(z) < 25),
        (np.abs(x - 14) < 8) & (np.abs(y - 6) < 8) & (np.abs(z - 9) < 8),
        (x - 14) ** 2 + (y - 6) ** 2 + (z - 9) ** 2 < 16,
    ]
    assert_allclose(shares[:, :25, :31], np.mean(inside, axis=1), atol=6e-4)


@pytest.mark.parametrize(("material", "kv"), [("water", 40), ("aluminium", 120), ("iodine", 40), ("iodine", 120)])
def test_hardening_follows_the_whole_spectrum_from_thin_to_thick(apparatus, material, kv):
    iodine = {"weight_fractions": {"H": 0.11, "O": 0.87, "I": 0.02}, "density_g_cm3": 1.02}
    container = {"shape": "cylinder", "width_mm": 80, "height_mm": 200, "fill": material}
    phantom = Phantom(container=container, materials={"iodine": iodine})
    sharp = apparatus.model_copy(update={"panel": apparatus.panel.model_copy(update={"csi_density_g_cm3": 20.0})})
    found = Projector(sharp, window=np.s_[255:256, :]).line_integrals(Illumination(still(phantom), 0, kv, 1))[0]
    columns_mm = apparatus.frame_geometry.columns_mm(640)
    chords_mm = 2 * np.sqrt(np.maximum(40**2 - (1090 * columns_mm) ** 2 / (1230**2 + columns_mm**2), 0))
    smooth = np.abs(np.abs(columns_mm) - 45) > 4
    expected = whole_spectrum_integrals(apparatus, kv, phantom, {material: chords_mm})
    assert_allclose(found[smooth], expected[smooth], atol=2e-3)


@pytest.mark.parametrize("kv", [40, 120])
@pytest.mark.parametrize(("material", "size_mm"), [("hydroxyapatite", 3), ("tungsten", 0.1)])
def test_a_few_energies_also_serve_a_dense_lesion_in_deep_water(apparatus, material, size_mm, kv):
    lesion = {"label": "lesion", "material": material, "size_mm": size_mm, "centres_mm": [[0, 0, 0]]}
    phantom = Phantom(container={"width_mm": 60, "depth_mm": 60, "height_mm": 60, "fill": "water"}, objects=[lesion])
    few = few_energies(phantom, Bodies(phantom).layers, at_panel(apparatus, kv), apparatus.panel)
    paths_mm = np.array([np.full(20, 80.0), np.linspace(0, size_mm, 20)])
    exact = whole_spectrum_integrals(apparatus, kv, phantom, {"water": 80 - paths_mm[1], material: paths_mm[1]})
    assert_allclose(few.weights[0] @ np.exp(-few.attenuation_per_mm @ paths_mm), np.exp(-exact), rtol=6e-4, atol=6e-7)


def test_the_stirred_phantom_is_the_blurred_sum_of_its_materials(apparatus, stirred):
    phantom = stirred.phantom
    found = Projector(apparatus, window=CENTRE).line_integrals(Illumination(stirred, 20, 40, 1))
    geometry = apparatus.frame_geometry
    u, v = geometry.columns_mm(128), geometry.rows_mm(128)[:, None]
    slant = np.sqrt(u**2 + v**2 + 1230**2) / (u * np.sin(np.radians(20)) + 1230 * np.cos(np.radians(20)))
    paths_mm = {"water": 41 * slant, "pmma": 9 * slant}
    materials = np.repeat([one.material for one in phantom.spheres], [one.count for one in phantom.spheres])
    for name in set(materials):
        spheres = stirred.centres_mm[materials == name], stirred.diameters_mm[materials == name]
        path_mm = sphere_paths_mm(*spheres, geometry, (128, 128), angle_deg=20)
        paths_mm[name], paths_mm["water"] = paths_mm.get(name, 0) + path_mm, paths_mm["water"] - path_mm
    sharp = whole_spectrum_integrals(apparatus, 40, phantom, paths_mm)
    assert found.mean() == pytest.approx(sharp.mean(), abs=1e-3)
    assert 0.01 < (found - sharp).std() / sharp.std() < 0.1


def test_a_window_holds_what_the_whole_frame_has_there(apparatus, stirred):
    light = Illumination(stirred, -20, 40, 1)
    whole = Projector(apparatus).line_integrals(light)
    for window in (CENTRE, np.s_[0:37, 5:90], np.s_[500:, 630:]):
        assert_allclose(Projector(apparatus, window=window).line_integrals(light), whole[window], atol=2e-4)


@pytest.mark.parametrize(("cycles_down", "cycles_across"), [(3, 5), (-7, 20), (25, 2)])
def test_a_tone_is_blurred_before_it_is_sampled(apparatus, cycles_down, cycles_across):
    model = panel_model(apparatus.panel, at_panel(apparatus, 40))
    rows, columns = np.ogrid[:64, :54]
    tone = np.cos(2 * np.pi * (cycles_down * rows / 64 + cycles_across * columns / 54) + 1).astype(np.float32)
    mtf = model.mtf(cycles_across / (27 * 0.195), cycles_down / (32 * 0.195))
    assert_allclose(blur_and_sample(tone, model), mtf * tone[::2, ::2], atol=1e-5)


def test_the_edge_has_its_slant_and_the_models_mtf(apparatus):
    image = Projector(apparatus, window=CENTRE).line_integrals(Illumination(still(load_phantom("edge")), 0, 40, 1))
    u, v = apparatus.frame_geometry.columns_mm(128), apparatus.frame_geometry.rows_mm(128)[:, None]
    distance_mm = (u * np.cos(np.radians(2.5)) + v * np.sin(np.radians(2.5))).ravel()
    order = np.argsort(distance_mm)
    frequencies = np.array([0.5, 1, 2])
    middles_mm = (distance_mm[order][1:] + distance_mm[order][:-1]) / 2
    mtf = np.cos(2 * np.pi * np.outer(frequencies, middles_mm)) @ np.diff(np.exp(-image.ravel()[order]))
    assert_allclose(mtf, panel_model(apparatus.panel, at_panel(apparatus, 40)).mtf(frequencies), rtol=0.01)


@pytest.mark.parametrize(
    ("water_mm", "kv", "binning", "kerma_ugy"), [(0, 40, 1, 30), (60, 40, 1, 30), (150, 120, 2, 1)]
)
def test_noise_has_the_spectrum_of_the_hardened_beam(apparatus, water_mm, kv, binning, kerma_ugy):
    panel = {**apparatus.panel.model_dump(), "rows": 128 * binning, "columns": 128 * binning, "binning": binning}
    bench = Apparatus(geometry=apparatus.geometry, panel=panel)
    tank = {"width_mm": 200, "depth_mm": water_mm, "height_mm": 200, "fill": "water"}
    light = Illumination(still(Phantom(container=tank)) if water_mm else None, 0, kv, kerma_ugy)
    projector, rng = Projector(bench), np.random.default_rng(0)
    noisy = np.array([projector.line_integrals(light, rng=rng) for _ in range(100)])
    relative = np.exp(projector.line_integrals(light) - noisy) - 1
    nnps = (np.abs(np.fft.fft2(relative)) ** 2).mean(axis=0) * (0.195 * binning / 128) ** 2
    model = panel_model(bench.panel, at_panel(bench, kv, kerma_ugy).filtered(MATERIALS["water"], water_mm))
    u, v = np.meshgrid(*[np.fft.fftfreq(128)] * 2)
    ratio = nnps / model.nnps(u / (0.195 * binning), v / (0.195 * binning))
    band = np.digitize(np.hypot(u, v), [0.15, 0.3, 0.45])
    assert_allclose([ratio[band == index].mean() for index in range(4)], 1, atol=0.02)
    assert abs(np.corrcoef(relative[:, 0].ravel(), relative[:, -1].ravel())[0, 1]) < 0.05


def test_a_faint_lesion_keeps_its_contrast(apparatus):
    resin = {"formula": "C25H42N2O6", "density_g_cm3": 1.17}
    lesion = {"label": "lesion", "material": "pmma", "size_mm": 6, "centres_mm": [[0, 0, 0]]}
    container = {"shape": "cylinder", "width_mm": 92, "height_mm": 200, "fill": "resin"}
    phantom = Phantom(container=container, objects=[lesion], materials={"resin": resin})
    few = few_energies(phantom, Bodies(phantom).layers, at_panel(apparatus, 120), apparatus.panel)
    lesion_mm = np.array([0, 6.0])
    exact = whole_spectrum_integrals(apparatus, 120, phantom, {"resin": 88 - lesion_mm, "pmma": lesion_mm})
    found = -np.log(few.weights[0] @ np.exp(-few.attenuation_per_mm @ np.array([[88, 88], lesion_mm])))
    assert np.diff(found) == pytest.approx(np.diff(exact), rel=0.005)


def test_a_few_photons_give_skewed_noise_of_the_right_size(apparatus):
    projector = Projector(apparatus)
    electrons = projector.electrons(projector.deposit([Illumination(None, 0, 40, 0.01)]), np.random.default_rng(0))
    model = panel_model(apparatus.panel, at_panel(apparatus, 40, 0.01))
    u = np.fft.fftfreq(32, 0.195)
    relative = electrons / model.mean_electrons - 1
    assert model.quanta_per_pixel < 3
    assert relative.mean() == pytest.approx(0, abs=0.005)
    assert relative.var() == pytest.approx(model.quantum_nnps(u, u[:, None]).mean() / 0.195**2, rel=0.02)
    assert (relative**3).mean() / relative.std() ** 3 > 0.3


def test_gang_objects_have_the_papers_contrasts():
    bench = Apparatus(
        geometry={"sad_mm": 935, "sdd_mm": 1440},
        beam={"anode_angle_deg": 14, "filters_mm": {"Al": 1.53, "Cu": 0.1}},
        panel={"rows": 8, "columns": 8, "pitch_mm": 0.4, "csi_g_cm2": 0.25},
    )

    def contrast_hu(name, host, host_mm, material):
        phantom = load_phantom(name)
        paths_mm = {host: np.array([host_mm, host_mm - 1]), material: np.array([0, 1])}
        return np.diff(whole_spectrum_integrals(bench, 120, phantom, paths_mm))[0] / 0.02 * 1000

    found = [contrast_hu("gang2011-clutter", "acrylic", 81, m) for m in ("polypropylene", "teflon", "air", "wax")]
    found.append(contrast_hu("gang2011-uniform", "polyurethane", 92, "acrylic"))
    assert_allclose(found, [-194, 600, -1110, -160, 20], rtol=0.01)


def test_impossible_requests_are_refused(apparatus):
    with pytest.raises(InputError, match="window"):
        Projector(apparatus, window=np.s_[600:700, :])
    with pytest.raises(InputError, match="above zero"):
        Projector(apparatus).line_integrals(Illumination(None, 0, 40, 0))
    near = Apparatus(geometry={"sad_mm": 50, "sdd_mm": 100}, panel=apparatus.panel)
    with pytest.raises(InputError, match="reaches almost to the source"):
        Projector(near).line_integrals(Illumination(still(load_phantom("park2010-uniform")), 0, 40, 1))
