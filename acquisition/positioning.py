"""Getting the right phantom to the right angle, and knowing that it is at rest."""

from tomobench.acquisition.bench import Bench
from tomobench.acquisition.operator import Request
from tomobench.acquisition.rig import Rig
from tomobench.core.errors import ExposureSpoiled
from tomobench.protocols.steps import OPEN_BEAM


class Positioner:
    """It starts out knowing nothing, so a resumed run places and rotates afresh."""

    def __init__(self, bench: Bench, rig: Rig) -> None:
        self._bench, self._rig = bench, rig
        self._phantom: str | None = None
        self._angle_deg: float | None = None

    def place(self, phantom: str) -> None:
        if phantom != self._phantom:
            task = "the stage is empty" if phantom == OPEN_BEAM else f"the phantom {phantom!r} is on the stage"
            text = f"The beam is off. See that {task}, leave the room, and press Enter."
            self._rig.stage.wiring.ask(Request(text, "place", (phantom,)))
            self._phantom = phantom

    def rotate(self, angle_deg: float) -> None:
        if angle_deg != self._angle_deg:
            stage_deg = self._bench.geometry.stage_angle_deg(angle_deg)
            self._bench.limits.check_angle(stage_deg)
            self._angle_deg = None
            self._rig.stage.rotate_to(stage_deg)
            self._angle_deg = angle_deg

    def confirmed_angle_deg(self) -> float:
        """The view angle read back, provided that it is the one asked for and that nothing moves."""
        rig, wanted_deg = self._rig, self._angle_deg
        still = rig.stage.is_still()
        angle_deg = self._bench.geometry.view_angle_deg(rig.stage.angle_deg())
        if not still or wanted_deg is None or abs(angle_deg - wanted_deg) > self._bench.stage.tolerance_deg:
            self._angle_deg = None
            state = "at rest" if still else "moving"
            raise ExposureSpoiled(f"The stage is {state} at {angle_deg:.3f} degrees, not {wanted_deg}. Check it.")
        return angle_deg

    def confirm_stirrer_still(self) -> None:
        if not self._rig.stirrer.is_still():
            self._rig.stirrer.make_safe()
            raise ExposureSpoiled("The stirrer is still turning. Check it.")
