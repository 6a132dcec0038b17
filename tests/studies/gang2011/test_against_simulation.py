from dataclasses import replace

import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.images import images_from_array
from tomobench.core.errors import InputError
from tomobench.core.geometry import Crop
from tomobench.core.phantom import Phantom
from tomobench.protocols.loading import load_protocol
from tomobench.protocols.model import SeriesPlan
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector
from tomobench.studies.gang2011 import PhantomInBeam, compare_clutter, compare_noise, task_labels, task_regions
from tomobench.studies.gang2011.study import acquire

BENCH = load_bench("sim-gang2011")


def projected(phantom, angles_deg, crop):
    """Noise-free views of a phantom, as a session's series would give them."""
    bench = BENCH.model_copy(update={"phantoms": {"own": phantom}})
    window, arrangement = crop.window(bench.panel.frame_shape), arrange(phantom, np.random.default_rng(0))
    projector = Projector(bench, window=window)
    views = np.array([projector.line_integrals(Illumination(arrangement, float(at), 120, 9)) for at in angles_deg])
    geometry = bench.frame_geometry.of_window(window, bench.panel.frame_shape)
    facts = {"apparatus": bench, "kv": 120, "phantom": "own", "air_kerma_ugy": 1e4 * len(views)}
    images = images_from_array(views, first_axis="view")
    return replace(images, geometry=geometry, angles_deg=angles_deg, pitch_mm=0.8, **facts), arrangement


def test_the_model_gives_the_noise_of_an_acquired_scan(tmp_path):
    series = {"twice": SeriesPlan(arc_deg=200, views=31, phantom="uniform", repeats=2)}
    changes = {"series": series, "phantom": "uniform", "darks": 4, "flats": 4, "crop": Crop(rows=420, columns=200)}
    images, _ = acquire(load_protocol("gang2011-views").model_copy(update=changes), tmp_path / "session")
    found = compare_noise(images["twice"])
    assert found.nps_ratios == pytest.approx(np.ones((4, 3)), abs=0.12)
    assert found.nps_ratios.mean() == pytest.approx(1, abs=0.04)
    assert found.ratio.value == pytest.approx(1, abs=0.08)
    regions = task_regions(images["twice"], "uniform")
    assert (regions.present.shape, regions.absent.shape, regions.voxel_mm) == ((6, 70, 70), (48, 70, 70), 0.52)


@pytest.mark.parametrize("label", ["large", "small", "cube", "shell"])
def test_present_less_absent_is_the_signal(label):
    """One object of each kind in a bath of the clutter's mean density, on an arc that is not centred on y."""
    paper = BENCH.phantoms["clutter"]
    present = paper.labelled(label)
    pair = [
        {**one.as_table(), "centres_mm": [[0, 0, z_mm]]}
        for one, z_mm in ((present, 20.8), (paper.labelled(present.absent_label), -20.8))
    ]
    materials = {name: one.as_table() for name, one in paper.materials.items()}
    materials["bath"] = {"formula": "C5H8O2", "density_g_cm3": 0.72}
    container = {"shape": "cylinder", "width_mm": 125, "height_mm": 200, "fill": "bath"}
    phantom = Phantom(container=container, objects=pair, materials=materials)
    images, _ = projected(phantom, np.linspace(0, 60, 9), Crop(rows=170, columns=256))
    regions = task_regions(images, label)
    assert task_labels(images) == [label]
    error = regions.present[0] - regions.absent[0] - regions.signal
    assert np.linalg.norm(error) < 0.2 * np.linalg.norm(regions.signal)
    assert abs(np.sum(error * regions.signal)) < 0.05 * np.sum(regions.signal**2)


def test_the_model_gives_the_clutter_of_a_reconstructed_packing():
    paper = BENCH.phantoms["clutter"]
    spheres = [one.model_copy(update={"count": one.count // 3}) for one in paper.spheres[2:]]
    phantom = paper.model_copy(
        update={"spheres": tuple(spheres), "objects": (paper.labelled("small"), paper.labelled("background-3.2"))}
    )
    images, arrangement = projected(phantom, (np.arange(25) - 12) * 1.6, Crop(rows=360, columns=480))
    found = compare_clutter(images, PhantomInBeam(images).clutter(arrangement))
    assert found.ratio.value == pytest.approx(1, abs=0.06)


def test_series_without_tasks_are_told_so():
    plain = images_from_array(np.zeros((3, 8, 8)))
    assert task_labels(plain) == []
    with pytest.raises(InputError, match="does not describe its bench"):
        task_regions(plain, "large")
