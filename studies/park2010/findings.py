"""Each finding of the paper, judged by its own estimator and by the unbiased default."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tomobench.core.arrays import Floats
from tomobench.studies.claims import Claim
from tomobench.studies.park2010.study import ParkStudy

JUDGES = {"holdout": "the paper's estimator", "stationary": "without its bias"}


@dataclass(frozen=True)
class Finding:
    text: str
    measure: str
    claims: dict[str, Claim]
    """By the estimators of `JUDGES`; the hold-out is missing where its covariance is singular."""


def findings(study: ParkStudy) -> list[Finding]:
    def snr(series: str) -> Callable[[str], Floats | None]:
        results = study.scores["projection", series].by_estimator
        return lambda estimator: results[estimator].snr if estimator in results else None

    def ratio(condition: str, top: str, bottom: str) -> Callable[[str], Floats | None]:
        return lambda estimator: found.value if (found := study.ratio(condition, top, bottom, estimator)) else None

    def dbt(condition: str, suffix: str = "") -> Callable[[str], Floats | None]:
        return ratio(condition, f"dbt{suffix}", f"mammography{suffix}")

    growth = "7 mm over 1 mm", lambda values: values[-1] / values[0]
    mean = "DBT over mammography, mean over diameters", np.mean
    middle = "DBT over mammography, mean over 3 to 5 mm", lambda values: np.mean(values[2:5])
    return [
        _finding(
            "With the uniform phantom, SNR rises with diameter",
            snr("mammography-uniform"),
            growth,
            lambda values: (np.diff(values) > 0).all(),
        ),
        _finding(
            "With the variable phantom, SNR fluctuates and falls with diameter",
            snr("mammography"),
            growth,
            lambda values: np.polyfit(range(len(values)), values, 1)[0] < 0 < np.diff(values).max(),
        ),
        _finding(
            "The uniform phantom overstates SNR, and more so for larger lesions",
            ratio("projection", "mammography-uniform", "mammography"),
            growth,
            lambda values: values.min() > 1 and np.polyfit(range(len(values)), values, 1)[0] > 0,
        ),
        _finding(
            "At triple dose, with the variable phantom, DBT gains less than about 1.7",
            dbt("projection"),
            mean,
            lambda values: round(values.mean(), 1) <= 1.7,
        ),
        _finding(
            "At about equal dose, with the variable phantom, DBT is no better than mammography",
            dbt("modality"),
            mean,
            lambda values: np.median(values) <= 1,
        ),
        _finding(
            "At triple dose, with the uniform phantom, DBT gains more than 2",
            dbt("projection", "-uniform"),
            mean,
            lambda values: np.median(values) > 2,
        ),
        _finding(
            "At about equal dose, with the uniform phantom, DBT is slightly better at 3 to 5 mm",
            dbt("modality", "-uniform"),
            middle,
            lambda values: values[2:5].mean() > 1,
        ),
    ]


def _finding(
    text: str,
    values_by: Callable[[str], Floats | None],
    measure: tuple[str, Callable[[Floats], object]],
    holds: Callable[[Floats], object],
) -> Finding:
    claims = {
        estimator: Claim(f"{text} ({judge}; {measure[0]})", np.asarray(measure[1](values)).item(), bool(holds(values)))
        for estimator, judge in JUDGES.items()
        if (values := values_by(estimator)) is not None
    }
    return Finding(text, measure[0], claims)
