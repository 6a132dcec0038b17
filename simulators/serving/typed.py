"""The lines that stand for a person's hands at a served bench."""

import math

from tomobench.acquisition.operator import Action, Request
from tomobench.core.errors import InputError
from tomobench.core.settings import choices_hint
from tomobench.protocols.steps import OPEN_BEAM
from tomobench.simulators.bench import SimulatedBench
from tomobench.simulators.device import SimulatedDevice
from tomobench.simulators.devices.generators import SimulatedGenerator
from tomobench.simulators.devices.wire import CabledDevice

_HELP = """\
place PHANTOM, remove    put a phantom on the stage, or take it off
unplug ROLE, plug ROLE   pull a device's cable, or put it back
inject ROLE FAULT        make a fault happen at its next chance
interlock open|close     the room's door
set KV MA MS, expose     work the generator's console and hand switch
rotate DEG, stir S, read work the stage, the stirrer and the probe by hand
status                   the beam, the stage and what is on it"""
_BY_HAND: dict[Action, tuple[int, float, float]] = {
    "set": (3, 1e-3, 1e5),
    "rotate": (1, -720, 720),
    "stir": (1, 0, 600),
    "expose": (0, 0, 0),
    "read": (0, 0, 0),
}
"""How many numbers each takes, and their range."""


def obey(line: str, simulated: SimulatedBench) -> str:
    """Do it, and return the reply. A line that cannot be obeyed is an `InputError`, and changes nothing."""
    match line.lower().split():
        case [] | ["status"]:
            pass
        case ["help"]:
            return "\n".join([_HELP, *_choices(simulated)])
        case ["place", *name]:
            _place(simulated, " ".join(name))
        case ["remove"]:
            _place(simulated, OPEN_BEAM)
        case ["unplug" | "plug" as action, role]:
            _plug(simulated, role, action)
        case ["inject", role, *fault]:
            _device(simulated, role).inject(" ".join(fault))
            return f"The {role} will have the fault: {' '.join(fault)}."
        case ["interlock", "open" | "close" as action]:
            _interlock(simulated, action)
        case [word, *values]:
            return _by_hand(simulated, word, values) or _status(simulated)
    return _status(simulated)


def _choices(simulated: SimulatedBench) -> list[str]:
    faults = [f"{role} faults: {', '.join(one.faults)}" for role, one in simulated.devices.items() if one.faults]
    return ["", f"phantoms: {', '.join(simulated.bench.phantoms)}", *faults]


def _status(simulated: SimulatedBench) -> str:
    world = simulated.world
    unplugged = [
        role for role, one in simulated.devices.items() if isinstance(one, CabledDevice) and not one.is_plugged
    ]
    return (
        f"The beam is {'ON' if world.tube.is_on else 'off'}. Exposures so far: {len(world.tube.pulses)}. The stage is "
        f"at {world.turntable.angle_deg():.2f} degrees, with {world.sample.scene.phantom or 'nothing'} on it."
    ) + (f" Unplugged: {', '.join(unplugged)}." if unplugged else "")


def _device(simulated: SimulatedBench, role: str) -> SimulatedDevice:
    if role not in simulated.devices:
        raise InputError(f"There is no role {role!r}. {choices_hint(role, simulated.devices)}")
    return simulated.devices[role]


def _place(simulated: SimulatedBench, phantom: str) -> None:
    if phantom not in (OPEN_BEAM, *simulated.bench.phantoms):
        raise InputError(f"There is no phantom {phantom!r}. {choices_hint(phantom, simulated.bench.phantoms)}")
    simulated.world.sample.place(None if phantom == OPEN_BEAM else phantom)


def _plug(simulated: SimulatedBench, role: str, action: str) -> None:
    device = _device(simulated, role)
    if not isinstance(device, CabledDevice):
        raise InputError(f"The {role} has no cable here. Type help for its faults.")
    (device.plug if action == "plug" else device.unplug)()


def _interlock(simulated: SimulatedBench, action: str) -> None:
    generator = simulated.devices["generator"]
    if not isinstance(generator, SimulatedGenerator):
        raise InputError("This generator has no simulated interlock.")
    (generator.open_interlock if action == "open" else generator.close_interlock)()


def _by_hand(simulated: SimulatedBench, word: str, texts: list[str]) -> str:
    action = next((action for action in _BY_HAND if action == word), None)
    if action is None:
        raise InputError(f"{' '.join([word, *texts])!r} is not understood. Type help for the list.")
    count, least, most = _BY_HAND[action]
    values = tuple(map(_number, texts))
    if len(values) != count or not all(least <= value <= most for value in values):
        raise InputError(f"{action} takes {count} plain numbers" + (f" from {least:g} to {most:g}." if count else "."))
    if action == "set" and values[0] > simulated.bench.limits.max_kv:
        raise InputError(f"The console goes up to {simulated.bench.limits.max_kv:g} kV.")
    if action == "expose" and simulated.world.console is None:
        raise InputError("The console is not set. First type: set KV MA MS")
    if action == "read" and not simulated.world.tube.pulses:
        raise InputError("There has been no exposure to read.")
    return simulated.operator.ask(Request(action, action, values))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
