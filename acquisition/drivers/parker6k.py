"""Parker 6K. Every command is answered by a prompt; a leading ! runs it at once, even during a move."""

import re
from contextlib import suppress

from pydantic import Field, PositiveInt

from tomobench.acquisition.drivers.stages import MotorSettings, MotorStage
from tomobench.acquisition.links import Dialect
from tomobench.core.errors import LinkError

_RAMP_S = 0.2
_MOVING, _HOMED = 1, 5
_FAULT_BITS = {
    12: "stall",
    13: "drive shut down",
    14: "drive fault",
    15: "positive hardware limit",
    16: "negative hardware limit",
    17: "positive software limit",
    18: "negative software limit",
    23: "position error",
}
_PROMPT = r">|\?([ -~]*)"


class _Prompted(Dialect):
    def decode(self, reply: bytes) -> str:
        """A value as `*TREV...`, a plain prompt as `>`, and an error as `?MESSAGE`. Any echo is dropped."""
        parts = re.fullmatch(r"[^*]*?(?:\*([^\r]*)\r)?\r\n([>?]) ", reply.decode("latin-1"))
        if parts is None:
            return super().decode(reply)
        text, prompt = parts.groups("")
        return f"*{text}" if text and prompt == ">" else prompt + text


class Parker6kSettings(MotorSettings):
    axis: int = Field(default=1, ge=1, le=8)
    counts_per_revolution: PositiveInt
    """Counts in one turn of the table: the axis's ERES, or a stepper's DRES, times any gear ratio."""


class Parker6k(MotorStage[Parker6kSettings]):
    settings_type = Parker6kSettings
    dialect = _Prompted("!TREV", r"\*TREV[ -~]*6K[ -~]*", reply_end=rb"\r\n[>?] ")
    _is_servo = True

    def identify(self, marker_reply: str) -> str:
        (digits,) = self.link.query_twice("!AXSDEF", r"\*AXSDEF *([01_]+)")
        kinds = digits.replace("_", "")
        if self.settings.axis > len(kinds):
            raise self.error(f"the controller has no axis {self.settings.axis}. Check axis in the bench file.")
        self._is_servo = kinds[self.settings.axis - 1] == "1"
        return f"Parker {marker_reply.removeprefix('*TREV').strip()}"

    def make_ready(self) -> None:
        axis = self.settings.axis
        self.stop()
        self.wait_until_still()
        counts_per_motor_turn = self._counts("ERES" if self._is_servo else "DRES")
        turns_s = self.settings.speed_deg_s * self._counts_per_deg / max(counts_per_motor_turn, 1)
        for command in ("ECHO0", "COMEXC1", "SCALE0"):
            self._set(command)
        ramp = f"{turns_s / _RAMP_S:.4f}"
        for command in ("MA1", "MC0", f"V{turns_s:.4f}", f"A{ramp}", f"AD{ramp}", "DRIVE1"):
            self._set(f"{axis}{command}")
        if self.settings.home:
            self._home()

    def stop(self) -> None:
        self.link.send_at_once(f"!{self.settings.axis}S")

    def start_move(self, angle_deg: float) -> None:
        self._set(f"{self.settings.axis}D{round(angle_deg * self._counts_per_deg)}")
        with suppress(LinkError):  # if only the prompt was lost, the position will show it
            self._set(f"{self.settings.axis}GO", once=True)

    def angle_deg(self) -> float:
        return self._counts("TPE" if self._is_servo else "TPC") / self._counts_per_deg

    def reports_moving(self) -> bool:
        return _MOVING in self._status()

    def reported_fault(self) -> str | None:
        status = self._status()
        return ", ".join(text for bit, text in _FAULT_BITS.items() if bit in status) or None

    @property
    def _counts_per_deg(self) -> float:
        return self.settings.counts_per_revolution / 360

    def _home(self) -> None:
        # The homed bit may be an earlier process's, so a start that was not acknowledged cannot be passed over.
        self._set(f"{self.settings.axis}HOM0", once=True)
        self.wait_until_still(self.homing_timeout_s)
        if _HOMED not in self._status():
            raise self.error(
                f"it did not find its home switch ({self.reported_fault() or 'no fault is shown'}). "
                "Check the switch and that nothing blocks the table, or set home = false."
            )
        self._set(f"{self.settings.axis}PSET0")  # homing leaves the encoder's count as it was

    def _set(self, command: str, *, once: bool = False) -> None:
        (refusal,) = self.link.query(command, _PROMPT, once=once)
        if refusal is not None:
            raise self.error(f"it refuses {command}: {refusal.lower()}. Check the controller's set-up and limits.")

    def _counts(self, name: str) -> float:
        query = f"{self.settings.axis}{name}"
        return self.link.query_number(f"!{query}", rf"\*{query} *([-+]?\d{{1,12}})")

    def _status(self) -> set[int]:
        """The bits that are set, counted from 1: each as most of three readings have it."""
        query = f"{self.settings.axis}TAS"
        words = [self.link.query(f"!{query}", rf"\*{query}((?:[01]{{4}}_){{7}}[01]{{4}})")[0] for _ in range(3)]
        bits = zip(*(word.replace("_", "") for word in words), strict=True)
        return {number for number, readings in enumerate(bits, start=1) if readings.count("1") > 1}
