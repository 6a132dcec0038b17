from .bench import SimulatedBench
from .device import SimulatedDevice
from .world import World

__all__ = ["SimulatedBench", "SimulatedDevice", "World"]
