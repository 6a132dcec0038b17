"""The simulator for each driver. Other packages add `role.name` entry points to `tomobench.simulators`."""

from typing import cast

from tomobench.core.errors import InputError
from tomobench.core.plugins import load_plugin
from tomobench.simulators.device import SimulatedDevice

_BUILT_IN = {
    name: f"tomobench.simulators.devices.{place}"
    for name, place in {
        "generator.spellman-pmx": "spellman_pmx:SimulatedPmx",
        "generator.spellman-xrv": "spellman_xrv:SimulatedXrv",
        "generator.sourceblock": "sourceblock:SimulatedSourceBlock",
        "generator.console": "console_generator:SimulatedConsoleGenerator",
        "detector.xisl": "xisl:SimulatedXisl",
        "detector.areadetector": "areadetector:SimulatedAreaDetector",
        "detector.folder": "watched_folder:SimulatedVendorSoftware",
        "stage.esp301": "esp301:SimulatedEsp301",
        "stage.smc100": "smc100:SimulatedSmc100",
        "stage.parker-6k": "parker6k:SimulatedParker6k",
        "probe.keithley-6514": "keithley6514:SimulatedKeithley6514",
        "probe.unidos": "unidos:SimulatedUnidos",
        "probe.csv": "csv_probe:SimulatedCsvExport",
        "stirrer.ika": "ika:SimulatedIka",
    }.items()
}


def simulator_class(role: str, driver: str) -> type[SimulatedDevice]:
    if driver == "operator":
        return SimulatedDevice  # no hardware: the simulated operator does the work
    found = load_plugin("tomobench.simulators", _BUILT_IN, f"{role}.{driver}")
    if found is None:
        raise InputError(
            f"The {role} driver {driver} has no simulator. Its package can declare one as the entry point "
            f"{role}.{driver} in the group tomobench.simulators."
        )
    return cast(type[SimulatedDevice], found)
