"""A bench's five devices together: connecting to them, and leaving them safe."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Self, cast

from tomobench.acquisition.bench import Bench
from tomobench.acquisition.catalogue import driver_class
from tomobench.acquisition.roles import Detector, Device, Generator, Probe, Stage, Stirrer
from tomobench.acquisition.surroundings import Surroundings
from tomobench.acquisition.tape import Tape, TapedClock
from tomobench.acquisition.wiring import Wiring
from tomobench.core.errors import BeamStateUnknown, DeviceError, InputError, TomobenchError

_RETRY_S = 0.25
_ALARM_EVERY_S = 5.0
_PATIENCE_S = 600.0
_PATIENCE_WITH_TIMER_S = 15.0
_ALARM = "BEAM STATE UNKNOWN. Keep out, and switch the generator off at its emergency stop or mains."


@dataclass(frozen=True)
class Contact:
    """How connecting to one device went."""

    identity: str | None = None
    failure: TomobenchError | None = None


def raise_failures(contacts: dict[str, Contact]) -> None:
    """One error for all the devices that failed."""
    if failures := [contact.failure for contact in contacts.values() if contact.failure]:
        kind = InputError if all(isinstance(failure, InputError) for failure in failures) else DeviceError
        raise kind("\n".join(map(str, failures)))


class Rig:
    def __init__(self, bench: Bench, surroundings: Surroundings, tape: Tape) -> None:
        self.clock = TapedClock(surroundings.clock, tape)
        self._operator = surroundings.operator
        self._ports = ExitStack()
        self._devices: dict[str, Device[Any]] = {}
        for role, settings in bench.devices.items():
            stand_in = surroundings.stand_in(role)
            wiring = Wiring(role, self.clock, bench.panel, self._operator, tape, stand_in, self._ports)
            self._devices[role] = driver_class(role, settings.driver)(settings, wiring)
        self.generator = cast(Generator[Any], self._devices["generator"])
        self.detector = cast(Detector[Any], self._devices["detector"])
        self.stage = cast(Stage[Any], self._devices["stage"])
        self.probe = cast(Probe[Any], self._devices["probe"])
        self.stirrer = cast(Stirrer[Any], self._devices["stirrer"])
        self._patience_s = _PATIENCE_WITH_TIMER_S if bench.generator.rating.stops_itself else _PATIENCE_S
        self._connected: list[Device[Any]] = []
        self.beam_may_be_on = False
        """Set before anything that could start the beam, and cleared when it is confirmed off."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, TomobenchError):
            self._ports.close()

    def contact(self) -> dict[str, Contact]:
        """Try every device, by read-only queries."""
        return {role: self._contact(device) for role, device in self._devices.items()}

    def start(self) -> dict[str, str | None]:
        """Connect, make every device ready, and return their identities."""
        contacts = self.contact()
        raise_failures(contacts)
        for device in self._connected:
            self.beam_may_be_on = device is self.generator  # a dead process may have left it on
            device.make_ready()
        return {role: contact.identity for role, contact in contacts.items()}

    def beam_off(self) -> None:
        """Insist, loudly, for as long as the beam may be on."""
        first_failure_s, next_alarm_s = None, 0.0
        while failure := self._try_beam_off():
            if not self.beam_may_be_on:
                raise DeviceError(f"The beam was off when last seen, but now: {failure}") from failure
            now_s = self.clock.now()
            first_failure_s = now_s if first_failure_s is None else first_failure_s
            if now_s - first_failure_s >= self._patience_s:
                raise BeamStateUnknown(f"{_ALARM} {failure}") from failure
            if now_s >= next_alarm_s:
                self._operator.tell(f"\a*** {_ALARM} Still trying to turn it off. ***")
                next_alarm_s = now_s + _ALARM_EVERY_S
            self.clock.sleep(_RETRY_S)
        if first_failure_s is not None:
            self._operator.tell("The generator confirms that the beam is off.")
        self.beam_may_be_on = False

    def make_safe(self) -> None:
        """The beam first. Only a beam that may still be on is raised: the first failure is the one to report."""
        try:
            if self.generator in self._connected:
                self.beam_off()
        except BeamStateUnknown:
            raise
        except DeviceError as error:
            self._operator.tell(str(error))
        finally:
            for device in self._connected:
                if device is not self.generator:
                    try:
                        device.make_safe()
                    except Exception as error:
                        self._operator.tell(f"Check the {device.wiring.role} by hand: {error}")

    def _try_beam_off(self) -> Exception | None:
        try:
            self.generator.beam_off()
        except Exception as failure:  # even a driver's own bug must not end the attempts
            return failure
        return None

    def _contact(self, device: Device[Any]) -> Contact:
        try:
            identity = device.connect()
        except TomobenchError as failure:
            return Contact(failure=failure)
        self._connected.append(device)
        return Contact(identity)
