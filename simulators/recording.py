"""A simulated bench that serves a session's frames and readings in place of its own physics."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tomobench.acquisition.dose import DoseControl
from tomobench.acquisition.plan_text import describe_step
from tomobench.acquisition.planning import Plan
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import InputError
from tomobench.core.session import FrameRecord, FrameState, Series, Session
from tomobench.protocols.steps import Calibrate, Dark, Expose, Step
from tomobench.simulators.bench import SimulatedBench
from tomobench.simulators.world import World


class RecordedBench(SimulatedBench):
    """For `wanted`, which may be another protocol than `recorded`. It refuses at once what was never recorded."""

    def __init__(self, session: Session, recorded: Plan, wanted: Plan) -> None:
        precise = session.events("precise")
        self.stirs: int | None = precise[-1]["stirs"] if precise and wanted.protocol.precision else None
        """Where the recording stopped at its precision."""
        self._frames = _matched_frames(session, recorded, [step for step in wanted.steps if not self._is_surplus(step)])
        self._window = _within(wanted.window, recorded.window, session)
        self._calibration = DoseControl(recorded.bench, recorded.protocol.dose_tolerance)
        self._readings: dict[str, float] = {}
        for entry in session.events("reading"):
            step = recorded.steps[entry["step"]]
            self._readings[step.key] = entry["air_kerma_ugy"]
            if isinstance(step, Calibrate):
                self._calibration.add_reading(step, Technique(*entry["technique"]), entry["air_kerma_ugy"])
        self._calibrations = {step.key: step for step in wanted.steps if isinstance(step, Calibrate)}
        self._wanted_control = DoseControl(wanted.bench, wanted.protocol.dose_tolerance)
        self._key = ""
        super().__init__(wanted.bench, window=wanted.window, world=partial(_RecordedWorld, source=self))

    def begin_step(self, key: str, planned_s: float) -> None:
        super().begin_step(key, planned_s)
        self._key = key

    def original_record(self) -> FrameRecord:
        series, slot = self._frames[self._key]
        return FrameRecord.from_row(series.rows[slot])

    def snapshot(self) -> None:
        return None

    def counts(self) -> NDArray[np.uint16]:
        series, slot = self._frames[self._key]
        return series.read(slot)[self._window]

    def entrance_kerma_ugy(self) -> float | None:
        """What this step's shot gave, if anything recorded tells."""
        if self._key in self._frames:
            return self.original_record().air_kerma_ugy
        if self._key in self._calibrations and self._key not in self._readings:
            # Another protocol may calibrate at another dose; the recorded calibration says what that would give.
            step = self._calibrations[self._key]
            technique = self._wanted_control.for_calibration(step).technique
            return self._calibration.measured_output(step.dose).kerma_ugy(technique)
        return self._readings.get(self._key)

    def _is_surplus(self, step: Step) -> bool:
        return self.stirs is not None and step.stir is not None and step.stir >= self.stirs


class _RecordedWorld(World):
    def __init__(self, *arguments: Any, source: RecordedBench, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._source = source

    def probe_kerma_ugy(self, from_s: float, to_s: float) -> float:
        simulated_ugy, recorded_ugy = super().probe_kerma_ugy(from_s, to_s), self._source.entrance_kerma_ugy()
        if recorded_ugy is None or not simulated_ugy:
            return simulated_ugy
        return recorded_ugy / self.apparatus.geometry.entrance_over_probe

    def _counts(self, from_s: float, to_s: float) -> NDArray[np.uint16]:
        return self._source.counts()


def _matched_frames(session: Session, recorded: Plan, wanted: list[Step]) -> dict[str, tuple[Series, int]]:
    good = [place for place, row in zip(session.frames, session.rows, strict=True) if row["state"] == FrameState.GOOD]
    steps = [recorded.steps[series.rows["step"][slot]] for series, slot in good]
    available = dict(zip(_identities(steps), good, strict=True))
    framed = [step for step in wanted if isinstance(step, Dark | Expose)]
    found = dict(zip(framed, map(available.get, _identities(framed)), strict=True))
    if missing := [step for step, place in found.items() if place is None]:
        first = missing[0]
        where = f" at {first.angle_deg:g} degrees" if isinstance(first, Expose) and first.angle_deg is not None else ""
        raise InputError(
            f"{session.folder} never recorded {len(missing)} of the frames that this protocol needs. The first is "
            f"number {first.number + 1}, {describe_step(first)}{where}. Ask for fewer stirs, darks or flats, or for "
            "the recorded angles and doses."
        )
    return {step.key: place for step, place in found.items() if place}


def _identities(steps: Iterable[Step]) -> list[Hashable]:
    """What a frame shows, and how many such came before it. Series names and exposure times do not matter."""
    seen: Counter[Hashable] = Counter()
    identities: list[Hashable] = []
    for step in steps:
        shows: Hashable = "dark"
        if isinstance(step, Expose):
            shows = step.kind, step.phantom, str(step.dose), step.angle_deg, step.stir
        seen[shows] += 1
        identities.append((shows, seen[shows]))
    return identities


def _within(wanted: tuple[slice, ...], recorded: tuple[slice, ...], session: Session) -> tuple[slice, ...]:
    pairs = list(zip(wanted, recorded, strict=True))
    if any(inner.start < outer.start or inner.stop > outer.stop for inner, outer in pairs):
        raise InputError(f"{session.folder} never recorded the whole of this protocol's crop. Use the recorded crop.")
    return tuple(slice(inner.start - outer.start, inner.stop - outer.start) for inner, outer in pairs)
