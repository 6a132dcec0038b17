"""Sessions that earlier releases wrote. The fixtures are never made again."""

from pathlib import Path

import pytest

from tomobench.analysis import load_images
from tomobench.core import open_session, verify_session
from tomobench.core.session.header import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def stored(request):
    return FIXTURES / f"format-{request.param}"


def test_it_opens_whole(stored):
    found = verify_session(stored)
    assert (found["complete"], found["verified_frames"], found["damaged"]) == (True, 18, [])
    assert found["series"]["dbt"]["air_kerma_per_realization_ugy"] == pytest.approx(872.479)
    assert open_session(stored).apparatus.geometry.sdd_mm == 1230


def test_it_gives_the_same_line_integrals(stored):
    dbt, mammography = (load_images(stored, series=name) for name in ("dbt", "mammography"))
    assert list(dbt.angles_deg) == [-20, 0, 20]
    assert dbt.realization(1).mean(axis=(1, 2)) == pytest.approx([2.01057, 1.93525, 2.19611], abs=1e-4)
    assert mammography.realization(1)[0] == pytest.approx(dbt.realization(1)[1])


def test_the_simulators_serve_it(stored, replay_session, good_frames):
    assert good_frames(replay_session(stored, through_simulators=True).folder) == good_frames(stored)
