import pytest

from tomobench.acquisition.bench import load_bench
from tomobench.analysis.cascade import CascadeModel


@pytest.fixture(scope="session")
def gang_bench():
    return load_bench("sim-gang2011")


@pytest.fixture(scope="session")
def gang_model(gang_bench):
    return CascadeModel(gang_bench)
