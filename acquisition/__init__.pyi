from .bench import Bench, load_bench
from .planning import Plan, plan
from .roles import (
    Detector,
    DetectorSettings,
    DeviceSettings,
    Generator,
    GeneratorSettings,
    Probe,
    Readout,
    Stage,
    StageSettings,
    Stirrer,
)
from .technique import GeneratorRating, Technique

__all__ = [
    "Bench",
    "Detector",
    "DetectorSettings",
    "DeviceSettings",
    "Generator",
    "GeneratorRating",
    "GeneratorSettings",
    "Plan",
    "Probe",
    "Readout",
    "Stage",
    "StageSettings",
    "Stirrer",
    "Technique",
    "load_bench",
    "plan",
]
