"""From images to a channelized observer's detectability."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tomobench.analysis.channelized.channels import (
    Channels,
    channel_outputs,
    fixed_channels,
    image_template,
    pls_channels,
)
from tomobench.analysis.channelized.measured import measured_detectability
from tomobench.analysis.channelized.outputs import discriminant, refuse_shared_backgrounds
from tomobench.analysis.detectability import Detectability, joined
from tomobench.analysis.images import Images, ImageSource
from tomobench.analysis.scoring import (
    check_background,
    held_out_detectability,
    refuse_repeats,
    trained_detectability,
    training_count,
)
from tomobench.analysis.signals import Signals, SignalSource, following, regions_of, signals_for
from tomobench.analysis.sources import load_images
from tomobench.core.arrays import Floats
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.threads import thread_map

_MAX_WEIGHTS = 100_000_000
_MAX_PLS_VALUES = 100_000_000


@dataclass(frozen=True)
class _Reader:
    """Applies channels to images, and adds the observer's internal noise."""

    channels: Channels
    region: tuple[int, int]
    rng: np.random.Generator
    progress: Progress

    def outputs(self, images: Images, weights: list[Floats], skip: int) -> list[Floats]:
        """`[realization, region, output]` for each set of weights, after the first `skip` realizations."""

        def read(index: int) -> list[Floats]:
            regions = regions_of(images.realization(index), self.region).astype(float)
            return [channel_outputs(one, regions, self.channels.combine) for one in weights]

        found = []
        for outputs in thread_map(read, range(skip, images.shape[0])):
            found.append(outputs)
            self.progress(f"{images.name}: channels", skip + len(found), images.shape[0])
        stacks = [np.array(outputs) for outputs in zip(*found, strict=True)]
        refuse_repeats(images.name, stacks[0])
        return stacks

    def noisy(self, outputs: Floats) -> Floats:
        if not self.channels.internal_noise:
            return outputs
        variances = self.channels.internal_noise * outputs.var(axis=0, ddof=1).mean(axis=0)
        return outputs + self.rng.normal(0, np.sqrt(variances), outputs.shape)

    def pls_training(self, images: Images) -> tuple[int, Floats, Floats]:
        """How many realizations train the channels, their mean region, and their regions less the mean image."""
        count = max(2, min(images.shape[0] // 2, _MAX_PLS_VALUES // int(np.prod(images.shape[1:]))))
        check_background(images.first(images.shape[0] - count))
        regions = np.array([regions_of(images.realization(index), self.region) for index in range(count)])
        mean, shape = regions.mean(axis=0, dtype=float), (images.shape[1], *self.region)
        regions -= mean
        return count, mean.mean(axis=0).reshape(shape), regions.reshape(-1, *shape)


def channelized_observer(
    source: ImageSource,
    signal: SignalSource = None,
    *,
    present: ImageSource | None = None,
    channels: Channels | None = None,
    estimator: Literal["sample", "holdout"] = "sample",
    test_realizations: int | None = None,
    region: int | None = None,
    series: str | None = None,
    pitch_mm: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Detectability:
    """How well a channelized Hotelling observer tells a signal from the signal-absent images of `source`.

    The signal is known, as for `hotelling_observer`, or is measured from `present` images. These have it in their
    middle, where a square of side `region` is read (by default the whole image). `seed` fixes the internal noise.
    """
    if estimator not in ("sample", "holdout") or (present is not None and signal is not None):
        raise InputError("Choose the estimator sample or holdout, and give either a signal or present images.")
    channels, images = channels or Channels(), load_images(source, series=series, pitch_mm=pitch_mm)
    check_background(images)
    signals = signals_for(images, signal) if present is None else _central_region(images, region)
    if signals.pixels.size * channels.number > _MAX_WEIGHTS:
        raise InputError(f"Channels of {signals.unknowns:,} values each are too large. Use a smaller region.")
    reader = _Reader(channels, signals.region, np.random.default_rng(seed), progress)
    if present is None:
        result = _known(reader, following(images, signals), signals, estimator == "holdout", test_realizations)
    else:
        classes = [following(one, signals, signals.region) for one in (images, _matching(present, images))]
        result = _measured(reader, classes, estimator == "holdout", test_realizations)
    if channels.family == "pls":
        result = result.noted("This is the SNR of channels trained on up to half of the realizations, from the rest.")
    return result.noted(*signals.notes)


def _central_region(images: Images, side: int | None) -> Signals:
    """A blank in the place of a signal that is still to be measured."""
    if side is not None and not 0 < side <= min(images.shape[2:]):
        raise InputError(f"A region of {side} pixels does not fit in images of {images.shape[2]} x {images.shape[3]}.")
    shape = images.shape[2:] if side is None else (side, side)
    return Signals(np.broadcast_to(0.0, (1, images.shape[1], *shape)), ("measured",))


def _matching(source: ImageSource, absent: Images) -> Images:
    present = load_images(source)
    if present.shape[1:] != absent.shape[1:]:
        raise InputError(f"Present images of {present.shape[1:]} do not match absent ones of {absent.shape[1:]}.")
    check_background(present)
    return present


def _known(reader: _Reader, images: Images, signals: Signals, is_held_out: bool, tested: int | None) -> Detectability:
    if reader.channels.family == "pls":
        skip, _, deviations = reader.pls_training(images)
        weights = [pls_channels(reader.channels, deviations, signal) for signal in signals.pixels]
    else:
        skip, weights = 0, [fixed_channels(reader.channels, signal.shape, signal) for signal in signals.pixels]
    count = images.shape[0] - skip
    trained = training_count(images.first(count), tested) if is_held_out else count
    results = []
    for index, clean in enumerate(reader.outputs(images, weights, skip)):
        one = Signals(signals.pixels[index : index + 1], signals.labels[index : index + 1])
        outputs = reader.noisy(clean)
        outputs -= outputs[:trained].mean(axis=0)
        difference = channel_outputs(weights[index], one.pixels.reshape(1, -1), reader.channels.combine)[0]
        dof = (trained - 1) * outputs.shape[1]
        found = discriminant(np.concatenate(outputs[:trained]), dof, difference)
        template = image_template(weights[index], found.template)[np.newaxis]
        scores = outputs @ found.template[:, np.newaxis]
        if is_held_out:
            results.append(held_out_detectability(one, template, scores[trained:], trained=trained))
        else:
            results.append(trained_detectability(one, template, scores, unknowns=found.unknowns))
    return joined(results)


def _measured(reader: _Reader, classes: list[Images], is_held_out: bool, tested: int | None) -> Detectability:
    if reader.channels.family == "pls":
        skips, means, deviations = zip(*map(reader.pls_training, classes), strict=True)
        weights = pls_channels(reader.channels, np.concatenate(deviations), means[1] - means[0])
    else:
        skips, weights = (0, 0), fixed_channels(reader.channels, classes[0].shape[1:], None)
    clean = [reader.outputs(images, [weights], skip)[0] for images, skip in zip(classes, skips, strict=True)]
    refuse_shared_backgrounds(clean[0][:, 0], clean[1][:, 0])
    absent, present = (reader.noisy(outputs)[:, 0] for outputs in clean)
    trained = None
    if is_held_out:
        counts = zip(classes, (len(absent), len(present)), strict=True)
        trained = [
            training_count(images.first(count), count // 2 if tested is None else tested) for images, count in counts
        ]
    result = measured_detectability(absent, present, trained)
    return replace(result, templates=image_template(weights, result.templates)[np.newaxis])
