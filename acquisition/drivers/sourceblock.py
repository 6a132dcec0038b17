"""Source-Ray SourceBlock behind its DI-RS232 interface, whose watchdog ends an exposure that nobody attends to."""

from functools import cached_property

from tomobench.acquisition.drivers.continuous import REPLY_S, ContinuousGenerator, ContinuousSettings
from tomobench.acquisition.drivers.generators import ARC, FULL_SCALE
from tomobench.acquisition.links import Dialect
from tomobench.acquisition.technique import GeneratorRating
from tomobench.core.errors import ExposureSpoiled

_START_UP = "CPA11111100 RESPA0 RESPA1"
_READY, _BEAM_ON, _ARC = 2, 3, 5
_OVERLOADS = {6: "over-voltage", 7: "over-current"}
_ONE_SECOND_WATCHDOG = "MW001"
_FEED_S = 0.25
_CLEAR_S = 0.15
_COUNT = r"(\d{4})"


class SourceBlockSettings(ContinuousSettings):
    """The interface cannot say which model is behind it, so the full scales have no default."""

    @cached_property
    def rating(self) -> GeneratorRating:
        return self.host_timed_rating(self.max_kv * self.max_ma, stops_itself=True)


class _Batches(Dialect):
    """Commands with spaces between them go in one write, so that they are sent, or sent again, together."""

    def encode(self, command: str) -> bytes:
        return super().encode(command.replace(" ", self.command_end))


class SourceBlock(ContinuousGenerator[SourceBlockSettings]):
    settings_type = SourceBlockSettings
    dialect = _Batches("PW", r"\d{3}")  # the only reply of three digits

    def identify(self, marker_reply: str) -> str:
        self.link.query("WR", "[01]")
        self.link.query("RD2", _COUNT)
        return f"Source-Ray SourceBlock, declared as {self.settings.max_kv:g} kV, {self.settings.max_ma:g} mA"

    def make_ready(self) -> None:
        self._send(_START_UP)
        self.beam_off()

    def set_counts(self, kv_count: int, ma_count: int) -> tuple[int, int]:
        # A watchdog that expired has put the interface back as at power-up, and set points cannot be read.
        self._send(f"{_START_UP} WD VA{kv_count:04d} VB{ma_count:04d}")
        return kv_count, ma_count

    def prepare(self) -> None:
        self._clear_arc()
        self._send(_ONE_SECOND_WATCHDOG)
        if self.link.query_twice("PW", r"(\d{3})") != ("001",):
            raise self.error("its watchdog cannot be set to one second. Switch it off and on, and resume.")

    def arm(self) -> None:
        self.link.send("WE", once=True)
        if self.link.query("WR", "([01])", once=True, timeout_s=REPLY_S) != ("1",):
            raise self.error("its watchdog did not start, so nothing was fired. Check the cable.", ExposureSpoiled)

    def command_on(self) -> None:
        self.link.send("WE SETPA0", once=True)  # a stall since `arm` may have let it expire

    def keep_on_until(self, time_s: float) -> None:
        while time_s - self.clock.now() > 1.5 * _FEED_S:
            self.clock.sleep(_FEED_S)
            self.link.send(_ONE_SECOND_WATCHDOG, once=True)  # any command feeds it, and this has no reply to wait for
        super().keep_on_until(time_s)

    def measured_kv(self) -> float:
        (count,) = self.link.query("RD0", _COUNT, once=True, timeout_s=REPLY_S)
        return int(count) / FULL_SCALE * self.settings.max_kv

    def check_exposure(self) -> None:
        has_expired = self.link.query_twice("WR", "([01])") == ("0",)
        self._send(_START_UP if has_expired else "WD")
        if self._clear_arc():
            raise self.error(ARC, ExposureSpoiled)
        if has_expired:
            raise self.error("its watchdog expired. Close other programs, and check the cable.", ExposureSpoiled)

    def command_off(self) -> None:
        self.link.send_at_once("RESPA0")

    def is_beam_on(self) -> bool:
        return self._shows(_BEAM_ON)

    def _clear_arc(self) -> bool:
        """Say whether there was one. Any other fault is for a person to look into."""
        if faults := [fault for bit, fault in _OVERLOADS.items() if self._shows(bit)]:
            raise self.error(
                f"it shows {' and '.join(faults)}. Check max_kv and max_ma, switch it off and on, and resume."
            )
        if has_arced := self._shows(_ARC):
            self._send("SETPA1")
            self.clock.sleep(_CLEAR_S)
            self._send("RESPA1")
        if not self._shows(_READY):
            raise self.error("it is not ready. See that the room is clear, close the interlock, and resume.")
        return has_arced

    def _shows(self, bit: int) -> bool:
        return self.link.query_twice(f"RPA{bit}", "([01])") == ("0",)  # active low

    def _send(self, commands: str) -> None:
        """Then ask something: a command with no reply is otherwise lost unnoticed on a link that has just dropped."""
        self.link.query(f"{commands} WR", "[01]")
