"""A protocol checked against a bench, with its time, dose, tube load and disk space."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from tomobench.acquisition.bench import Bench, BenchSource, load_bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.dose import DoseControl, Setting
from tomobench.acquisition.limits import TubeLoad
from tomobench.core.documents import Overrides
from tomobench.core.errors import InputError
from tomobench.core.session import Header, SeriesLayout
from tomobench.core.settings import choices_hint
from tomobench.protocols.expansion import Scan, expand, scans
from tomobench.protocols.loading import ProtocolSource, load_protocol
from tomobench.protocols.model import Protocol
from tomobench.protocols.steps import OPEN_BEAM, Calibrate, Dark, Dose, Expose, Flush, Rotate, Step, Stir, Wait, WarmUp

_PROBE_S = 0.2
_SETTLING_S = 0.3
_SPARE_FRACTION = 0.02
_LEAST_SPARES = 12


@dataclass(frozen=True)
class Plan:
    """Times and techniques assume the nominal output. The run corrects them by the probe."""

    protocol: Protocol
    bench: Bench
    steps: list[Step]
    start_s: list[float]
    """When each step begins, from the start of the run; one more entry gives the end."""
    window: tuple[slice, slice]
    """The crop."""
    settings: dict[Dose, Setting]
    exposures: int
    total_air_kerma_ugy: float
    peak_heat_j: float
    resting_s: float

    def header(self, *, seed: int = 0, replay_of: str | None = None) -> Header:
        """The session that this plan fills."""
        bench, (rows, columns) = self.bench, self.window
        return Header(
            title=self.protocol.name,
            series=_layouts(scans(self.protocol), self.steps),
            frame_shape=(rows.stop - rows.start, columns.stop - columns.start),
            pitch_mm=bench.panel.frame_pitch_mm,
            geometry=bench.frame_geometry.of_window(self.window, bench.panel.frame_shape).as_table(),
            protocol=self.protocol.as_table(),
            bench=bench.as_table(),
            seed=seed,
            simulated=bench.is_simulated,
            declared=tuple(role for role, one in bench.devices.items() if driver_class(role, one.driver).declared),
            replay_of=replay_of,
        )

    def summary(self) -> dict[str, Any]:
        """What `tomobench plan --json` prints."""
        header = self.header()
        series = {
            scan.name: {
                "phantom": scan.phantom,
                "realizations": scan.realizations,
                "views": len(scan.doses),
                "frames": scan.realizations * len(scan.doses),
                "air_kerma_per_realization_ugy": sum(self.settings[dose].expected_ugy for dose in scan.doses),
                "techniques": [str(self.settings[dose].technique) for dose in dict.fromkeys(scan.doses)],
            }
            for scan in scans(self.protocol)
        }
        return {
            "protocol": self.protocol.name,
            "bench": self.bench.name,
            "simulated": self.bench.is_simulated,
            "steps": len(self.steps),
            "steps_by_kind": dict(Counter(_kind(step) for step in self.steps)),
            "exposures": self.exposures,
            "duration_s": self.start_s[-1],
            "resting_s": self.resting_s,
            "total_air_kerma_ugy": self.total_air_kerma_ugy,
            "peak_heat_j": self.peak_heat_j,
            "max_heat_j": self.bench.limits.max_heat_j,
            "frame_shape": header.frame_shape,
            "disk_bytes": header.disk_bytes,
            "series": series,
        }


def plan(
    protocol: ProtocolSource, bench: BenchSource, *, overrides: Overrides | None = None, steps: list[Step] | None = None
) -> Plan:
    """The dry run. It touches no device, and refuses whatever the bench could not or may not do.

    `steps` stands in for the protocol's own expansion.
    """
    source = protocol.name if isinstance(protocol, Protocol) else str(protocol)
    protocol, bench = load_protocol(protocol, overrides), load_bench(bench)
    with _blaming(source):
        rows, columns = shape = bench.panel.frame_shape
        window = protocol.crop.window(shape) if protocol.crop else (slice(0, rows), slice(0, columns))
        for scan in scans(protocol):
            _check_scan(scan, bench)
        made = _scheduled(protocol, bench, steps or expand(protocol), window)
        bench.limits.check_total(made.total_air_kerma_ugy)
    return made


def _check_scan(scan: Scan, bench: Bench) -> None:
    with _blaming(f"series.{scan.name}"):
        for angle_deg in (min(scan.angles_deg), max(scan.angles_deg)):
            bench.limits.check_angle(bench.geometry.stage_angle_deg(angle_deg))
        if bench.simulation is not None and scan.phantom not in (OPEN_BEAM, *bench.phantoms):
            hint = choices_hint(scan.phantom, bench.phantoms)
            raise InputError(f"phantom: the simulated bench {bench.name} has no phantom {scan.phantom!r}. {hint}")


def _scheduled(protocol: Protocol, bench: Bench, steps: list[Step], window: tuple[slice, slice]) -> Plan:
    rating = bench.generator.rating
    control, load = DoseControl(bench, protocol.dose_tolerance), TubeLoad(bench.limits, rating, 0.0)

    @cache
    def nominal(dose: Dose) -> Setting:
        with _blaming(dose.key):
            return control.nominal(dose)

    settings = {dose: nominal(dose) for scan in scans(protocol) for dose in scan.doses}
    frame_s = bench.detector.frame_s(max(rating.window_s(setting.technique) for setting in settings.values()))
    start_s, angle_deg, kermas_ugy, peak_heat_j, resting_s = [0.0], 0.0, [], 0.0, 0.0
    witnessed = _first_of_each_scene(steps)
    for index, step in enumerate(steps):
        now_s = start_s[-1]
        match step:
            case Wait() | Stir():
                now_s += step.seconds
            case Flush() | Dark():
                now_s += frame_s * (step.frames if isinstance(step, Flush) else 1)
            case Rotate():
                now_s += abs(step.angle_deg - angle_deg) / bench.stage.speed_deg_s + _SETTLING_S
                angle_deg = step.angle_deg
            case WarmUp() | Calibrate() | Expose():
                setting = nominal(step.dose)
                setting = control.for_calibration(step) if isinstance(step, Calibrate) else setting
                for _ in range(2 if index in witnessed else 1):
                    wait_s = load.wait_s(now_s, setting.technique)
                    now_s += wait_s + rating.prepare_s + rating.window_s(setting.technique)
                    load.add(now_s, setting.technique)
                    kermas_ugy.append(setting.expected_ugy)
                    resting_s, peak_heat_j = resting_s + wait_s, max(peak_heat_j, load.heat_j(now_s))
                    now_s += (
                        max(frame_s - rating.window_s(setting.technique), 0) if isinstance(step, Expose) else _PROBE_S
                    )
        start_s.append(now_s)
    return Plan(
        protocol, bench, steps, start_s, window, settings, len(kermas_ugy), sum(kermas_ugy), peak_heat_j, resting_s
    )


def _first_of_each_scene(steps: list[Step]) -> set[int]:
    """The first frame of each phantom at each kV is taken twice, since nothing else can vouch for it."""
    firsts: dict[tuple[str, float], int] = {}
    for index, step in enumerate(steps):
        if isinstance(step, Expose) and step.judged:
            firsts.setdefault((step.phantom, step.dose.kv), index)
    return set(firsts.values())


def _layouts(all_scans: list[Scan], steps: list[Step]) -> tuple[SeriesLayout, ...]:
    framed = [step for step in steps if isinstance(step, Dark | Expose)]
    sharings = Counter((_kind(step), frozenset(use.series for use in step.uses)) for step in framed)
    groups = {scan.name: frozenset([scan.name]) for scan in all_scans}
    for kind, names in sharings:
        if kind == "projection":
            merged = frozenset().union(*(groups[name] for name in names))
            groups |= dict.fromkeys(merged, merged)
    layouts = []
    for scan in all_scans:
        group = groups[scan.name]
        host = max((one for one in all_scans if one.name in group), key=lambda one: one.realizations * len(one.doses))
        frames = sum(count for (_, names), count in sharings.items() if names & group)
        # A stirred realization may have to be taken again as a whole.
        spares = max(_LEAST_SPARES, int(_SPARE_FRACTION * frames)) + host.stirred * len(host.doses)
        kermas_ugy = [dose.air_kerma_ugy or 0.0 for dose in scan.doses]
        host_name = None if host is scan else host.name
        described = scan.phantom, scan.doses[0].kv, sum(kermas_ugy) or None
        layouts.append(
            SeriesLayout(scan.name, scan.angles_deg, scan.realizations, frames + spares, host_name, *described)
        )
    return tuple(layouts)


def _kind(step: Step) -> str:
    return step.kind.name.lower() if isinstance(step, Expose) else type(step).__name__.lower()


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
