"""Speed and memory of the default Hotelling estimator, with seven signals in regions of 37 x 37.

python benchmarks/hotelling.py
"""

import tempfile
from pathlib import Path

import numpy as np
from backgrounds import spheres, stirred
from harness import TOMOBENCH, best_time_s, measure_command

from tomobench.analysis.hotelling import hotelling_observer


def by_numpy(images, signals):
    """The plain way: the sample covariance of all regions, and one solve."""
    count, views = images.shape[:2]
    regions = (images - images.mean(axis=0)).reshape(count, views, 10, 37, 10, 37).transpose(0, 2, 4, 1, 3, 5)
    flat = signals.reshape(len(signals), -1).T
    covariance = np.cov(regions.reshape(100 * count, -1), rowvar=False, ddof=100)
    unbiasing = 1 - (len(flat) + 1) / (100 * (count - 1))
    return np.sqrt(np.sum(flat * np.linalg.solve(covariance, flat), axis=0) * unbiasing)


def command(label, images, signals):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "images.npy", images)
        np.save(Path(folder) / "signals.npy", signals)
        seconds, megabytes = measure_command(
            TOMOBENCH, "hotelling", "images.npy", "--signal", "signals.npy", cwd=folder
        )
    print(f"{label:46}{seconds:6.2f} s {megabytes:6.0f} MB")


def main():
    images, signals, found = stirred(range(190), (-20, 0, 20), 370, 370), spheres(3), {}
    ours_s = best_time_s(lambda: found.update(ours=hotelling_observer(images, signals).snr))
    numpy_s = best_time_s(lambda: found.update(numpy=by_numpy(images, signals)), repeats=2)
    few = hotelling_observer(images[:10], signals).snr
    print(f"{'190 stirs x 3 views, np.cov + np.linalg.solve':46}{numpy_s:6.2f} s")
    print(f"{'190 stirs x 3 views, hotelling_observer':46}{ours_s:6.2f} s, {numpy_s / ours_s:.1f} times as fast")
    for label, snr in (("190", found["ours"]), ("10", few)):
        print(f"  from {label} stirs, at most {np.abs(snr / found['numpy'] - 1).max():.1%} from the sample estimate")
    command("190 stirs x 3 views, the command", images, signals)
    command("10 stirs x 3 views, the command", images[:10], signals)
    command("20 stirs x 25 views, the command", stirred(range(20), np.linspace(-24, 24, 25), 370, 370), spheres(25))


if __name__ == "__main__":
    main()
