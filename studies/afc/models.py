"""The five Fourier observers as readers of a study's regions."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import fft

from tomobench.analysis.fourier import OBSERVERS, Display, image_observers
from tomobench.core.arrays import Floats
from tomobench.core.settings import Settings
from tomobench.studies.afc.study import Study

FEWEST_ABSENT = 8
_FOLDS = 6
_SIGNIFICANT_POWER = 2.5  # of the noise in a learnt signal's spectrum, after smoothing


class Viewing(Settings):
    """All that the eye filter needs to know."""

    distance_mm: float = Field(ge=50, le=10_000)
    shown_pixel_mm: float = Field(gt=0, le=100)
    """The size of an image pixel on the screen."""


@dataclass(frozen=True)
class ModelReading:
    correct: Floats
    """1 or 0 for each test trial."""
    dprime: float
    """From the scores of all regions, so it stays finite where every trial is right."""


def read_as_models(study: Study, number: int, viewing: Viewing) -> dict[str, ModelReading]:
    """One condition's trials, by observer; empty if there are too few regions to learn from.

    Each region is scored by a template learnt without it. Models see the values before windowing and flipping.
    """
    condition, regions, signal = study.conditions[number], study.regions(number), study.signal(number)
    is_present = np.arange(len(regions)) < condition.present
    if (~is_present).sum() < FEWEST_ABSENT or (signal is None and condition.present < 2):
        return {}
    fold, display = np.arange(len(regions)) % _FOLDS, Display(distance_mm=viewing.distance_mm)
    scores, internal_sd = np.zeros((2, len(OBSERVERS), len(regions)))
    for held_out in (fold == k for k in range(_FOLDS)):
        absent = regions[~held_out & ~is_present].astype(float)
        background = absent.mean(axis=0)
        power = np.sum(np.abs(fft.fft2(absent - background)) ** 2, axis=0) / (len(absent) - 1)
        sought = _learnt(regions[~held_out & is_present] - background, power, len(absent)) if signal is None else signal
        nps = power * viewing.shown_pixel_mm**2 / power.size
        observers = image_observers(sought, nps, pitch_mm=viewing.shown_pixel_mm, display=display)
        for row, observer in enumerate(observers.values()):
            # In units of each template's own noise, so that the scores of different folds can compete.
            unit = np.sqrt(np.mean(np.abs(fft.fft2(observer.template)) ** 2 * power) / power.size) or 1.0
            scores[row, held_out] = np.tensordot(regions[held_out] - background, observer.template) / unit
            internal_sd[row, held_out] = observer.internal_noise_sd / unit
    trials, rng = np.array(condition.trials), np.random.default_rng([study.design.seed, number])
    # The noise also settles exact ties, which must not all go to the present region.
    seen = scores[:, trials] + rng.normal(0, internal_sd[:, trials] + 1e-9)
    return {
        name: ModelReading((choices.argmax(axis=1) == 0).astype(float), _dprime(own, condition.present, noise))
        for name, choices, own, noise in zip(OBSERVERS, seen, scores, internal_sd, strict=True)
    }


def _learnt(differences: Floats, power: Floats, absent_count: int) -> Floats:
    """The mean difference, without the frequencies at which it is only noise: they would swamp the template."""
    from scipy.ndimage import uniform_filter

    spectrum = fft.fft2(differences.mean(axis=0))
    noise = power * (1 / len(differences) + 1 / absent_count)
    ratio = np.divide(np.abs(spectrum) ** 2, noise, out=np.zeros_like(noise), where=noise > 0)
    smoothed = uniform_filter(ratio, 3, mode="wrap")
    kept = np.where(smoothed > _SIGNIFICANT_POWER, 1 - 1 / np.maximum(smoothed, 1), 0)
    return np.asarray(fft.ifft2(spectrum * (kept if kept.any() else 1)).real)


def _dprime(scores: Floats, present: int, internal_sd: Floats) -> float:
    classes = np.split(scores, [present])
    variance = sum(len(one) * one.var() for one in classes) / (len(scores) - 2) + np.mean(internal_sd**2)
    return float((classes[0].mean() - classes[1].mean()) / np.sqrt(variance)) if variance else 0.0
