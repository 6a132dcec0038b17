"""Choosing the technique that gives a dose, first from the nominal output and then from the probe."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean, median

import numpy as np

from tomobench.acquisition.bench import Bench
from tomobench.acquisition.technique import Technique
from tomobench.core.errors import LimitError, RunError
from tomobench.core.physics.spectra import tube_output_ugy_per_mas
from tomobench.protocols.steps import Calibrate, Dose

_KV_TOLERANCE = 0.01
_NEGLIGIBLE_ERROR = 0.002
_ERROR_WORTH_A_FACTOR_E_IN_TIME = 0.01
_PLAUSIBLE_OUTPUT = (0.1, 5.0)  # of the nominal; beyond it the probe is more likely wrong than the tube
_DEAD_BAND = (0.005, 0.015)


@dataclass(frozen=True)
class Output:
    """Entrance kerma against time at a given current: a straight line that misses the origin by the rise time."""

    ugy_per_mas: float
    lost_ms: float = 0.0

    def kerma_ugy(self, technique: Technique) -> float:
        return self.ugy_per_mas * technique.ma * (technique.ms - self.lost_ms) / 1000


@dataclass(frozen=True)
class Setting:
    technique: Technique
    expected_ugy: float


class DoseControl:
    """With no readings it answers from the nominal output, which is what a plan shows."""

    def __init__(self, bench: Bench, tolerance: float) -> None:
        self._bench, self._tolerance = bench, tolerance
        self._rating = bench.generator.rating
        self._readings: dict[Calibrate, tuple[Technique, float]] = {}
        self._settings: dict[Dose, Setting] = {}

    def add_reading(self, step: Calibrate, technique: Technique, kerma_ugy: float) -> None:
        self._readings[step] = technique, kerma_ugy
        self._settings.clear()

    def nominal(self, dose: Dose) -> Setting:
        return self._nearest(dose, self._nominal_output(dose))

    def for_calibration(self, step: Calibrate) -> Setting:
        if step.purpose == "check":
            return self._nearest(step.dose, self.measured_output(step.dose))
        usual = self.nominal(step.dose).technique
        shorter, longer = (self._nearest_time(usual, factor) for factor in (1 / 3, 2))
        short, long = (shorter, usual) if shorter.ms <= usual.ms / 1.5 else (usual, longer)
        technique = short if step.purpose == "short" else long
        return Setting(technique, self._nominal_output(step.dose).kerma_ugy(technique))

    def calibrated(self, dose: Dose) -> Setting:
        """What every frame at this dose is taken with. It stays fixed, so that frames stay alike."""
        if dose not in self._settings:
            self._settings[dose] = self._checked(dose)
        return self._settings[dose]

    def _checked(self, dose: Dose) -> Setting:
        output = self.measured_output(dose)
        tried = self._nearest(dose, output)
        readings = [ugy for step, (_, ugy) in self._readings.items() if (step.dose, step.purpose) == (dose, "check")]
        if not readings:
            return tried
        if dose.air_kerma_ugy is None:
            self._check_plausible(dose, median(readings) / tried.expected_ugy)
            return replace(tried, expected_ugy=median(readings))
        # The line's own error is common to all doses, so it cancels between series. Only a real miss is corrected.
        ratio = median(readings) / tried.expected_ugy
        self._check_plausible(dose, ratio)
        three_errors = 3 * self._jitter() * math.sqrt(2 / len(readings))
        if abs(ratio - 1) <= np.clip(three_errors, *_DEAD_BAND):
            return tried
        return self._nearest(dose, replace(output, ugy_per_mas=output.ugy_per_mas * ratio))

    def _nominal_output(self, dose: Dose) -> Output:
        at_1m = tube_output_ugy_per_mas(self._bench.beam, round(self._nearest_kv(dose), 1))
        return Output(at_1m * (1000 / self._bench.geometry.source_to_entrance_mm) ** 2)

    def measured_output(self, dose: Dose) -> Output:
        nominal = self._nominal_output(dose)
        points = []
        for purpose in ("short", "long"):
            shots = [
                shot for step, shot in self._readings.items() if (step.dose.kv, step.purpose) == (dose.kv, purpose)
            ]
            if not shots:
                return nominal
            points.append((median(one.ms for one, _ in shots), median(ugy / one.ma for one, ugy in shots)))
        (short_ms, short_ugy), (long_ms, long_ugy) = points
        per_ms = (long_ugy - short_ugy) / (long_ms - short_ms) if long_ms > short_ms else long_ugy / long_ms
        self._check_plausible(dose, 1000 * per_ms / nominal.ugy_per_mas)
        return Output(1000 * per_ms, long_ms - long_ugy / per_ms)

    def _jitter(self) -> float:
        repeats = defaultdict(list)
        for step, (_, ugy) in self._readings.items():
            repeats[step.dose, step.purpose].append(ugy)
        variances = [np.var(ugy, ddof=1) / fmean(ugy) ** 2 for ugy in repeats.values() if len(ugy) > 1]
        return math.sqrt(fmean(variances)) if variances else 0.0

    def _check_plausible(self, dose: Dose, ratio: float) -> None:
        if not _PLAUSIBLE_OUTPUT[0] <= ratio <= _PLAUSIBLE_OUTPUT[1]:
            raise RunError(
                f"The probe reads {ratio:.2g} times the expected output at {dose.kv:g} kV. Check that it is in the "
                "beam and biased, and the bench file's probe factors, geometry.probe_mm and beam.filters_mm."
            )

    def _nearest_kv(self, dose: Dose) -> float:
        kv = float(self._rating.kv[np.abs(self._rating.kv - dose.kv).argmin()])
        if abs(kv / dose.kv - 1) > _KV_TOLERANCE:
            raise LimitError(f"the generator cannot be set to kv = {dose.kv:g}; the nearest is {kv:.4g}. Change kv.")
        self._bench.limits.check_technique(Technique(kv, 0, 0))
        return kv

    def _nearest_time(self, technique: Technique, factor: float) -> Technique:
        limits, times_ms = self._bench.limits, self._rating.ms
        longest_ms = 1000 * min(
            limits.longest_exposure_s(self._rating), limits.max_heat_j / technique.kv / technique.ma
        )
        return replace(
            technique, ms=float(min(times_ms[times_ms <= longest_ms], key=lambda ms: abs(ms - factor * technique.ms)))
        )

    def _nearest(self, dose: Dose, output: Output) -> Setting:
        """For every allowed time, the nearest allowed current; then the best pair, favouring the preferred time."""
        rating, limits, kv = self._rating, self._bench.limits, self._nearest_kv(dose)
        lost_ms = 0.0 if dose.air_kerma_ugy is None else output.lost_ms
        wanted_mas = dose.mas or (dose.air_kerma_ugy or 0) / output.ugy_per_mas
        currents_ma = rating.ma[(rating.ma > 0) & (rating.ma * kv <= min(rating.max_power_w, limits.max_power_w))]
        times_ms = rating.ms[(rating.ms > 1.5 * lost_ms) & (rating.ms <= 1000 * limits.longest_exposure_s(rating))]
        if not (currents_ma.size and times_ms.size):
            raise LimitError(f"the bench's power and duty limits leave no technique at {kv:.4g} kV. Check [limits].")
        wanted_ma = 1000 * wanted_mas / (times_ms - lost_ms)
        nearest_ma = currents_ma[np.searchsorted((currents_ma[1:] + currents_ma[:-1]) / 2, wanted_ma)]
        errors = np.abs(nearest_ma / wanted_ma - 1)
        detour = _ERROR_WORTH_A_FACTOR_E_IN_TIME * np.abs(np.log(times_ms / dose.exposure_ms))
        best = (np.maximum(errors, _NEGLIGIBLE_ERROR) + detour + (errors > self._tolerance)).argmin()
        technique = Technique(kv, float(nearest_ma[best]), float(times_ms[best]))
        if errors[best] > self._tolerance:
            raise LimitError(
                f"{dose} needs {wanted_mas:.4g} mAs, and the nearest that the generator and the bench's limits allow "
                f"is {technique.mas:.4g} mAs ({technique}). Change the dose, or raise dose_tolerance."
            )
        limits.check_technique(technique)
        return Setting(technique, output.kerma_ugy(technique))
