"""The Hotelling observer's entry point, and the routes that the default takes when its assumptions fail."""

from contextlib import suppress
from typing import Literal, TypeAlias, get_args

from tomobench.analysis.detectability import Detectability
from tomobench.analysis.hotelling import sample
from tomobench.analysis.hotelling.checks import AssumptionError
from tomobench.analysis.hotelling.stationary import UnevenFieldError, is_small, stationary_estimate
from tomobench.analysis.images import Images, ImageSource
from tomobench.analysis.scoring import check_background, training_count
from tomobench.analysis.signals import Signals, SignalSource, following, signals_for
from tomobench.analysis.sources import load_images
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.settings import choices_hint

Estimator: TypeAlias = Literal["stationary", "sample", "holdout"]
ESTIMATORS: tuple[Estimator, ...] = get_args(Estimator)
_MAX_LAGS = 30_000_000  # views^2 x rows x columns of a region: 140 views of 37 x 37
_WORTH_A_SECOND_ROUTE = 0.03


def hotelling_observer(
    source: ImageSource,
    signal: SignalSource = None,
    *,
    estimator: Estimator = "stationary",
    series: str | None = None,
    pitch_mm: float | None = None,
    test_realizations: int | None = None,
    progress: Progress = silent,
) -> Detectability:
    """How well the best linear observer detects known signals, from signal-absent `[realization, (view,) row, column]`.

    `signal` is `[(view,) row, column]` and sets the region's size; it may also be several, as `Signals` or
    `[signal, view, row, column]`. The default is `sphere_signals`. `test_realizations` is for the hold-out.
    """
    if estimator not in ESTIMATORS:
        raise InputError(f"There is no estimator {estimator}. {choices_hint(estimator, ESTIMATORS)}")
    images = load_images(source, series=series, pitch_mm=pitch_mm)
    signals = signals_for(images, signal)
    field = following(images, signals)
    check_background(field)
    if estimator == "stationary":
        result = _checked_default(images, signals, progress)
    elif estimator == "sample":
        result = _by_sample(field, signals, progress)
    else:
        training = field.first(training_count(field, test_realizations))
        result = sample.holdout_estimate(field, signals, sample.sample_covariance(training, signals.region, progress))
    return result.noted(*signals.notes)


def _checked_default(images: Images, signals: Signals, progress: Progress) -> Detectability:
    if images.shape[1] * signals.unknowns > _MAX_LAGS:
        raise InputError(
            f"{images.name}: {images.shape[1]} views of a {signals.region[0]} x {signals.region[1]} region are past "
            "the limit of this observer. Use fewer views, a smaller region, or channels (tomobench cho)."
        )
    field = following(images, signals)
    try:
        return _pooled(field, signals, progress)
    except UnevenFieldError as error:
        return _around_the_signal(images, signals, error, progress)
    except AssumptionError as error:
        result = _last_resort(field, signals, error, progress)
        return result.noted("The sample estimator answers, because the stationary one failed its checks.")


def _pooled(field: Images, signals: Signals, progress: Progress) -> Detectability:
    has_plenty = _allows_sample(field, signals, 2 * signals.unknowns)
    if has_plenty and is_small(field, signals):
        note = "The images are small and plentiful, so the sample estimator answers: it assumes less."
        return _by_sample(field, signals, progress).noted(note)
    result = stationary_estimate(field, signals, progress, is_cropped=False)
    if has_plenty and result.doubt.max() > _WORTH_A_SECOND_ROUTE:
        return _by_sample(field, signals, progress).noted("The sample estimator answers, as the taper leaks clutter.")
    return result


def _around_the_signal(images: Images, signals: Signals, finding: AssumptionError, progress: Progress) -> Detectability:
    """Halve an uneven field again and again, and keep the narrowest interval; or use the signal's own region."""
    (rows, columns), answers = signals.region, {}
    field = following(images, signals)
    while True:
        field = following(images, signals, (max(field.shape[2] // 2, rows), max(field.shape[3] // 2, columns)))
        if is_small(field, signals):
            break
        with suppress(AssumptionError):
            answers[field.shape[2:]] = stationary_estimate(field, signals, progress, is_cropped=True)
    if not answers:
        answers[rows, columns] = _last_resort(following(images, signals, signals.region), signals, finding, progress)
    kept = min(answers, key=lambda shape: answers[shape].precision.max())
    return answers[kept].noted(
        f"Over the whole field, {finding}. This is the SNR in the {kept[0]} x {kept[1]} pixels around the signal's "
        "place (by default the images' middle)."
    )


def _last_resort(field: Images, signals: Signals, finding: AssumptionError, progress: Progress) -> Detectability:
    dof = signals.unknowns + sample.SPARE_DOF
    if _allows_sample(field, signals, dof):
        return _by_sample(field, signals, progress)
    remedies = "larger images of an even background, a smaller region, or channels (tomobench cho)"
    if finding.enough:
        remedies = f"{finding.enough:,} realizations or more, fewer views, {remedies}"
    elif signals.unknowns <= sample.MAX_UNKNOWNS:
        enough = sample.realizations_for(dof, field, signals.region)
        remedies = f"{enough:,} realizations (for the sample estimator), {remedies}"
    raise InputError(f"{field.name}: {finding}. Use {remedies}.")


def _allows_sample(field: Images, signals: Signals, dof: int) -> bool:
    enough = sample.realizations_for(max(dof, signals.unknowns + sample.SPARE_DOF), field, signals.region)
    return signals.unknowns <= sample.MAX_UNKNOWNS and field.shape[0] >= enough


def _by_sample(field: Images, signals: Signals, progress: Progress) -> Detectability:
    return sample.sample_estimate(field, signals, sample.sample_covariance(field, signals.region, progress))
