"""One exposure: within limits, journalled before it is fired, measured, and in step with the panel."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass

from tomobench.acquisition.bench import Bench
from tomobench.acquisition.dose import Setting
from tomobench.acquisition.history import History
from tomobench.acquisition.limits import TubeLoad
from tomobench.acquisition.rig import Rig
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import ExposureSpoiled, LimitError, RunError
from tomobench.core.session import SessionWriter

_KV_TOLERANCE = 0.02
_MAS_TOLERANCE = 0.25  # the probe judges smaller departures


@dataclass
class Shot:
    technique: Technique
    """As the generator reports it."""
    time_s: float
    kerma_ugy: float = math.nan
    fault: str | None = None


class Shooter:
    def __init__(self, bench: Bench, rig: Rig, writer: SessionWriter, history: History) -> None:
        self._bench, self._rig, self._writer = bench, rig, writer
        self._rating = bench.generator.rating
        self._spent_ugy = history.spent_ugy
        self._load = TubeLoad(bench.limits, self._rating, rig.clock.now())
        for armed_s, *values in history.shots:
            technique = Technique(*values)
            self._load.add(armed_s + self._rating.prepare_s + self._rating.window_s(technique), technique)

    def arm(self, setting: Setting) -> Technique:
        """Let the tube rest, set the technique, and return what the generator made of it."""
        wanted, clock = setting.technique, self._rig.clock
        with stopping_at_limits():
            self._bench.limits.check_total(self._spent_ugy + setting.expected_ugy)
            self._bench.limits.check_technique(wanted)
            clock.sleep(self._load.wait_s(clock.now(), wanted))
            actual = self._rig.generator.set_technique(wanted)
            if abs(actual.kv / wanted.kv - 1) > _KV_TOLERANCE or abs(actual.mas / wanted.mas - 1) > _MAS_TOLERANCE:
                raise ExposureSpoiled(f"The generator was asked for {wanted} but set {actual}. Check its settings.")
            self._bench.limits.check_technique(actual)
        return actual

    def fire(self, step: int, technique: Technique, expected_ugy: float, *, with_frame: bool) -> Shot:
        """The journal comes first: a crash then loses no dose, and no disk is touched while the beam can be on."""
        rig = self._rig
        armed_s = rig.clock.now()
        self._writer.log("exposing", step=step, time_s=armed_s, technique=astuple(technique), expected_ugy=expected_ugy)
        self._spent_ugy += expected_ugy
        fault = None
        rig.beam_may_be_on = True
        try:
            rig.generator.prepare()
            rig.probe.start()
            if with_frame:
                rig.detector.begin_frame()
        except ExposureSpoiled:
            rig.beam_off()
            raise
        try:
            rig.generator.fire()
        except ExposureSpoiled as spoiled:
            rig.beam_off()
            fault = str(spoiled)
        rig.beam_may_be_on = False
        shot = Shot(technique, rig.clock.now(), fault=fault)
        self._load.add(shot.time_s, technique)
        return shot

    def measure(self, shot: Shot, expected_ugy: float) -> None:
        try:
            shot.kerma_ugy = self._rig.probe.read_ugy() * self._bench.geometry.entrance_over_probe
            self._spent_ugy += shot.kerma_ugy - expected_ugy
        except ExposureSpoiled as spoiled:
            shot.fault = shot.fault or str(spoiled)
        kerma_ugy = None if math.isnan(shot.kerma_ugy) else shot.kerma_ugy
        self._writer.log("exposed", air_kerma_ugy=kerma_ugy, heat_j=round(self._load.heat_j(shot.time_s), 1))


@contextmanager
def stopping_at_limits() -> Iterator[None]:
    """In mid-run a limit is no longer bad input: frames have been taken, and the run can be resumed."""
    try:
        yield
    except LimitError as error:
        raise RunError(f"The run stopped at a limit: {error}") from None
