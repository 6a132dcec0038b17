"""The report of a sweep: the ranking, the trade-offs, and what they rest on."""

from collections import defaultdict
from numbers import Real
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from tomobench.app.report.page import Block, Picture, Section, Table, write_page
from tomobench.app.report.plots import COLOURS, new_figure
from tomobench.core.units import dose_text
from tomobench.studies.sweeps import RankedDesign, SweepResult
from tomobench.studies.sweeps.designs import parameters_text, value_text
from tomobench.studies.sweeps.model import ByHotelling

_MOST_IN_A_CHART = 25
_MOST_PANELS = 6
_LONGEST_LABEL = 60
_SAME_COST = 0.01
_MARKERS = "osD^v"


def write_sweep_report(result: SweepResult, path: Path) -> Path:
    sections = [
        Section("Ranking", [*([] if result.sweep.cascade else [_against_the_best(result)]), ranking_table(result)]),
        Section("Trade-offs", _trade_offs(result)),
        Section("Method", _method(result)),
    ]
    filled = [section for section in sections if section.blocks]
    return write_page(path, f"Sweep {result.sweep.name}", filled, simulated=True, summary=verdict(result))


def verdict(result: SweepResult) -> str:
    best, *others = result.designs
    text = f"Best by the {result.sweep.method.figure_of_merit}: {parameters_text(best.design.parameters)}."
    if tied := sum(one.could_be_best for one in others):
        return f"{text} {tied} of the other {len(others)} cannot be told apart from it."
    return text if result.sweep.cascade or not others else f"{text} Every other design is worse by more than chance."


def ranking_table(result: SweepResult) -> Table:
    keys, designs = _keys(result), result.designs
    columns = {"Rank": [str(rank) for rank in range(1, len(designs) + 1)]}
    columns |= {key: [_cell(one, key) for one in designs] for key in keys}
    if result.sweep.cascade:
        columns["d'"] = [f"{one.value:#.4g}" for one in designs]
        columns["Over the best"] = [f"{one.ratio_to_best:.3f}" for one in designs]
    else:
        columns["SNR (95%)"] = [f"{one.value:#.4g} ({one.ci[0]:#.4g} to {one.ci[1]:#.4g})" for one in designs]
        columns["Over the best"] = [
            f"{one.ratio_to_best:.3f} ({one.ratio_ci[0]:.3f} to {one.ratio_ci[1]:.3f})" for one in designs
        ]
        columns["Could be best"] = ["yes" if one.could_be_best else "no" for one in designs]
    for heading, costs in _unequal_costs(result).items():
        columns[heading] = [f"{cost:.{1 if min(costs) >= 10 else 3}f}" for cost in costs]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _keys(result: SweepResult) -> list[str]:
    return list(dict.fromkeys(key for parameters in result.sweep.parameter_sets for key in parameters))


def _cell(one: RankedDesign, key: str) -> str:
    return value_text(one.design.parameters.get(key, "-"))


def _label(text: str) -> str:
    """For a figure, where dollar signs would start a formula."""
    return (text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "...").replace("$", r"\$")


def _unequal_costs(result: SweepResult) -> dict[str, list[float]]:
    costs = {
        "Entrance kerma, uGy": [one.design.air_kerma_ugy for one in result.designs],
        "Kerma inside, uGy": [one.design.inside_air_kerma_ugy for one in result.designs],
        "Bench time, min": [one.design.duration_s / 60 for one in result.designs],
    }
    return {heading: cost for heading, cost in costs.items() if max(cost) > (1 + _SAME_COST) * min(cost)}


def _against_the_best(result: SweepResult) -> Picture:
    shown = result.designs[:_MOST_IN_A_CHART]
    figure, (axes,) = new_figure(height_in=1 + 0.22 * len(shown))
    for place, one in enumerate(shown):
        colour = COLOURS[0] if one.could_be_best else "0.55"
        axes.plot(one.ratio_ci, [place, place], color=colour)
        axes.plot(one.ratio_to_best, place, "o", color=colour, markersize=5)
    axes.axvline(1, color="0.2", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [_label(parameters_text(one.design.parameters)) for one in shown], fontsize=9)
    axes.set(xlabel="SNR over that of the best design", ylim=(len(shown) - 0.4, -0.6))
    return Picture(
        figure,
        "Blue designs cannot be told apart from the best. Intervals are paired by stir, and allow for picking the best "
        f"of {len(result.designs)}.",
    )


def _trade_offs(result: SweepResult) -> list[Block]:
    merit = "d'" if result.sweep.cascade else "SNR"
    keys = [key for key in _keys(result) if len({_cell(one, key) for one in result.designs}) > 1][:_MOST_PANELS]
    pictures: list[Block] = []
    for key in keys:
        figure, (axes,) = new_figure()
        _plot_against(axes, result, key)
        axes.set(xlabel=_label(key), ylabel=merit)
        pictures.append(Picture(figure, f"{merit} against {key}. A line joins designs that differ in nothing else."))
    costs = _unequal_costs(result)
    return [*pictures, _against_costs(result, costs, merit)] if costs else pictures


def _against_costs(result: SweepResult, costs: dict[str, list[float]], merit: str) -> Picture:
    figure, panels = new_figure(1, len(costs), sharey=True)
    values = np.array([one.value for one in result.designs])
    for axes, (heading, cost) in zip(panels, costs.items(), strict=True):
        # Ranked best first, so a design is worth its cost if it is cheaper than all before it.
        front = np.flatnonzero(np.diff(np.log(np.minimum.accumulate(cost)), prepend=np.inf) < -_SAME_COST)
        axes.plot(cost, values, "o", color="0.65", markersize=4)
        axes.plot(np.take(cost, front), values[front], "o-", markersize=5)
        for index in front[:_MOST_IN_A_CHART]:
            axes.annotate(
                str(index + 1),
                (cost[index], values[index]),
                (-4, 4),
                textcoords="offset points",
                ha="right",
                fontsize=8,
            )
        axes.set_xlabel(heading)
    panels[0].set_ylabel(merit)
    return Picture(figure, "The line joins the designs that no cheaper one beats. The numbers are their ranks.")


def _plot_against(axes: Axes, result: SweepResult, key: str) -> None:
    given = [one for one in result.designs if key in one.design.parameters]
    is_number = all(isinstance(one.design.parameters[key], Real) for one in given)
    names = list(dict.fromkeys(value_text(one[key]) for one in result.sweep.parameter_sets if key in one))

    def place(one: RankedDesign) -> float:
        return float(one.design.parameters[key] if is_number else names.index(_cell(one, key)))

    lines: dict[str, list[RankedDesign]] = defaultdict(list)
    listed = {parameters_text(parameters): index for index, parameters in enumerate(result.sweep.parameter_sets)}
    for one in sorted(given, key=lambda one: listed[parameters_text(one.design.parameters)]):
        lines[parameters_text({name: value for name, value in one.design.parameters.items() if name != key})].append(
            one
        )
    for number, (label, designs) in enumerate(lines.items()):
        designs.sort(key=place)
        values = np.array([one.value for one in designs])
        errors = None if result.sweep.cascade else np.abs(np.transpose([one.ci for one in designs]) - values)
        marker = _MARKERS[number // len(COLOURS) % len(_MARKERS)]
        axes.errorbar(list(map(place, designs)), values, errors, marker=marker, markersize=4, label=_label(label))
    if not is_number:
        axes.set_xticks(range(len(names)), map(_label, names), fontsize=8, rotation=15, ha="right")
    if 1 < len(lines) <= 2 * len(COLOURS):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)


def _method(result: SweepResult) -> list[Block]:
    sweep, method, best = result.sweep, result.sweep.method, result.designs[0].design
    blocks: list[Block] = [f"The designs start from the protocol {sweep.protocol} on the bench {sweep.bench}."]
    if isinstance(method, ByHotelling):
        blocks.append(
            f"Each was simulated over a field of {method.field_mm:g} mm on the same {method.stirs} stirs (seed "
            f"{result.seed}), with a flawless panel and no scatter. Its score is the mean {method.figure_of_merit}, "
            f"with a peak of {method.amplitude:g} in the protocol's own beam. Intervals cover sampling only; raise "
            "hotelling.stirs to narrow them."
        )
    else:
        blocks.append(
            f"Each score is the cascaded model's {method.figure_of_merit}, in the central slice. The model has no "
            "sampling error and so no interval, and it leaves out scatter: check close calls by a measurement."
        )
    blocks.append(f"In another beam the contrast changes as that of {method.lesion} in {method.displaces} does.")
    if sweep.equal_dose:
        inside = sweep.equal_dose.at == "inside"
        where = "averaged over the phantom's depth" if inside else "at the phantom's entrance"
        dose_ugy = best.inside_air_kerma_ugy if inside else best.air_kerma_ugy
        blocks.append(f"Every design has an air kerma of {dose_text(dose_ugy)} {where}, over all its views.")
    notes = [(rank, note) for rank, one in enumerate(result.designs, start=1) for note in one.notes]
    return [*blocks, Table(["Rank", "The observer's note"], notes)] if notes else blocks
