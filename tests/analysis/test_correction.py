import numpy as np
import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.correction import Correction, Frame
from tomobench.analysis.sources import load_images
from tomobench.core.errors import InputError
from tomobench.simulators.phantoms import arrange
from tomobench.simulators.projector import Illumination, Projector


def test_offset_drift_gain_dose_and_dead_pixels_are_all_undone():
    rng = np.random.default_rng(0)
    offset, gain = rng.normal(1000, 50, (20, 30)), rng.normal(100, 3, (20, 30))
    gain[4, 5] = gain[:, 11] = 0
    truth = np.tile(np.linspace(0.5, 2, 20)[:, None], 30)

    def frame(time_s, kerma_ugy, line_integrals=0.0):
        return Frame(offset + 2 * time_s + gain * kerma_ugy * np.exp(-line_integrals), time_s, kerma_ugy)

    correction = Correction([frame(0, 0), frame(100, 0)], [frame(10, 50), frame(20, 51)])
    assert np.array_equal(correction.dead, gain == 0)
    assert np.abs(correction.line_integrals(frame(70, 17, truth)) - truth).max() < 1e-5


def test_a_pixel_below_the_dark_level_stays_finite():
    correction = Correction([Frame(np.full((9, 9), 100, np.uint16))], [Frame(np.full((9, 9), 1100, np.uint16))])
    assert correction.line_integrals(Frame(np.full((9, 9), 90, np.uint16))) == pytest.approx(np.log(2000))


@pytest.mark.parametrize(("flats", "message"), [([], "no flats"), ([Frame(np.zeros((9, 9)))], "swapped")])
def test_missing_or_swapped_flats_are_refused(flats, message):
    with pytest.raises(InputError, match=message):
        Correction([Frame(np.full((9, 9), 100.0))], flats)


@pytest.mark.parametrize(
    "mounting", [{}, {"flip_rows": True, "flip_columns": True, "stage_direction": -1, "stage_zero_deg": 30}]
)
def test_a_session_gives_the_phantoms_true_line_integrals_however_the_bench_is_mounted(run_simulated, tiny, mounting):
    bench = load_bench("sim-park2010", {f"geometry.{key}": value for key, value in mounting.items()})
    crop = {"rows": 20, "columns": 200, "first_row": 700, "first_column": 1130}  # over the box's edge
    session = run_simulated("park2010-modality", bench, overrides=tiny | {"phantom": "uniform", "crop": crop})
    images = load_images(session.folder, series="dbt")
    light = Illumination(arrange(bench.phantoms["uniform"], np.random.default_rng(0)), 20.0, 40.0, 100.0)
    truth = Projector(bench, window=(slice(700, 720), slice(1130, 1330))).line_integrals(light)
    assert np.ptp(truth) > 2
    assert np.abs((images.read(0, 2) - truth).mean(axis=0)).max() < 0.03
    assert images.angles_deg == pytest.approx([-20, 0, 20], abs=0.01)
    assert images.geometry.columns_mm(200)[0] == pytest.approx((1130 - 1023.5) * 0.195)
