"""Newport SMC100CC and SMC100PP. A state machine decides what it accepts, and setters answer nothing."""

from pydantic import Field, PositiveFloat, PositiveInt

from tomobench.acquisition.drivers.stages import MotorSettings, MotorStage
from tomobench.acquisition.links import NUMBER, Dialect, FlowControl, Link

_SETTER_GAP_S = 0.06
_NOT_REFERENCED, _READY, _DISABLED = range(0x0A, 0x12), range(0x32, 0x36), range(0x3C, 0x3F)
_IN_MOTION = (0x1E, 0x1F, 0x28, 0x46, 0x47)
_ERROR_BITS = (
    "negative end of run",
    "positive end of run",
    "peak current",
    "RMS current",
    "short circuit",
    "following error",
    "homing timeout",
    "wrong stage",
    "low supply voltage",
    "over 80 W",
)
_REFUSALS = {"C": "a value is out of range", "G": "the target is beyond its limits"}


class Smc100Settings(MotorSettings):
    baud: PositiveInt = 57600
    flow_control: FlowControl = "xonxoff"
    axis: int = Field(default=1, ge=1, le=31)
    """The controller's address on its chain."""
    units_per_revolution: PositiveFloat
    """360 for a stage that counts in degrees. The controller cannot be asked."""


class Smc100(MotorStage[Smc100Settings]):
    settings_type = Smc100Settings
    _errors = 0
    """Reading the status may clear its error bits, so all since the last move are kept."""

    def make_link(self) -> Link:
        axis = self.settings.axis
        return Link(self.settings, self.wiring, Dialect(f"{axis}ID?", f"{axis}ID[ -~]+", command_end="\r\n"))

    def identify(self, marker_reply: str) -> str:
        self._state()
        return f"Newport SMC100, {marker_reply.partition('ID')[2]}"

    def make_ready(self) -> None:
        self.stop()
        self.wait_until_still()
        self._refusal()  # an earlier process's
        state, self._errors = self._state(), 0
        if state in _DISABLED:
            self._set("MM1")
        elif state in _NOT_REFERENCED:
            self._home()
        self._set(f"VA{self.settings.speed_deg_s * self._units_per_deg:.6f}")
        if fault := self.reported_fault():
            raise self.error(f"it refuses to start: {fault}. Check the controller, and lower speed_deg_s if need be.")

    def stop(self) -> None:
        self.link.send_at_once(f"{self.settings.axis}ST")

    def start_move(self, angle_deg: float) -> None:
        self._errors = 0
        self._set(f"PA{angle_deg * self._units_per_deg:.6f}", once=True)

    def angle_deg(self) -> float:
        query = f"{self.settings.axis}TP"
        return self.link.query_number(query, f"{query}({NUMBER})") / self._units_per_deg

    def reports_moving(self) -> bool:
        return self._state() in _IN_MOTION

    def reported_fault(self) -> str | None:
        state = self._state()
        if state in _READY or state in _IN_MOTION:
            return self._refusal()
        return (
            ", ".join(text for bit, text in enumerate(_ERROR_BITS) if self._errors >> bit & 1) or f"state {state:02X}"
        )

    @property
    def _units_per_deg(self) -> float:
        return self.settings.units_per_revolution / 360

    def _home(self) -> None:
        if not self.settings.home:
            raise self.error("it cannot move until it has been homed. Home it yourself, or set home = true.")
        self._set("OR", once=True)
        self.wait_until(lambda: self._state() not in _NOT_REFERENCED, 1.0)
        self.wait_until_still(self.homing_timeout_s)

    def _set(self, command: str, *, once: bool = False) -> None:
        self.link.send(f"{self.settings.axis}{command}", once=once)
        self.clock.sleep(_SETTER_GAP_S)

    def _state(self) -> int:
        """Two readings that agree, or else a third."""
        first, second = self._read_state(), self._read_state()
        return first if first == second else self._read_state()

    def _read_state(self) -> int:
        query = f"{self.settings.axis}TS"
        errors, state = self.link.query(query, query + "([0-9A-F]{4})([0-9A-F]{2})")
        self._errors |= int(errors, 16)
        return int(state, 16)

    def _refusal(self) -> str | None:
        query = f"{self.settings.axis}TE"
        (letter,) = self.link.query(query, f"{query}([@A-Z])")
        return None if letter == "@" else _REFUSALS.get(letter, f"command error {letter}")
