"""From a protocol to its finite list of steps."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tomobench.core.session import FrameKind, Use
from tomobench.protocols.model import Protocol
from tomobench.protocols.steps import (
    OPEN_BEAM,
    Ask,
    Calibrate,
    Dark,
    Dose,
    Expose,
    Flush,
    Place,
    Rotate,
    Step,
    Stir,
    Wait,
    WarmUp,
)


@dataclass(frozen=True)
class Scan:
    """One series, with everything that it takes from the top of the protocol filled in."""

    name: str
    phantom: str
    stirred: bool
    realizations: int
    angles_deg: tuple[float, ...]
    doses: tuple[Dose, ...]


def scans(protocol: Protocol) -> list[Scan]:
    main, uniform = [], []
    for name, plan in protocol.series.items():
        phantom, doses = plan.phantom or protocol.phantom, tuple(protocol.view_doses(name))
        scan = Scan(name, phantom, False, plan.repeats or 1, plan.view_angles_deg, doses)
        if protocol.is_stirred(plan):
            if protocol.uniform_repeats:
                changes = f"{name}-uniform", protocol.uniform_phantom, False, protocol.uniform_repeats
                uniform.append(Scan(*changes, scan.angles_deg, doses))
            scan = replace(scan, stirred=protocol.stir_s > 0 and phantom != OPEN_BEAM, realizations=protocol.stirs)
        main.append(scan)
    return main + uniform


def expand(protocol: Protocol) -> list[Step]:
    """Warm-up, calibration, darks and flats with the stage empty; then each phantom, put in once."""
    return list(_Expansion(protocol).steps())


class _Expansion:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._scans = scans(protocol)
        self._darks = self._frames_since_darks = 0

    def steps(self) -> Iterator[Step]:
        protocol = self._protocol
        flats = self._flat_uses()
        yield Place(OPEN_BEAM)
        yield from self._warm_up()
        yield from self._calibration([*(dose for scan in self._scans for dose in scan.doses), *flats])
        # Darks must integrate as long as exposed frames, and only the calibration tells how long that is.
        yield from self._dark_block(protocol.darks)
        for dose, uses in flats.items():
            for number in range(protocol.flats):
                yield from self._flushed(Expose(FrameKind.FLAT, dose, OPEN_BEAM, None, uses, number))
        for phantom in dict.fromkeys([OPEN_BEAM, *(scan.phantom for scan in self._scans)]):
            if phantom != OPEN_BEAM:
                yield Place(phantom)
            for stirred in (True, False):
                group = [scan for scan in self._scans if (scan.phantom, scan.stirred) == (phantom, stirred)]
                for realization in range(max((scan.realizations for scan in group), default=0)):
                    yield from self._realization(group, realization)
        if protocol.darks_every_frames:
            yield from self._dark_block(protocol.periodic_darks)

    def _flat_uses(self) -> dict[Dose, tuple[Use, ...]]:
        """Each series gets flats at its highest dose; series that agree on it share them."""
        fraction = self._protocol.flat_dose_fraction
        uses: dict[Dose, tuple[Use, ...]] = defaultdict(tuple)
        for scan in self._scans:
            dose = max(scan.doses, key=_amount)
            kerma_ugy, mas = (amount and amount * fraction for amount in (dose.air_kerma_ugy, dose.mas))
            uses[replace(dose, air_kerma_ugy=kerma_ugy, mas=mas)] += (Use(scan.name),)
        return uses

    def _warm_up(self) -> Iterator[Step]:
        shots = ((index, shot) for index, shot in enumerate(self._protocol.warm_up) for _ in range(shot.shots))
        for number, (index, shot) in enumerate(shots):
            yield WarmUp(Dose(shot.kv, None, shot.mas, shot.exposure_ms, f"warm_up.{index}"), number)
            if shot.wait_s:
                yield Wait(shot.wait_s)

    def _calibration(self, doses: list[Dose]) -> Iterator[Step]:
        shots = range(self._protocol.calibration_shots)
        by_kerma = sorted((dose for dose in doses if dose.air_kerma_ugy), key=_amount)
        for highest in {dose.kv: dose for dose in by_kerma}.values():
            yield from (Calibrate(highest, "short", number) for number in shots)
            yield from (Calibrate(highest, "long", number) for number in shots)
        for dose in dict.fromkeys(doses):
            yield from (Calibrate(dose, "check", number) for number in shots)

    def _realization(self, group: list[Scan], realization: int) -> Iterator[Step]:
        protocol, phantom = self._protocol, group[0].phantom
        stir = realization if group[0].stirred else None
        if phantom == protocol.phantom:
            for pause in (pause for pause in protocol.pauses if pause.is_due(realization)):
                yield from [Ask(pause.ask, stir=stir)] if pause.ask else []
                yield from [Wait(pause.wait_s, stir=stir)] if pause.wait_s else []
        yield from self._periodic_darks(stir)
        if stir is not None:
            yield Stir(phantom, protocol.stir_s, stir=stir)
            yield from [Wait(protocol.settle_s, stir=stir)] if protocol.settle_s else []
        standing_deg = None
        for (angle_deg, dose, _), uses in _shared_exposures(group, realization).items():
            if stir is None:  # darks never part the views of one stir
                yield from self._periodic_darks(stir)
            if angle_deg != standing_deg:
                yield Rotate(standing_deg := angle_deg, stir=stir)
            yield from self._flushed(
                Expose(FrameKind.PROJECTION, dose, phantom, angle_deg, uses, realization, stir=stir)
            )
            self._frames_since_darks += 1

    def _periodic_darks(self, stir: int | None) -> Iterator[Step]:
        if 0 < self._protocol.darks_every_frames <= self._frames_since_darks:
            self._frames_since_darks = 0
            yield from self._dark_block(self._protocol.periodic_darks, stir)

    def _dark_block(self, count: int, stir: int | None = None) -> Iterator[Step]:
        uses = tuple(Use(scan.name) for scan in self._scans)
        first, self._darks = self._darks, self._darks + count
        yield from self._flushed(*(Dark(uses, number, stir=stir) for number in range(first, self._darks)))

    def _flushed(self, *steps: Step) -> Iterator[Step]:
        if self._protocol.flush_frames:
            yield Flush(self._protocol.flush_frames, stir=steps[0].stir)
        yield from steps


def _shared_exposures(group: list[Scan], realization: int) -> dict[tuple[float, Dose, int], tuple[Use, ...]]:
    """One exposure for each angle and dose, whichever series want it. An angle that a series repeats is repeated."""
    wanted: dict[tuple[float, Dose, int], tuple[Use, ...]] = defaultdict(tuple)
    active = [scan for scan in group if realization < scan.realizations]
    for scan in active:
        seen: dict[tuple[float, Dose], int] = defaultdict(int)
        for view, exposure in enumerate(zip(scan.angles_deg, scan.doses, strict=True)):
            seen[exposure] += 1
            wanted[*exposure, seen[exposure]] += (Use(scan.name, realization, view),)
    if len(active) == 1:
        return wanted
    # One sweep of the stage. At one angle the weaker exposure goes first, since it leaves the fainter ghost.
    return dict(sorted(wanted.items(), key=lambda item: (item[0][0], _amount(item[0][1]))))


def _amount(dose: Dose) -> float:
    return dose.air_kerma_ugy or dose.mas or 0.0
