"""Taking one frame and storing it, whether it turns out good or not."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tomobench.acquisition.dose import Setting
from tomobench.acquisition.history import History
from tomobench.acquisition.inspection import Inspector, is_rearranged, mean_counts, thumbnail
from tomobench.acquisition.interrupts import Interrupts
from tomobench.acquisition.planning import Plan
from tomobench.acquisition.positioning import Positioner
from tomobench.acquisition.rig import Rig
from tomobench.acquisition.roles import Readout
from tomobench.acquisition.shooting import Shooter, Shot
from tomobench.acquisition.surroundings import Surroundings
from tomobench.acquisition.tape import Tape
from tomobench.core.arrays import Floats, Pixels
from tomobench.core.errors import ExposureSpoiled
from tomobench.core.session import FrameKind, FrameRecord, FrameState, SessionWriter
from tomobench.protocols.steps import OPEN_BEAM, Dark, Expose, Step


class OutputDrifted(ExposureSpoiled):
    """The probe disagrees with the calibration."""


class NotRearranged(ExposureSpoiled):
    """The stir changed nothing."""


class NeedsWitness(ExposureSpoiled):
    """Nothing is wrong, but nothing vouches for this frame yet."""


@dataclass
class Framer:
    plan: Plan
    rig: Rig
    shooter: Shooter
    positioner: Positioner
    writer: SessionWriter
    surroundings: Surroundings
    tape: Tape
    interrupts: Interrupts
    history: History
    just_stirred: bool = False
    _retaken: dict[int, list[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        bench, history = self.plan.bench, self.history
        self._inspector = Inspector(bench.panel.saturation_counts, self.plan.protocol.max_saturated_fraction)
        self._inspector.fingerprints.update(history.fingerprints)
        for index, counts, kerma_ugy in history.frames:
            self._remember(self.plan.steps[index], counts, kerma_ugy)
        self._last_stir: Floats | None = None if history.last_stir is None else np.array(history.last_stir)
        rows, columns = map(_mirrored, self.plan.window, bench.geometry.flips, bench.panel.frame_shape)
        self._crop = rows, columns

    def take_dark(self, index: int, step: Dark) -> None:
        self.rig.detector.begin_frame()
        readout = self.rig.detector.end_frame(self._crop)
        pixels = readout.pixels[self.plan.bench.geometry.flips]
        timing = {"time_s": self.rig.clock.now(), "integration_s": readout.integration_s}
        record = FrameRecord(FrameKind.DARK, index, mean_counts=mean_counts(pixels), **timing)
        fault = readout.fault or self._inspector.defect(pixels)
        self._store(step, pixels, record, ExposureSpoiled(fault) if fault else None)

    def take_exposure(self, index: int, step: Expose, setting: Setting) -> None:
        self.positioner.place(step.phantom)
        if step.angle_deg is not None:
            self.positioner.rotate(step.angle_deg)
        technique = self.shooter.arm(setting)
        if step.angle_deg is not None:
            self.positioner.confirm_stirrer_still()
            self.positioner.confirmed_angle_deg()
        shot = self.shooter.fire(index, technique, setting.expected_ugy, with_frame=True)
        with self.interrupts.held():
            try:
                readout = self.rig.detector.end_frame(self._crop)
            except ExposureSpoiled:
                self.shooter.measure(shot, setting.expected_ugy)
                raise
            pixels = readout.pixels[self.plan.bench.geometry.flips]
            record = _record(index, step, setting, shot, readout)
            try:
                self.shooter.measure(shot, setting.expected_ugy)
                record = replace(record, air_kerma_ugy=shot.kerma_ugy)
                if step.angle_deg is not None:
                    record = replace(record, angle_deg=self.positioner.confirmed_angle_deg())
                if fault := shot.fault or readout.fault or (step.judged and self._inspector.defect(pixels)):
                    raise ExposureSpoiled(fault)
                # A recorded frame was judged when it was taken.
                if step.judged and self.surroundings.original_record() is None:
                    self._check_light(index, step, record, setting)
                    self._check_stir(step, pixels)
            except BaseException as failure:
                self._store(step, pixels, record, failure)
            else:
                self._store(step, pixels, record, None)

    def _check_light(self, index: int, step: Expose, record: FrameRecord, setting: Setting) -> None:
        inspector, kerma_ugy, scene = self._inspector, record.air_kerma_ugy, (step.phantom, step.dose.kv)
        drift = kerma_ugy / setting.expected_ugy - 1
        if abs(drift) > self.plan.protocol.drift_tolerance:
            raise OutputDrifted(
                f"The tube's output is {drift:+.1%} from its calibration, beyond drift_tolerance. Check the tube and "
                "the probe; resuming calibrates again."
            )
        if inspector.saw_no_beam(record.mean_counts, kerma_ugy, (OPEN_BEAM, step.dose.kv)):
            raise ExposureSpoiled("The probe saw the beam but the panel did not. Check the panel's trigger.")
        brightness = inspector.brightness(record.mean_counts, kerma_ugy)
        retaken = self._retaken.get(index, [])
        self._retaken = {index: [*retaken, brightness]}
        angle_deg, stirred = step.angle_deg or 0.0, step.stir is not None
        if not inspector.vouches_for(brightness, scene, angle_deg, stirred=stirred, retaken=retaken):
            if not retaken and not inspector.knows(scene):
                raise NeedsWitness("The first frame of a phantom is taken twice.")
            raise ExposureSpoiled(
                "The frame's brightness is unlike that of its neighbours: it may hold only part of the pulse. Check "
                "the panel's trigger."
            )

    def _check_stir(self, step: Expose, pixels: Pixels) -> None:
        described = self.plan.bench.phantoms.get(step.phantom)
        if not self.just_stirred or (described is not None and not described.spheres):
            return
        latest = thumbnail(pixels, self.plan.bench.panel.frame_pitch_mm)
        if self._last_stir is not None and not is_rearranged(self._last_stir, latest):
            raise NotRearranged(
                "Stirring did not rearrange the phantom. Check the paddle or raise stir_s; for a rigid phantom, set "
                "stir_s = 0."
            )
        self._last_stir, self.just_stirred = latest, False

    def _store(self, step: Dark | Expose, pixels: Pixels, record: FrameRecord, failure: BaseException | None) -> None:
        """Store the frame in any case, then raise what was wrong with it."""
        state = FrameState.WITNESS if isinstance(failure, NeedsWitness) else FrameState.REJECTED
        record = replace(self.surroundings.original_record() or record, step=record.step)
        self.tape.flush()
        if world := self.surroundings.snapshot():
            self.writer.log("world", step=record.step, snapshot=world)
        self.writer.store(pixels, record, step.uses, state if failure else FrameState.GOOD)
        if failure:
            raise failure
        self._remember(step, record.mean_counts, record.air_kerma_ugy)

    def _remember(self, step: Step, counts: float, kerma_ugy: float) -> None:
        if isinstance(step, Expose):
            brightness = self._inspector.brightness(counts, kerma_ugy)
            self._inspector.remember(brightness, (step.phantom, step.dose.kv), step.angle_deg or 0.0)
        else:
            self._inspector.dark_counts = counts


def _record(index: int, step: Expose, setting: Setting, shot: Shot, readout: Readout) -> FrameRecord:
    return FrameRecord(
        step.kind,
        index,
        time_s=shot.time_s,
        requested_angle_deg=math.nan if step.angle_deg is None else step.angle_deg,
        requested_kv=step.dose.kv,
        kv=shot.technique.kv,
        requested_mas=step.dose.mas or setting.technique.mas,
        ma=shot.technique.ma,
        exposure_ms=shot.technique.ms,
        requested_air_kerma_ugy=step.dose.air_kerma_ugy or math.nan,
        integration_s=readout.integration_s,
        mean_counts=mean_counts(readout.pixels),
    )


def _mirrored(kept: slice, flip: slice, size: int) -> slice:
    """Where our rows or columns lie in the panel's own order."""
    return kept if flip.step == 1 else slice(size - kept.stop, size - kept.start)
