"""Reader studies: `readers` for ratings, and `afc` for forced choices."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tomobench.app.commands.afc import afc
from tomobench.app.terminal import JsonOption, show, text_table

if TYPE_CHECKING:
    from tomobench.analysis.readers import ReaderAuc, ReaderStudyResult

commands = typer.Typer()
commands.add_typer(afc, name="afc")

ColumnOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME=HEADING", help="The table's heading for a column. Repeatable.")
]
WhereOption = Annotated[
    list[str] | None, typer.Option(metavar="HEADING=VALUE", help="Keep only these rows of the table. Repeatable.")
]


@commands.command()
def readers(
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES.csv", help="Columns: reader, case, modality, truth, score.")
    ],
    column: ColumnOption = None,
    where: WhereOption = None,
    as_json: JsonOption = False,
) -> None:
    """Multi-reader multi-case AUC of ratings, with its U-statistic variance."""
    from tomobench.analysis.readers import read_ratings, reader_study_auc
    from tomobench.core.tables import parse_pairs

    mapped, selected = parse_pairs("--column", column or ()), parse_pairs("--where", where or ())
    result = reader_study_auc(read_ratings(scores, columns=mapped, where=selected))
    show(_as_keys(result), _as_text(result), as_json=as_json)


def _as_keys(result: "ReaderStudyResult") -> dict[str, Any]:
    def keys(name: str, estimate: "ReaderAuc") -> dict[str, Any]:
        details = {f"{name}_{key}": getattr(estimate, key) for key in ("se", "variance", "ci", "dof", "p_value")}
        return {name: estimate.value, **details}

    each = {modality: keys("auc", estimate) for modality, estimate in result.auc.items()}
    differences = [(pair, keys("difference", estimate)) for pair, estimate in result.differences.items()]
    return {
        **{key: {modality: each[modality][key] for modality in each} for key in next(iter(each.values()))},
        **(differences[0][1] if differences else {"difference": None, "difference_se": None}),
        "differences": [{"modalities": pair, **details} for pair, details in differences],
        "auc_by_reader": result.by_reader,
        "cases": {name: {"absent": absent, "present": present} for name, (absent, present) in result.cases.items()},
        "fully_crossed": result.fully_crossed,
    }


def _as_text(result: "ReaderStudyResult") -> str:
    def cells(estimate: "ReaderAuc") -> list[str]:
        known = estimate.variance > 0
        spread = [f"{estimate.se:.4f}", "{:.4f} to {:.4f}".format(*estimate.ci)] if known else ["-", "-"]
        return [f"{estimate.value:.4f}", *spread]

    rows = [[name, *cells(auc), len(result.by_reader[name]), *result.cases[name]] for name, auc in result.auc.items()]
    parts = [text_table(["Modality", "AUC", "SE", "95% interval", "Readers", "Absent", "Present"], rows)]
    if result.differences:
        rows = [
            [" - ".join(pair), *cells(one), f"{one.p_value:.3g}" if one.variance > 0 else "-"]
            for pair, one in result.differences.items()
        ]
        parts.append(text_table(["Difference", "AUC", "SE", "95% interval", "p"], rows))
    notes = [f"The design is {'' if result.fully_crossed else 'not '}fully crossed."]
    if any(len(aucs) == 1 for aucs in result.by_reader.values()):
        notes.append("Where there is one reader, the interval holds for that reader alone.")
    if not all(one.variance > 0 for one in (*result.auc.values(), *result.differences.values())):
        notes.append("A dash marks a variance estimate that is not positive: it needs more readers or cases.")
    return "\n\n".join([*parts, " ".join(notes)])
