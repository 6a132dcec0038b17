"""Carrying out a plan's steps, from wherever its session stands, with the beam off on every way out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import TypeAlias

from tomobench.acquisition.dose import DoseControl
from tomobench.acquisition.framing import Framer, NeedsWitness, NotRearranged, OutputDrifted
from tomobench.acquisition.history import History, read_history
from tomobench.acquisition.interrupts import Interrupts
from tomobench.acquisition.operator import Request
from tomobench.acquisition.planning import Plan
from tomobench.acquisition.positioning import Positioner
from tomobench.acquisition.rig import Rig
from tomobench.acquisition.shooting import Shooter, stopping_at_limits
from tomobench.acquisition.surroundings import Surroundings
from tomobench.acquisition.tape import Tape
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import ExposureSpoiled, RunError, TomobenchError
from tomobench.core.progress import Progress, silent
from tomobench.core.session import SessionWriter, open_session
from tomobench.protocols.steps import Ask, Calibrate, Dark, Expose, Flush, Place, Rotate, Step, Stir, Wait, WarmUp

StopRule: TypeAlias = Callable[[int], str | None]
"""Given the number of finished stirs, the reason to stir no more, or None."""

_ATTEMPTS = 3
_WINDOW_HEADROOM = 1.15  # for a later calibration that finds the tube weaker


def execute(
    plan: Plan,
    writer: SessionWriter,
    surroundings: Surroundings,
    *,
    stop_rule: StopRule | None = None,
    progress: Progress = silent,
) -> None:
    tape = surroundings.tape(writer)
    say_why = partial(surroundings.operator.tell, "The beam is off. Storing this frame first; Ctrl-C again stops now.")
    with Interrupts(on_raise=tape.cut, on_hold=say_why) as interrupts, Rig(plan.bench, surroundings, tape) as rig:
        try:
            try:
                try:
                    _Executor(plan, writer, surroundings, rig, tape, interrupts, stop_rule).run(progress)
                finally:
                    # One signal at most is ever raised. If it lands here, the blocks below still run undisturbed.
                    interrupts.shield()
            except BaseException:
                tape.cut()
                raise
            finally:
                rig.make_safe()
        except BaseException as failure:
            with suppress(TomobenchError, OSError):  # the disk may be what failed
                tape.flush()
                writer.log("stopped", reason=str(failure) or "Interrupted.")
            raise
        tape.flush()
        writer.log("finished")


class _Executor:
    def __init__(
        self,
        plan: Plan,
        writer: SessionWriter,
        surroundings: Surroundings,
        rig: Rig,
        tape: Tape,
        interrupts: Interrupts,
        stop_rule: StopRule | None,
    ) -> None:
        self._plan, self._writer, self._surroundings, self._rig, self._tape = plan, writer, surroundings, rig, tape
        self._stop_rule = stop_rule
        writer.log("started", bench=plan.bench.as_table(), planned_s=plan.start_s[-1], steps=len(plan.steps))
        now_s = rig.clock.now()
        self._history = history = History(
            **tape.call("history", (), lambda: vars(read_history(open_session(writer.folder), plan, now_s)))
        )
        writer.log("connected", devices=rig.start())
        if history.set_aside:
            tape.flush()
            writer.set_aside(history.set_aside)
            writer.log("set aside", steps=history.set_aside)
        if history.snapshot:
            surroundings.restore(history.snapshot)
        self._dose = DoseControl(plan.bench, plan.protocol.dose_tolerance)
        for index, kv, ma, ms, kerma_ugy in history.readings:
            if isinstance(step := plan.steps[index], Calibrate):
                self._dose.add_reading(step, Technique(kv, ma, ms), kerma_ugy)
        self._shooter = Shooter(plan.bench, rig, writer, history)
        self._positioner = Positioner(plan.bench, rig)
        self._framer = Framer(
            plan, rig, self._shooter, self._positioner, writer, surroundings, tape, interrupts, history
        )
        self._stirs_wanted = history.stirs_wanted
        self._stir: Stir | None = None
        self._window_is_set = False

    def run(self, progress: Progress) -> None:
        plan, history = self._plan, self._history
        measured = {index for index, *_ in history.readings}
        previous_stir = None
        for index, step in enumerate(plan.steps):
            is_due = index not in measured if isinstance(step, WarmUp | Calibrate) else index >= history.next_step
            if is_due and step.stir is not None and step.stir != previous_stir:
                self._consult_stop_rule(step.stir)
            previous_stir = step.stir
            if is_due and not self._is_surplus(step):
                progress("Acquiring", index, len(plan.steps))
                self._surroundings.begin_step(step.key, plan.start_s[index])
                with stopping_at_limits():
                    self._persist(index, step)
        progress("Acquiring", len(plan.steps), len(plan.steps))

    def _is_surplus(self, step: Step) -> bool:
        return step.stir is not None and self._stirs_wanted is not None and step.stir >= self._stirs_wanted

    def _consult_stop_rule(self, stirs_done: int) -> None:
        if self._stirs_wanted is None and self._plan.protocol.precision:
            reason = self._tape.call(
                "stop rule", (stirs_done,), lambda: self._stop_rule and self._stop_rule(stirs_done)
            )
            if reason:
                self._writer.log("precise", stirs=stirs_done, reason=reason)
                self._stirs_wanted = stirs_done

    def _persist(self, index: int, step: Step) -> None:
        """Take a spoiled exposure again, a few times."""
        failures = 0
        while True:
            try:
                return self._perform(index, step)
            except ExposureSpoiled as spoiled:
                if not isinstance(spoiled, NeedsWitness):
                    failures += 1
                    self._writer.log("fault", step=index, reason=str(spoiled))
                if failures == _ATTEMPTS:
                    if isinstance(spoiled, OutputDrifted):
                        self._writer.log("calibration lost")
                    raise RunError(f"{_ATTEMPTS} attempts at one step failed. {spoiled}") from spoiled
                if isinstance(spoiled, NotRearranged) and self._stir:
                    self._perform(index, self._stir)
                    self._rig.clock.sleep(self._plan.protocol.settle_s)
                if isinstance(step, Dark | Expose):
                    self._rig.detector.flush(max(self._plan.protocol.flush_frames, 1))

    def _perform(self, index: int, step: Step) -> None:
        rig = self._rig
        if isinstance(step, Flush | Dark | Expose) and not self._window_is_set:
            self._set_window()
        match step:
            case Place():
                self._positioner.place(step.phantom)
            case Ask():
                rig.stage.wiring.ask(Request(f"{step.text} Then press Enter."))
            case Wait():
                rig.clock.sleep(step.seconds)
            case Rotate():
                self._positioner.rotate(step.angle_deg)
            case Stir():
                self._positioner.place(step.phantom)
                rig.stirrer.stir(step.seconds)
                self._stir, self._framer.just_stirred = step, True
            case Flush():
                rig.detector.flush(step.frames)
            case Dark():
                self._framer.take_dark(index, step)
            case Expose():
                self._framer.take_exposure(index, step, self._dose.calibrated(step.dose))
            case WarmUp() | Calibrate():
                self._take_reading(index, step)

    def _take_reading(self, index: int, step: WarmUp | Calibrate) -> None:
        setting = self._dose.for_calibration(step) if isinstance(step, Calibrate) else self._dose.nominal(step.dose)
        shot = self._shooter.fire(index, self._shooter.arm(setting), setting.expected_ugy, with_frame=False)
        self._shooter.measure(shot, setting.expected_ugy)
        if shot.fault:
            raise ExposureSpoiled(shot.fault)
        purpose = step.purpose if isinstance(step, Calibrate) else "warm-up"
        self._tape.flush()
        self._writer.log(
            "reading", step=index, purpose=purpose, technique=astuple(shot.technique), air_kerma_ugy=shot.kerma_ugy
        )
        if isinstance(step, Calibrate):
            self._dose.add_reading(step, shot.technique, shot.kerma_ugy)

    def _set_window(self) -> None:
        """One integration time for the whole session, so that any dark suits any frame."""
        rating, window_s = self._plan.bench.generator.rating, self._history.window_s
        doses = {step.dose for step in self._plan.steps if isinstance(step, Expose)}
        longest = max((self._dose.calibrated(dose).technique for dose in doses), key=lambda technique: technique.ms)
        if window_s is None:
            window_s = round(rating.window_s(longest) + (_WINDOW_HEADROOM - 1) * longest.ms / 1000, 3)
            self._writer.log("window", seconds=window_s)
        elif rating.window_s(longest) > window_s:
            raise RunError(
                f"The tube now needs {longest}, which is too long for the {window_s:g} s frames of this session. "
                "Have the tube checked, or start a new session."
            )
        self._rig.detector.set_window(window_s)
        self._window_is_set = True
