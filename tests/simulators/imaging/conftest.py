import numpy as np
import pytest

from tomobench.core.apparatus import Apparatus
from tomobench.core.phantom import load_phantom
from tomobench.simulators.phantoms import arrange


@pytest.fixture(scope="session")
def apparatus():
    panel = {"rows": 512, "columns": 640, "pitch_mm": 0.195, "electrons_per_count": 500}
    return Apparatus(geometry={"sad_mm": 1090, "sdd_mm": 1230}, panel=panel)


@pytest.fixture(scope="session")
def stirred():
    return arrange(load_phantom("park2010-variable"), np.random.default_rng(0))
