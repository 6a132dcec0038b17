"""The paper's findings (section III), each tested on what the model and the simulated bench give."""

from collections.abc import Iterator

import numpy as np

from tomobench.analysis.cascade import PowerLaw, Scan
from tomobench.analysis.fourier import az_from_dprime
from tomobench.core.arrays import Floats
from tomobench.studies.claims import Claim
from tomobench.studies.gang2011.study import SURFACE_ARCS_DEG, SURFACE_VIEWS, Curves, GangStudy

FITTED_BAND_PER_MM = (0.05, 0.5)
_HARDER_TASKS = ("large", "small", "shell")
_AZ_RESOLUTION = 0.005  # what can be seen in a plot of A_z


def claims(study: GangStudy) -> list[Claim]:
    """Predictions are NPWEi with the paper's printed clutter, unless a claim says otherwise."""
    parts = _constant_step, _observers, _constant_views, _surfaces, _phantom, _against_simulation
    return [Claim(text, float(value), bool(holds)) for part in parts for text, value, holds in part(study)]


def fitted_power_law(study: GangStudy) -> PowerLaw:
    """A straight line, on log-log axes, through the simulated phantom's spectrum."""
    frequency = np.geomspace(*FITTED_BAND_PER_MM, 40)
    slope, intercept = np.polyfit(np.log(frequency), np.log(study.clutter(frequency)), 1)
    return PowerLaw(kappa=np.exp(intercept), beta=-slope)


def opposed_views_miss(scan: Scan) -> float:
    """How far a view lies from the nearest opposed one, in steps: 0 if they overlap, 0.5 if they interleave."""
    steps = np.pi / scan.step
    return float(abs(steps - round(steps)))


_Findings = Iterator[tuple[str, float | np.floating, bool | np.bool_]]


def _npwei(curves: Curves, scheme: str, tasks: tuple[str, ...] | None = None) -> Floats:
    """`[task, arc]`."""
    return np.array([curves[scheme][task]["NPWEi"] for task in tasks or curves[scheme]])


def _largest_fall(curves: Floats) -> float:
    return float(np.max(np.maximum.accumulate(curves, axis=1) - curves))


def _constant_step(study: GangStudy) -> _Findings:
    arcs, dprime = study.arcs_deg, _npwei(study.printed, "step")
    fall = _largest_fall(az_from_dprime(dprime))
    yield "Constant step: A_z rises monotonically with the arc (largest fall)", fall, fall < _AZ_RESOLUTION
    fall = -np.expm1(-_largest_fall(np.log(dprime)))
    yield "So does d', which saturation does not hide (largest relative fall)", fall, fall < 0.01
    easiest = az_from_dprime(_npwei(study.printed, "step", ("uniform", "cube"))[:, arcs == 20]).min()
    yield "Tasks 1 and 4 are conspicuous below 30 degrees (lower A_z at 20)", easiest, easiest > 0.99
    for curves, clutter in ((study.printed, "printed clutter"), (study.packed, "the phantom's own clutter")):
        az = az_from_dprime(_npwei(curves, "step", _HARDER_TASKS))
        level = np.median(arcs[np.argmax(az > az.max(axis=1, keepdims=True) - _AZ_RESOLUTION, axis=1)])
        # The arcs next to the paper's range count as within it.
        yield f"Tasks 2, 3 and 5 level off at 100-150 degrees, with {clutter} (median arc)", level, 90 <= level <= 160
    large, small = _npwei(study.printed, "step", ("large", "small"))[:, arcs <= 120]
    yield (
        "Task 2 does better than task 3 (share of the arcs up to 120 degrees)",
        np.mean(large > small),
        all(large > small),
    )


def _observers(study: GangStudy) -> _Findings:
    curves = [by_observer for by_task in study.printed.values() for by_observer in by_task.values()]
    for name in ("PW", "PWEi"):
        share = np.mean([one[name] >= np.max([one["NPW"], one["NPWE"], one["NPWEi"]], axis=0) for one in curves])
        yield f"{name} lies above the three NPW observers (share of all cases)", share, share == 1


def _constant_views(study: GangStudy) -> _Findings:
    arcs, dprime = study.arcs_deg, _npwei(study.printed, "views")
    between = dprime[:, (arcs > 180) & (arcs < 360)]
    dip = np.min(1 - between.min(axis=1) / np.minimum(dprime[:, arcs == 160][:, 0], dprime[:, -1]))
    yield "89 views: d' dips beyond 180 degrees and recovers at 360 (shallowest relative dip)", dip, dip > 0.01
    lowest = np.median(arcs[(arcs > 180) & (arcs < 360)][between.argmin(axis=1)])
    yield "The recovery starts near 280 degrees (median arc of the lowest d')", lowest, lowest <= 280
    *partial, full = (opposed_views_miss(scan) for scan in study.scans["views"] if scan.arc_deg > 180)
    yield (
        "Fig. 5: opposed views overlap at 200-320 degrees (largest miss, in steps)",
        max(partial),
        max(partial) < 0.125,
    )
    yield "Fig. 5: they interleave at 360 degrees (miss, in steps)", full, full > 0.375


def _surfaces(study: GangStudy) -> _Findings:
    uniform, *cluttered = study.surfaces.values()
    few, some, many = (SURFACE_VIEWS.index(views) for views in (40, 200, 800))
    short, wide = (SURFACE_ARCS_DEG.index(arc_deg) for arc_deg in (10, 200))

    def peak_over_ends(surface: Floats) -> float:
        return float(surface[few].max() / max(surface[few, 0], surface[few, -1]))

    peak = min(map(peak_over_ends, cluttered))
    yield "Fig. 6, few views, in clutter: d' rises, peaks and falls (least peak over the higher end)", peak, peak > 1.02
    peak = peak_over_ends(uniform)
    yield "Fig. 6, few views, uniform background: the same", peak, peak > 1.02
    change = uniform[many, wide] / uniform[many, short]
    yield "Fig. 6: on a uniform background d' falls with the arc (200 over 10 degrees)", change, change < 1
    gain = uniform[many, wide] / uniform[some, wide]
    yield "Fig. 6: there it keeps gaining with views (800 over 200)", gain, gain > 1.5
    gain = max(surface[many, wide] / surface[some, wide] for surface in cluttered)
    yield "Fig. 6: in clutter it levels off (largest gain from 200 to 800 views)", gain, gain < 1.05
    low, *higher = (surface[many, wide] for surface in cluttered)
    yield (
        "Fig. 6: the low-frequency task (b) lies below (c) and (d) (b over the lower)",
        low / min(higher),
        low < min(higher),
    )
    low, *_, high = (1 - surface[few, -1] / surface[many, -1] for surface in cluttered)
    yield "Fig. 6: view aliasing costs (d) more than (b) (its relative loss at 40 views)", high, high > low
    low, *_, high = (surface[many, wide] / surface[many, short] for surface in cluttered)
    yield "Fig. 6: low frequencies gain more from the arc (gain of b over that of d)", low / high, low > 1.02 * high


def _phantom(study: GangStudy) -> _Findings:
    fitted, printed = fitted_power_law(study), PowerLaw()
    band = "{:g}-{:g} /mm".format(*FITTED_BAND_PER_MM)
    yield (
        f"The phantom's exponent is {printed.beta} (fitted over {band})",
        fitted.beta,
        abs(fitted.beta - printed.beta) < 0.2,
    )
    ratio = fitted.kappa / printed.kappa
    yield f"Its kappa is {printed.kappa:g} (fitted over printed)", ratio, 0.5 < ratio < 2


def _against_simulation(study: GangStudy) -> _Findings:
    bands = np.concatenate([one.nps_ratios for one in study.comparisons if one.nps_ratios is not None]).mean(axis=1)
    worst = float(np.abs(bands - 1).max())
    yield "The model gives the reconstructed 3D NPS within 5% (worst radial band's relative error)", worst, worst < 0.05
    worst = max(abs(float(one.ratio.value) - 1) for one in study.comparisons if one.nps_ratios is None)
    yield "Given the phantom's spectrum, it gives task 3's NPWE within 10% (worst relative error)", worst, worst < 0.1
