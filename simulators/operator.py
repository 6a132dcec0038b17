"""A scripted stand-in for the person at the bench, who does to the world what each request asks."""

from tomobench.acquisition.operator import Request, TerminalOperator
from tomobench.protocols.steps import OPEN_BEAM
from tomobench.simulators.world import World

_HAND_SPEED_DEG_S = 15.0
_REACTION_S = 0.5


class SimulatedOperator(TerminalOperator):
    def __init__(self, world: World) -> None:
        self._world = world
        self.requests: list[Request] = []

    def ask(self, request: Request) -> str:
        world = self._world
        self.requests.append(request)
        world.clock.sleep(_REACTION_S)
        match request.action, request.values:
            case "place", (str(phantom),):
                world.sample.place(None if phantom == OPEN_BEAM else phantom)
            case "rotate", (angle_deg,):
                travel_s = abs(float(angle_deg) - world.turntable.angle_deg()) / _HAND_SPEED_DEG_S
                world.turntable.move(float(angle_deg), _HAND_SPEED_DEG_S)
                world.clock.sleep(travel_s + _REACTION_S)
            case "stir", (seconds,):
                world.clock.sleep(float(seconds))
                world.sample.rearrange()
            case "set", technique:
                world.console = tuple(map(float, technique))
            case "expose", asked:
                kv, ma, ms = world.console or map(float, asked)  # the button fires whatever the console is set to
                world.tube.switch_on(kv, ma, duration_s=ms / 1000)
                world.clock.sleep(ms / 1000 + _REACTION_S)
            case "acquire", _:
                world.acquire_pressed_s = world.clock.now()
                world.clock.sleep(_REACTION_S)
            case "read", _:
                last = world.tube.pulses[-1]
                return f"{world.probe_kerma_ugy(last.start_s, last.end_s + _REACTION_S):.4g} uGy"
        return ""
