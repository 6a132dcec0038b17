"""Newport ESP300 and ESP301. Setters answer nothing, and errors wait in a queue until asked for."""

from pydantic import Field, PositiveInt

from tomobench.acquisition.drivers.stages import MotorSettings, MotorStage
from tomobench.acquisition.links import NUMBER, Dialect

_DEGREES = "7"
_QUEUE_DEPTH = 32  # more than any controller is believed to hold


class Esp301Settings(MotorSettings):
    baud: PositiveInt = 19200
    axis: int = Field(default=1, ge=1, le=3)


class Esp301(MotorStage[Esp301Settings]):
    settings_type = Esp301Settings
    dialect = Dialect("VE?", r"ESP30[01] Version [ -~]+")

    def identify(self, marker_reply: str) -> str:
        axis = self.settings.axis
        (stage,) = self.link.query_twice(f"{axis}ID?", "([ -~]+)")
        if stage.startswith("Unknown"):
            raise self.error(f"there is no stage on axis {axis}. Check its cable, and axis in the bench file.")
        if self.link.query_twice(f"{axis}SN?", r"(\d+)") != (_DEGREES,):
            raise self.error(f"axis {axis} does not count in degrees. Set its units at the controller, or check axis.")
        return f"{marker_reply}, {stage}"

    def make_ready(self) -> None:
        axis = self.settings.axis
        self.stop()
        self.wait_until_still()
        self.reported_fault()  # empties the queue of an earlier process's errors
        self.link.send(f"{axis}MO")
        self.link.send(f"{axis}VA{self.settings.speed_deg_s:g}")
        if fault := self.reported_fault():
            raise self.error(f"it refuses to start: {fault}. Check the controller, and lower speed_deg_s if need be.")
        if self.settings.home:
            self.link.send(f"{axis}OR1", once=True)
            self.wait_until_home()

    def stop(self) -> None:
        self.link.send_at_once(f"{self.settings.axis}ST")

    def start_move(self, angle_deg: float) -> None:
        self.link.send(f"{self.settings.axis}PA{angle_deg:.4f}", once=True)

    def angle_deg(self) -> float:
        return self.link.query_number(f"{self.settings.axis}TP", f"({NUMBER})")

    def reports_moving(self) -> bool:
        return self.link.query_number(f"{self.settings.axis}MD?", "([01])") == 0

    def reported_fault(self) -> str | None:
        errors = []
        for _ in range(_QUEUE_DEPTH):
            code, text = self.link.query("TB?", r"(\d{1,4}), *\d+, *([ -~]+)")
            if int(code) == 0 or text.startswith("NO ERROR"):
                break
            errors.append(f"{text.lower()} (error {code})")
        return ", ".join(errors) or None
