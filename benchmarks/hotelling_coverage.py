"""Accuracy of the Hotelling estimators, and how often their 95% intervals cover the truth. Each part takes minutes.

python benchmarks/hotelling_coverage.py accuracy|gaussian|phantom [STUDIES]
python benchmarks/hotelling_coverage.py patches FILE
"""

import sys
from collections import defaultdict

import numpy as np
from backgrounds import Gaussian, spheres, stirred
from numpy.lib.stride_tricks import sliding_window_view

from tomobench.analysis.channelized import channelized_observer
from tomobench.analysis.channelized.channels import Channels, fixed_channels
from tomobench.analysis.hotelling import hotelling_observer, snr_ratio
from tomobench.analysis.hotelling.outputs import SlidingTemplates
from tomobench.analysis.images import images_from_array
from tomobench.analysis.statistics import auc_from_snr
from tomobench.core.formats import read_stack


def accuracy(studies=3):
    """The default on whole fields, against the exact value."""
    rng = np.random.default_rng(1)
    cases = [(views, knee, 10) for views in (1, 3) for knee in (0.02, 0.1, 0.5, 3)] + [(25, 0.5, 5), (25, 0.5, 20)]
    print(f"Views  Knee  Stirs  Error (%) for 1 to 7 mm: RMS over {studies} studies, then the worst")
    for views, knee, stirs in cases:
        model, signals = Gaussian(views, knee), spheres(views)
        found = np.array([hotelling_observer(model.draw(stirs, 370, rng), signals).snr for _ in range(studies)])
        errors = 100 * (found / model.exact_snr(signals) - 1)
        rms = " ".join(f"{error:5.2f}" for error in np.sqrt(np.mean(errors**2, axis=0)))
        print(f"{views:5} {knee:5} {stirs:6}  {rms}  {np.abs(errors).max():5.2f}", flush=True)


class Tally:
    """Coverage of every estimator on 50 realizations of three views, given the regions' true covariance."""

    def __init__(self, signals):
        self.signals, self.hits = signals, defaultdict(list)

    def set_truth(self, covariance):
        flat, pixels = self.signals.reshape(len(self.signals), -1), self.signals[0, 0].size
        middle = slice(pixels, 2 * pixels)
        self.covariance, self.snr = covariance, best_snr(covariance, flat)
        self.ratio = self.snr / best_snr(covariance[middle, middle], flat[:, middle])
        self.channelized = []
        for signal in self.signals:
            channels = np.kron(np.eye(3), fixed_channels(Channels(), signal.shape, signal)[:, 0].reshape(5, -1))
            self.channelized.append(best_snr(channels @ covariance @ channels.T, [channels @ signal.ravel()])[0])

    def add(self, images):
        signals = self.signals
        for stirs in (5, 50):
            result = hotelling_observer(images[:stirs], signals)
            self.count(f"default, {stirs} stirs", result.snr_ci, self.snr)
            ratio = snr_ratio(result, hotelling_observer(images[:stirs, 1], signals[:, 1:2]))
            self.count(f"3 views over 1, paired, {stirs} stirs", ratio.ci, self.ratio)
        self.count("sample, 25 stirs", hotelling_observer(images[:25], signals, estimator="sample").snr_ci, self.snr)
        held = hotelling_observer(images[:35], signals, estimator="holdout", test_realizations=10)
        weights = held.templates.reshape(len(signals), -1)
        variances = np.sum(weights @ self.covariance * weights, axis=1)
        own = np.sum(held.templates * signals, axis=(1, 2, 3)) / np.sqrt(variances)
        self.count("hold-out, 25 + 10 stirs", held.snr_ci, own)
        self.count("hold-out's Wilcoxon AUC", held.auc_ci, auc_from_snr(own))
        self.count("Laguerre-Gauss, 10 stirs", channelized_observer(images[:10], signals).snr_ci, self.channelized)

    def count(self, name, intervals, truth):
        self.hits[name].append((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


def best_snr(covariance, signals):
    return np.sqrt(np.sum(signals * np.linalg.solve(covariance, np.transpose(signals)).T, axis=1))


def show(tallies):
    for name in tallies[0].hits:
        hits = np.concatenate([tally.hits[name] for tally in tallies])
        print(f"{name:34}", *(f"{share:6.1%}" for share in hits.mean(axis=0)), f" of {len(hits)}")


def gaussian(studies=1000):
    rng, model, tally = np.random.default_rng(2), Gaussian(3, 0.3, grid=96), Tally(100 * spheres(3, 11, (0.5, 1.5)))
    tally.set_truth(model.covariance(11))
    for _ in range(studies):
        tally.add(model.draw(50, 88, rng))
    show([tally])


def plain_covariance(images, side):
    """Of regions that overlap: side by side, 2,000 stirs would give a truth no more precise than the default's 50."""
    mean, total, count = images.mean(axis=0, dtype=float), 0, 0
    for views in images:
        regions = sliding_window_view(views - mean, (len(views), side, side))[0, ::3, ::3].reshape(
            -1, len(views) * side**2
        )
        total, count = total + regions.T @ regions, count + len(regions)
    return total / count * len(images) / (len(images) - 1)


def phantom(studies=200):
    """Each scan is cut into four bands, each a study of its own, with its own truth from 2,000 other stirs."""
    tallies = [Tally(spheres(3, 15, (1, 2))) for _ in range(4)]

    def bands(seeds):
        return np.split(stirred(seeds, (-20, 0, 20), 4 * 90, 150), 4, axis=2)

    for tally, images in zip(tallies, bands(range(10**6, 10**6 + 2000)), strict=True):
        tally.set_truth(plain_covariance(images, 15))
    for first in range(0, studies // 4 * 50, 50):
        for tally, images in zip(tallies, bands(range(first, first + 50)), strict=True):
            tally.add(images)
    show(tallies)


def patches(path):
    """Leave each real image out in turn: the predicted SNR over that of the same template on the one left out."""
    images, signals, ratios = np.asarray(read_stack(path).pixels, np.float32), spheres(1), []
    for index, image in enumerate(images):
        result = hotelling_observer(np.delete(images, index, axis=0), signals)
        sliding = SlidingTemplates(result.templates, image.shape)
        variance = sliding.mean_squares(images_from_array(image), image.mean(), range(1))[0] @ sliding.block_shares
        ratios.append(result.snr * np.sqrt(variance) / np.sum(result.templates * signals, axis=(1, 2, 3)))
    print("RMS ratio by signal", np.sqrt(np.mean(np.square(ratios), axis=0)).round(3))
    print(f"Single images {np.min(ratios):.2f} to {np.max(ratios):.2f}")
    print("Relative half-width from all", hotelling_observer(images, signals).precision.round(3))


if __name__ == "__main__":
    part = {"accuracy": accuracy, "gaussian": gaussian, "phantom": phantom, "patches": patches}[sys.argv[1]]
    part(*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
