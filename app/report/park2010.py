"""`reproduce park2010`: the report, and the same results as CSV and JSON."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tomobench.analysis.statistics import LEAVES_OUT, Estimate
from tomobench.app.report import park2010_figures as figures
from tomobench.app.report.page import Picture, Section, Table, write_page
from tomobench.app.terminal import to_json
from tomobench.core import physics
from tomobench.core.progress import Progress, silent
from tomobench.core.tables import write_table
from tomobench.core.units import dose_text
from tomobench.studies.park2010 import PAPER, QUICK, Finding, ParkStudy, findings, reproduce_park2010
from tomobench.studies.park2010.findings import JUDGES
from tomobench.studies.park2010.scores import ESTIMATORS, FEW, FEW_STIRS

_NAMES = {"holdout": "Hold-out (the paper's)", "sample": "Sample, unbiased", "stationary": "Stationary (default)"}
_NAMES[FEW] = f"Stationary, {FEW_STIRS} stirs"
_COMPARISONS = {
    "projection": ("projection", "dbt", "Isodose per projection"),
    "modality": ("modality", "dbt", "Isodose per modality, the paper's 63/200 a view"),
    "modality_equal_totals": ("modality", "dbt-equal", "Isodose per modality, equal totals"),
}
_SINGULAR = "singular"


def reproduce_park2010_report(
    out: str | Path, *, quick: bool = False, stirs: int | None = None, seed: int = 0, progress: Progress = silent
) -> dict[str, Any]:
    """Run the study into `out`, write report.html, results.json, snr.csv and ratios.csv there, and return the JSON."""
    out, size = Path(out), QUICK if quick else PAPER
    study = reproduce_park2010(out, size=replace(size, stirs=stirs or size.stirs), seed=seed, progress=progress)
    found, match = findings(study), physics.match_tissue(study.phantom)
    snr_rows, ratio_rows = _snr_rows(study), _ratio_rows(study)
    for name, rows in (("snr.csv", snr_rows), ("ratios.csv", ratio_rows)):
        write_table(out / name, list(rows[0]), [list(row.values()) for row in rows])
    sections = [_findings(study, found), _phantom(study, match), _covariances(study), _maps(study), _numbers(study)]
    title = "Park et al. 2010 on the simulated bench"
    report = write_page(out / "report.html", title, sections, simulated=True, summary=_summary(study))
    result = {
        "claims": [claim for finding in found for claim in finding.claims.values()],
        "dbt_over_mammography": {
            estimator: {
                key: ratio.value.mean() if (ratio := study.ratio(condition, dbt, "mammography", estimator)) else None
                for key, (condition, dbt, _) in _COMPARISONS.items()
            }
            for estimator in ESTIMATORS
        },
        "tissue_match": {"glandular": match.glandular_ratio, "adipose": match.adipose_ratio},
        "size": study.size,
        "seed": seed,
        "simulated": True,
        "report": report,
    }
    everything = {**result, "snr": snr_rows, "ratios": ratio_rows}
    (out / "results.json").write_text(to_json(everything, indent=1), encoding="utf-8")
    return result


def _summary(study: ParkStudy) -> str:
    size = study.size
    ratios = [study.ratio(condition, dbt, "mammography", "stationary") for condition, dbt, _ in _COMPARISONS.values()]
    triple, _, equal = (ratio.value.mean() if ratio else float("nan") for ratio in ratios)
    smaller = "" if size.binning == 1 else f" This is a quick run, with pixels binned by {size.binning}."
    return (
        f"In a stirred phantom, three-view tomosynthesis (DBT) has {triple:.2f} times the SNR of mammography at triple "
        f"the dose, and {equal:.2f} times at equal dose. From {size.stirs} stirs and {size.uniform_repeats} images of "
        f"water under each dose condition.{smaller}"
    )


def _findings(study: ParkStudy, found: list[Finding]) -> Section:
    def verdict(finding: Finding, estimator: str) -> str:
        claim = finding.claims.get(estimator)
        return f"{'Yes' if claim.holds else 'No'}, {claim.value:.2f}" if claim else _SINGULAR

    def mean(condition: str, dbt: str, suffix: str, estimator: str) -> str:
        ratio = study.ratio(condition, dbt + suffix, "mammography" + suffix, estimator)
        return f"{ratio.value.mean():.3f}" if ratio else _SINGULAR

    ratios = [
        [
            label,
            "uniform" if suffix else "variable",
            f"{study.dose_ratio(condition, dbt + suffix, 'mammography' + suffix):.3f}",
            *(mean(condition, dbt, suffix, estimator) for estimator in ESTIMATORS),
        ]
        for suffix in ("", "-uniform")
        for condition, dbt, label in _COMPARISONS.values()
    ]
    refusals = dict.fromkeys(scores.refusal for scores in study.scores.values() if scores.refusal)
    return Section(
        "The paper's findings beside ours",
        [
            "The paper trains a template on most regions and scores it on the rest. That reads low, and lower for DBT, "
            "which has three times the unknowns, so it shifts every comparison towards mammography. Each finding is "
            "judged here by that estimator and by the unbiased default.",
            Table(
                ("Finding", "Measure", *(judge.capitalize() for judge in JUDGES.values())),
                [(one.text, one.measure, *(verdict(one, estimator) for estimator in JUDGES)) for one in found],
            ),
            Table(
                ("Condition", "Phantom", "Measured dose ratio", *_NAMES.values()),
                ratios,
                "SNR of DBT over mammography, mean over diameters. Intervals are in the last section.",
            ),
            *([f'Where a cell says "{_SINGULAR}": {next(iter(refusals))}'] if refusals else []),
        ],
    )


def _phantom(study: ParkStudy, match: "physics.TissueMatch") -> Section:
    return Section(
        "Phantom and signals",
        [
            f"The variable phantom transmits as {match.glandular_ratio:.2f} of its thickness in glandular tissue plus "
            f"{match.adipose_ratio:.2f} in adipose (the paper has 0.33 and 0.76): a {match.thickness_mm:.1f} mm breast "
            f"that is {match.glandular_fraction:.0%} glandular.",
            Picture(
                figures.attenuation(study.phantom, match),
                "Figs. 1 and 3. Attenuation of the materials, and of the phantom over that of the matching tissue.",
            ),
            Picture(
                figures.signals(study),
                "Fig. 6. The spheres' projections alone, on water and on the stirred phantom, with a peak of "
                f"{figures.SHOWN_PEAKS[0]:g} on water and {figures.SHOWN_PEAKS[1]:g} on spheres so that they can be "
                "seen. As in the paper they are not blurred, and the region cuts the rim of the largest, which lowers "
                "its SNR.",
            ),
        ],
    )


def _covariances(study: ParkStudy) -> Section:
    scale = " Red is positive and blue negative, on a scale that is logarithmic down to 1/100 of the largest value."
    return Section(
        "Covariances and their inverses",
        [
            Picture(figures.matrices(study, "mammography", 0), "Fig. 7. Mammography's covariance." + scale),
            Picture(figures.matrices(study, "mammography", 1), "Fig. 8. Its inverse."),
            Picture(
                figures.matrices(study, "dbt", 0),
                "Fig. 9. DBT's covariance: only the variable phantom correlates the views. For the uniform phantom "
                "this is the stationary estimate, since the sample covariance has no inverse.",
            ),
            Picture(figures.matrices(study, "dbt", 1), "Fig. 9, continued. Its inverse."),
        ],
    )


def _maps(study: ParkStudy) -> Section:
    systems = {
        ("projection", "mammography"): "Fig. 10. Mammography.",
        ("modality", "dbt"): "Fig. 11. DBT at about the dose of mammography.",
        ("projection", "dbt"): "Fig. 12. DBT at triple the dose.",
    }
    conditions = {"modality": "Fig. 13. Isodose per modality.", "projection": "Fig. 14. Isodose per projection."}
    blocks = []
    for (condition, name), caption in systems.items():
        uniform, variable = (study.scores[condition, name + suffix].mean_line_integral for suffix in ("-uniform", ""))
        adjusted = f" Eq. 3.8 would multiply the ratio by {uniform / variable:.2f}, that of the mean line integrals."
        blocks.append(Picture(figures.snr_maps(study, condition, name), caption + adjusted))
    for condition, caption in conditions.items():
        blocks.append(Picture(figures.ratio_maps(study, condition), f"{caption} SNR of DBT over mammography."))
    return Section(
        "SNR maps and ratio maps",
        [
            "By the default estimator. SNR is proportional to the signal's peak, so a ratio depends on diameter alone.",
            *blocks,
        ],
    )


def _numbers(study: ParkStudy) -> Section:
    labels = next(iter(study.scores.values())).signals.labels
    snr = [
        [
            f"{name}, per {condition} ({dose_text(scores.air_kerma_ugy)})",
            _NAMES[estimator],
            *_cells(Estimate(one.snr, one.snr_ci)),
        ]
        for (condition, name), scores in study.scores.items()
        for estimator, one in scores.by_estimator.items()
        if estimator in JUDGES
    ]
    ratios = [
        [f"{label}; {'uniform' if suffix else 'variable'}", _NAMES[estimator], *_cells(ratio)]
        for suffix in ("", "-uniform")
        for condition, dbt, label in _COMPARISONS.values()
        for estimator in JUDGES
        if (ratio := study.ratio(condition, dbt + suffix, "mammography" + suffix, estimator))
    ]
    return Section(
        "Estimates and intervals",
        [
            Picture(
                figures.estimators(study, _NAMES), "The variable phantom by each estimator, isodose per projection."
            ),
            Table(("Series", "Estimator", *labels), snr, "SNR for a peak of 0.01, and the interval's half-width."),
            Table(("Condition; phantom", "Estimator", *labels), ratios, "DBT over mammography, paired by stir."),
            f"{LEAVES_OUT} snr.csv and ratios.csv have every estimator, with the ends of each interval.",
        ],
    )


def _cells(estimate: Estimate) -> list[str]:
    return [
        f"{value:.2f} \N{PLUS-MINUS SIGN}{(high - low) / 2:.3f}"
        for value, (low, high) in zip(estimate.value, estimate.ci, strict=True)
    ]


def _snr_rows(study: ParkStudy) -> list[dict[str, Any]]:
    return [
        {
            "isodose": condition,
            "series": name,
            "air_kerma_ugy": scores.air_kerma_ugy,
            "estimator": estimator,
            "diameter_mm": diameter_mm,
        }
        | _columns("snr", Estimate(one.snr, one.snr_ci), index)
        | _columns("auc", Estimate(one.auc, one.auc_ci), index)
        for (condition, name), scores in study.scores.items()
        for estimator, one in scores.by_estimator.items()
        for index, diameter_mm in enumerate(scores.signals.diameters_mm or ())
    ]


def _ratio_rows(study: ParkStudy) -> list[dict[str, Any]]:
    pairs = [
        (c, dbt + suffix, "mammography" + suffix) for c, dbt, _ in _COMPARISONS.values() for suffix in ("", "-uniform")
    ]
    pairs += [(condition, f"{name}-uniform", name) for condition, name in study.scores if "uniform" not in name]
    return [
        {"isodose": condition, "series": top, "over": bottom, "dose_ratio": study.dose_ratio(condition, top, bottom)}
        | {"estimator": estimator, "diameter_mm": diameter_mm}
        | _columns("ratio", ratio, index)
        for condition, top, bottom in pairs
        for estimator in ESTIMATORS
        if (ratio := study.ratio(condition, top, bottom, estimator))
        for index, diameter_mm in enumerate(study.scores[condition, top].signals.diameters_mm or ())
    ]


def _columns(name: str, estimate: Estimate, index: int) -> dict[str, float]:
    low, high = estimate.ci[index].tolist()
    return {name: float(estimate.value[index]), f"{name}_low": low, f"{name}_high": high}
