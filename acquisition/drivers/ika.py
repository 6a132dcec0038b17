"""IKA stirrers, by their NAMUR commands. Only channel 4, the motor, is ever started: 1 and 2 are heaters."""

from pydantic import PositiveInt

from tomobench.acquisition.links import NUMBER, Dialect, Framing, LinkedDevice, LinkSettings
from tomobench.acquisition.roles import Stirrer

_SPEED = rf"({NUMBER}) +4"
_COMMAND_GAP_S = 0.1
_RAMP_TIMEOUT_S = 20.0
_POLL_S = 0.25
_LEAST_SHARE_OF_SPEED = 0.5


class IkaSettings(LinkSettings):
    framing: Framing = "7E1"
    speed_rpm: PositiveInt = 200


class IkaStirrer(LinkedDevice[IkaSettings], Stirrer[IkaSettings]):
    settings_type = IkaSettings
    # Users can rename a stirrer, so the marker is any text that is neither a reading nor an echo.
    dialect = Dialect("IN_NAME", rf"(?!{NUMBER} +\d+$|(?:START|STOP|OUT|IN)_)[ -~]+", command_end="\r\n")

    def identify(self, marker_reply: str) -> str:
        self._speed_rpm()
        return f"IKA {marker_reply.removeprefix('IKA').strip()}"

    def make_ready(self) -> None:
        self._come_to_rest()

    def stop(self) -> None:
        self.link.send_at_once("STOP_4")

    def stir(self, seconds: float) -> None:
        wanted_rpm = self.settings.speed_rpm
        self.link.send(f"OUT_SP_4 {wanted_rpm}")
        self.clock.sleep(_COMMAND_GAP_S)
        if (set_rpm := self.link.query_number("IN_SP_4", _SPEED)) != wanted_rpm:
            raise self.error(f"it took {set_rpm:g} rpm for {wanted_rpm}. Set speed_rpm to a speed that it offers.")
        try:
            self.link.send("START_4", once=True)
            self.clock.sleep(max(seconds, _COMMAND_GAP_S))
            is_turning = self._speed_rpm() >= _LEAST_SHARE_OF_SPEED * wanted_rpm
        finally:
            self._come_to_rest()
        if not is_turning:
            raise self.error(
                f"the paddle was not near {wanted_rpm} rpm after {seconds:g} s. Free it or stir for longer, and resume."
            )

    def is_still(self) -> bool:
        return self._speed_rpm() == 0

    def _come_to_rest(self) -> None:
        def has_stopped() -> bool:
            self.link.send("STOP_4")
            self.clock.sleep(_POLL_S)
            return self.is_still()

        if not self.wait_until(has_stopped, _RAMP_TIMEOUT_S):
            raise self.error("the paddle does not stop. Switch the stirrer off and on, and resume.")

    def _speed_rpm(self) -> float:
        return self.link.query_number("IN_PV_4", _SPEED)
