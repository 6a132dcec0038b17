"""From a sweep to its designs: each a protocol and a bench that `run` accepts, and the trial that scores them."""

import json
import math
from dataclasses import dataclass, field

import numpy as np

from tomobench.acquisition.bench import Bench, load_bench
from tomobench.acquisition.planning import Plan, plan
from tomobench.core.apparatus import Apparatus
from tomobench.core.documents import Table
from tomobench.core.errors import InputError, LimitError
from tomobench.core.progress import Progress, silent
from tomobench.core.settings import choices_hint, validated
from tomobench.core.units import UGY_PER_MR
from tomobench.protocols.expansion import scans
from tomobench.protocols.loading import load_protocol
from tomobench.protocols.model import Protocol, SeriesPlan
from tomobench.simulators.world import Simulation
from tomobench.studies.sweeps.beams import Irradiation
from tomobench.studies.sweeps.model import EqualDose, Sweep, SweepSource, load_sweep
from tomobench.studies.sweeps.trials import Trial

SERIES = "design"
"""The name of a design's one series."""
_FULL = 0.9  # of the panel's range; its offset and the spread of its gains take the rest
_RIVALS = {
    "angles_deg": ("arc_deg", "views", "step_deg"),
    "arc_deg": ("angles_deg",),
    "views": ("angles_deg", "step_deg"),
    "step_deg": ("angles_deg", "views"),
}


@dataclass(frozen=True)
class Design:
    parameters: Table
    """What sets it apart, by the sweep file's keys."""
    protocol: Protocol = field(repr=False)
    bench: Bench = field(repr=False)
    trial: Trial = field(repr=False)
    air_kerma_ugy: float
    """At the entrance, over all the views."""
    inside_air_kerma_ugy: float
    duration_s: float
    """Of the whole protocol at the bench."""


def designs_of(source: SweepSource, *, seed: int = 0, progress: Progress = silent) -> list[Design]:
    """Every design, checked against its bench. One that could not be run is an error that names it."""
    sweep = load_sweep(source)
    protocol, bench = load_protocol(sweep.protocol), load_bench(sweep.bench)
    series = sweep.series or ", ".join(protocol.series)
    if series not in protocol.series:
        raise InputError(
            f"{sweep.name}: series: name the one to vary. {choices_hint(sweep.series or '', protocol.series)}"
        )
    protocol = protocol.model_copy(update={"name": sweep.name, "series": {series: protocol.series[series]}})
    reference, designs, wanted = _irradiation(protocol, bench), [], sweep.parameter_sets
    if not reference.contrast_per_mm(sweep.method.lesion, sweep.method.displaces):
        raise InputError(
            f"{sweep.name}: lesion and displaces are the same material, so there is no signal. Change one."
        )
    for parameters in wanted:
        try:
            designs.append(_design(sweep, parameters, *_changed(protocol, bench, sweep, parameters), reference, seed))
        except InputError as error:
            raise type(error)(f"The design {parameters_text(parameters)}: {error}") from None
        progress("Checking designs", len(designs), len(wanted))
    if sweep.cascade and len({design.trial.phantom.spheres for design in designs}) > 1:
        raise InputError(
            f"{sweep.name}: the cascaded model takes its clutter from cascade.clutter, so it cannot compare mixtures "
            "of spheres. Score them with [hotelling]."
        )
    return designs


def parameters_text(parameters: Table) -> str:
    return ", ".join(f"{key} = {value_text(value)}" for key, value in parameters.items()) or "as it stands"


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _design(
    sweep: Sweep, parameters: Table, protocol: Protocol, bench: Bench, reference: Irradiation, seed: int
) -> Design:
    beam = _irradiation(protocol, bench)
    if sweep.equal_dose:
        protocol = load_protocol(protocol, _equal_dose(sweep.equal_dose, beam, reference))
    scan = scans(protocol)[0]
    kermas_ugy = tuple(dose.air_kerma_ugy or (dose.mas or 0) * beam.ugy_per_mas for dose in scan.doses)
    # Flats see the open beam, so they saturate long before the projections do.
    full_counts, open_counts = _FULL * bench.panel.saturation_counts, max(kermas_ugy) * beam.counts(beam.open_beam)
    if open_counts * protocol.flat_dose_fraction > full_counts:
        protocol = load_protocol(protocol, {"flat_dose_fraction": float(f"{0.9 * full_counts / open_counts:.2g}")})
    planned = plan(protocol, bench)
    counts = max(kermas_ugy) * beam.counts(beam.behind) if _is_in_shadow(planned, beam) else open_counts
    if counts > full_counts:
        raise LimitError(
            f"a view would give about {counts:,.0f} counts, and the panel saturates at "
            f"{bench.panel.saturation_counts:,}. Lower the dose of a view, or crop to the phantom's shadow."
        )
    materials = sweep.method.lesion, sweep.method.displaces
    trial = Trial(
        method=sweep.method,
        apparatus=Apparatus(geometry=bench.geometry, beam=bench.beam, panel=bench.panel),
        phantom=beam.phantom,
        kv=beam.kv,
        angles_deg=scan.angles_deg,
        kermas_ugy=kermas_ugy,
        relative_contrast=round(beam.contrast_per_mm(*materials) / reference.contrast_per_mm(*materials), 9),
        seed=seed,
    )
    trial.check()
    total_ugy = math.fsum(kermas_ugy)
    return Design(parameters, protocol, bench, trial, total_ugy, total_ugy * beam.inside_ugy, planned.start_s[-1])


def _changed(protocol: Protocol, bench: Bench, sweep: Sweep, parameters: Table) -> tuple[Protocol, Bench]:
    """A key is the bench's, the phantom's or the series' own, or else the protocol's, as in `--set`."""
    (series,) = protocol.series
    of_protocol: Table = {}
    of_bench: Table = {}
    of_phantom: Table = {}
    for key, value in (sweep.fixed | parameters).items():
        head, _, rest = key.partition(".")
        own = key.lower().removeprefix(f"series.{series.lower()}.")
        if head.lower() in ("bench", "phantom") and rest:
            (of_bench if head.lower() == "bench" else of_phantom)[rest] = value
        elif own.partition(".")[0] in SeriesPlan.model_fields and key.lower() != "phantom":
            rivals = dict.fromkeys(f"series.{series}.{rival}" for rival in _RIVALS.get(own, ()))
            of_protocol = rivals | of_protocol | {f"series.{series}.{own}": value}
        else:
            of_protocol[key] = value
    protocol = load_protocol(protocol, of_protocol)
    if list(protocol.series) != [series]:
        raise InputError(f"only the series {series} is scored. Vary that one.")
    moved = load_bench(sweep.bench, of_bench) if of_bench else bench
    entrance_mm, shift_mm = moved.geometry.entrance_mm, moved.geometry.sad_mm - bench.geometry.sad_mm
    if entrance_mm and shift_mm and "geometry.entrance_mm" not in map(str.lower, of_bench):
        moved = load_bench(moved, {"geometry.entrance_mm": entrance_mm + shift_mm})  # it moves with the axis
    phantom = scans(protocol)[0].phantom
    return (
        protocol.model_copy(update={"series": {SERIES: protocol.series[series]}}),
        load_bench(moved, {f"phantoms.{phantom}.{key}": value for key, value in of_phantom.items()}),
    )


def _irradiation(protocol: Protocol, bench: Bench) -> Irradiation:
    scan = scans(protocol)[0]
    phantom = bench.phantoms.get(scan.phantom)
    if phantom is None or phantom.container is None:
        raise InputError(
            f"{bench.name} does not describe a phantom {scan.phantom!r} in a container, and a sweep has to simulate "
            f'one. Add it under [phantoms], as in {scan.phantom} = "park2010-variable".'
        )
    tube = None if bench.simulation is None else validated(Simulation, bench.simulation, "[simulation]").tube
    return Irradiation(bench, phantom, scan.doses[0].kv, tube.output_factor if tube else 1.0)


def _equal_dose(dose: EqualDose, beam: Irradiation, reference: Irradiation) -> Table:
    """Overrides that give this beam the reference's air kerma, in the unit that the sweep uses."""
    factor = reference.inside_ugy / beam.inside_ugy if dose.at == "inside" else 1.0
    if dose.mas:
        key, amount = "mas", dose.mas * reference.ugy_per_mas / beam.ugy_per_mas
    else:
        key, amount = "air_kerma_ugy", dose.air_kerma_ugy or (dose.air_kerma_mr or 0) * UGY_PER_MR
    return {f"series.{SERIES}.{key}": float(f"{factor * amount:.7g}"), f"series.{SERIES}.isodose": "modality"}


def _is_in_shadow(planned: Plan, beam: Irradiation) -> bool:
    """Whether the phantom's outline covers the crop in every view."""
    container = beam.phantom.container
    assert container
    width_mm, depth_mm, height_mm = container.inside_mm
    if container.shape == "box":
        angles = np.radians(scans(planned.protocol)[0].angles_deg)
        width_mm = float(np.min(width_mm * np.abs(np.cos(angles)) + depth_mm * np.abs(np.sin(angles))))
    geometry, (rows, columns) = planned.bench.frame_geometry, planned.bench.panel.frame_shape
    reaches_mm = geometry.rows_mm(rows)[planned.window[0]], geometry.columns_mm(columns)[planned.window[1]]
    sizes_mm = height_mm, width_mm + 2 * container.wall_mm
    return all(
        2 * np.abs(reach).max() <= size * geometry.magnification
        for reach, size in zip(reaches_mm, sizes_mm, strict=True)
    )
