import json
import os
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest
from hypothesis import settings

from tomobench.app.cli import main

# Channel Access broadcasts unless it is told not to.
os.environ.update(
    EPICS_CA_AUTO_ADDR_LIST="NO",
    EPICS_CAS_AUTO_BEACON_ADDR_LIST="NO",
    EPICS_CA_ADDR_LIST="127.0.0.1",
    EPICS_CAS_INTF_ADDR_LIST="127.0.0.1",
    EPICS_CAS_BEACON_ADDR_LIST="127.0.0.1",
)

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("info", session, "--json").json`."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny():
    """Overrides that cut a Park protocol down to a fraction of a second."""
    crop = {"rows": 16, "columns": 24}
    return {"stirs": 2, "crop": crop, "darks": 2, "flats": 2, "calibration_shots": 1, "warm_up.0.shots": 1}


@pytest.fixture(scope="session")
def good_frames():
    """The pixels of a session's good darks, flats and projections, as stock h5py gives them, by series."""

    def read(folder):
        frames = {}
        for path in sorted(Path(folder).glob("*.h5")):
            with h5py.File(path) as file:
                detector = file["entry/instrument/detector"]
                frames[path.stem] = detector["data"][()][detector["image_key"][()] != 3].tolist()
        return frames

    return read
