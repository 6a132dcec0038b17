"""The drivers that a bench file can name. Other packages add `role.name` entry points to `tomobench.drivers`."""

from typing import Any, cast

from tomobench.acquisition.roles import Device
from tomobench.core.plugins import load_plugin, plugin_names
from tomobench.core.settings import choices_hint

ROLES = ("generator", "detector", "stage", "probe", "stirrer")

_GROUP = "tomobench.drivers"
_BUILT_IN = {
    name: f"tomobench.acquisition.drivers.{place}"
    for name, place in {
        "generator.spellman-pmx": "spellman_pmx:SpellmanPmx",
        "generator.spellman-xrv": "spellman_xrv:SpellmanXrv",
        "generator.sourceblock": "sourceblock:SourceBlock",
        "generator.console": "console_generator:ConsoleGenerator",
        "generator.operator": "manual:ManualGenerator",
        "detector.xisl": "xisl:XislPanel",
        "detector.areadetector": "areadetector:AreaDetector",
        "detector.folder": "watched_folder:WatchedFolder",
        "stage.esp301": "esp301:Esp301",
        "stage.smc100": "smc100:Smc100",
        "stage.parker-6k": "parker6k:Parker6k",
        "stage.operator": "manual:ManualStage",
        "probe.keithley-6514": "keithley6514:Keithley6514",
        "probe.unidos": "unidos:Unidos",
        "probe.csv": "csv_probe:CsvProbe",
        "probe.operator": "manual:ManualProbe",
        "stirrer.ika": "ika:IkaStirrer",
        "stirrer.operator": "manual:ManualStirrer",
    }.items()
}


def driver_names(role: str) -> list[str]:
    qualified = (name.partition(".") for name in plugin_names(_GROUP, _BUILT_IN))
    return sorted(name for its_role, _, name in qualified if its_role == role)


def driver_class(role: str, name: str) -> type[Device[Any]]:
    found = load_plugin(_GROUP, _BUILT_IN, f"{role}.{name}")
    if found is None:
        hint = choices_hint(name, driver_names(role))
        raise ValueError(f"no {role} driver called {name!r} is installed. {hint}")
    return cast(type[Device[Any]], found)
