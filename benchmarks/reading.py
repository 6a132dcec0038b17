"""Reading files, `import` and `readers`: time and memory. With --coverage, the forced-choice intervals instead."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import tifffile
from harness import TOMOBENCH, best_time_s, measure_command

from tomobench.analysis.readers import forced_choice_performance
from tomobench.core.formats import read_stack, write_his
from tomobench.core.tables import write_table

RNG = np.random.default_rng(0)


def read_all(source):
    for frame in read_stack(source).frames:
        frame.max()


def time_files(folder):
    frames = RNG.integers(0, 4096, (1000, 256, 256), dtype=np.uint16)
    (folder / "tiffs").mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(folder / "tiffs" / f"{number}.tif", frame)
    tifffile.imwrite(folder / "a.tif", frames)
    write_his(folder / "a.his", frames)
    scipy.io.savemat(folder / "a.mat", {"frames": frames})
    peers = {
        "tiffs": lambda path: tifffile.imread(str(path / "*.tif"), ioworkers=1).max(),
        "a.tif": lambda path: tifffile.imread(path).max(),
        "a.his": lambda path: np.fromfile(path, np.uint16, offset=100).max(),
        "a.mat": lambda path: scipy.io.loadmat(path)["frames"].max(),
    }
    print("1000 frames of 256 x 256   open, s   read all, s   library's whole read, s")
    for name, peer in peers.items():
        times_s = [best_time_s(lambda: work(folder / name)) for work in (read_stack, read_all, peer)]  # noqa: B023
        print(f"{name:24}" + "".join(f"{seconds:12.3f}" for seconds in times_s))
    print(
        "import of the folder: {:.2f} s, {:.0f} MB".format(
            *measure_command(TOMOBENCH, "import", folder / "tiffs", "--out", folder / "s")
        )
    )


def time_ratings(folder):
    for readers, cases in ((5, 100), (20, 500), (20, 5000)):
        rows = ((r, c, m, c % 2, RNG.normal() + c % 2) for r in range(readers) for c in range(cases) for m in "AB")
        path = write_table(folder / "scores.csv", ["reader", "case", "modality", "truth", "score"], rows)
        print(
            "readers, {} x {} cases: {:.2f} s, {:.0f} MB".format(
                readers, cases, *measure_command(TOMOBENCH, "readers", path)
            )
        )


def nine_afc(readers, trials, absent, shared, reader_sd):
    """d' = 2. `shared` is the part of the noise variance that is in the images, and so common to all readers."""
    decks = [RNG.permutation(absent) for _ in range(-(-8 * trials // absent))]
    regions = np.column_stack([np.arange(trials), trials + np.concatenate(decks)[: 8 * trials].reshape(trials, 8)])
    scores = (
        RNG.normal(size=trials + absent)[regions] * shared**0.5
        + RNG.normal(size=(readers, trials, 9)) * (1 - shared) ** 0.5
    )
    scores[..., 0] += RNG.normal(2, reader_sd, (readers, 1))
    return (scores.argmax(axis=-1) == 0).astype(float), regions


def coverage():
    print("readers, trials, absent regions, shared noise, SD of readers' d': coverage of default, binomial")
    designs = [
        (8, 5, 40, 0, 0),
        (8, 5, 40, 0.5, 0.2),
        (8, 5, 40, 0.9, 0.2),
        (5, 100, 96, 0.7, 0.2),
        (1, 100, 96, 1, 0),
        (3, 100, 800, 0.5, 0.4),
        (2, 100, 800, 0.5, 0.4),
    ]
    for design in designs:
        truth = np.mean([nine_afc(*design)[0].mean() for _ in range(5000)])
        covered = np.zeros(2)
        for correct, regions in (nine_afc(*design) for _ in range(500)):
            for binomial in (0, 1):
                found = forced_choice_performance(correct, alternatives=9, regions=regions, binomial=binomial)
                covered[binomial] += found.proportion_correct.ci[0] <= truth <= found.proportion_correct.ci[1]
        print(design, *(f"{count / 500:.0%}" for count in covered))


if __name__ == "__main__":
    if "--coverage" in sys.argv:
        coverage()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            time_files(Path(scratch))
            time_ratings(Path(scratch))
