"""The same jobs by other means. Each reads the file that tomobench reads."""

import os
import subprocess
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import tifffile
from harness import best_time_s

PYTHON = None
"""An interpreter that has itk-rtk and pylinac."""

_PYLINAC = """
import sys, time, numpy as np
from pylinac.core.nps import noise_power_spectrum_1d, noise_power_spectrum_2d
start = time.perf_counter()
noise_power_spectrum_1d(noise_power_spectrum_2d(0.2, list(np.load(sys.argv[1]))))
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Peer:
    name: str
    seconds: Callable[[], float]
    elsewhere: bool = False


def pylinac(path):
    return Peer("pylinac", lambda: float(subprocess.check_output([PYTHON, "-c", _PYLINAC, path])), elsewhere=True)


def rtk(path, *geometry):
    def seconds():
        subprocess.run(
            [PYTHON, Path(__file__).with_name("rtk_fdk.py"), path, "rtk.npy", *map(str, geometry)], check=True
        )
        return float(Path("rtk.seconds").read_text())

    return Peer("RTK", seconds, elsewhere=True)


def here(name, function, *arguments):
    return Peer(name, lambda: best_time_s(lambda: function(*arguments), repeats=1))


def sample_hotelling(images_path, signals_path):
    """The sample covariance of all regions of 37 x 37, and one solve."""
    images, signals = np.load(images_path), np.load(signals_path)
    count, views = images.shape[:2]
    regions = (images - images.mean(axis=0)).reshape(count, views, 10, 37, 10, 37).transpose(0, 2, 4, 1, 3, 5)
    flat = signals.reshape(len(signals), -1).T
    covariance = np.cov(regions.reshape(100 * count, -1), rowvar=False, ddof=100)
    return np.sqrt(np.sum(flat * np.linalg.solve(covariance, flat), axis=0))


def checksums(session):
    for path in Path(session).glob("*.h5"):
        with h5py.File(path) as file:
            detector = file["entry/instrument/detector"]
            if not detector["data"].is_virtual:
                for slot in np.flatnonzero(detector["image_key"][()] != 3):
                    zlib.crc32(detector["data"][slot])


def tiffs_to_hdf5(folder):
    """All in memory at once, and with no checksums."""
    with h5py.File("peer.h5", "w") as file:
        file["data"] = tifffile.imread(f"{folder}/*.tif")
        file.flush()
        os.fsync(file.id.get_vfd_handle())
