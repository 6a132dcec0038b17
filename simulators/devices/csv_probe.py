"""A meter that triggers itself on each pulse, and whose program adds the reading to a CSV file."""

import csv
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from tomobench.core.units import UGY_PER_MR
from tomobench.simulators.devices.files import FileWriter
from tomobench.simulators.world import World

_DELAY_S = 0.8
_LATE_S = 6.0
_UGY_PER = {"n": 1e-3, "m": 1e3, "": 1e6}


class SimulatedCsvExport(FileWriter):
    """It is its own stand-in for the file's path: asking for the path brings the file up to date."""

    faults = ("overflow", "missing row", "extra row", "late row")

    def __init__(self, settings: Mapping[str, Any], world: World) -> None:
        super().__init__(settings, world)
        self.file = self.folder / "dose.csv"
        self._unit: str = settings.get("unit") or "mGy"
        self._pulses_seen = len(world.tube.pulses)
        self._waiting: list[tuple[float, str]] = []
        self._append("Exposure", settings.get("column", "dose"), settings.get("unit_column", "unit"))

    def __fspath__(self) -> str:
        self.catch_up()
        return str(self.file)

    def stand_in(self, kind: str) -> Any:
        return self if kind == "file" else super().stand_in(kind)

    def serve(self, lock: AbstractContextManager[Any]) -> dict[str, Any]:
        """Write in real time. Returns the keys by which a bench file reaches it."""
        self.keep_up(lock)
        return {"file": str(self.file)}

    def catch_up(self) -> None:
        pulses = self.world.tube.pulses
        for pulse in pulses[self._pulses_seen : len(pulses) - self.world.tube.is_on]:
            self._pulses_seen += 1
            reading = self.world.probe_kerma_ugy(pulse.start_s, pulse.end_s + 1e-3)
            text = "OL" if self.strikes("overflow") else f"{reading / self._ugy_per_unit:.4E}"
            due_s = pulse.end_s + (_LATE_S if self.strikes("late row") else _DELAY_S)
            self._waiting += [(due_s, text)] * (1 + self.strikes("extra row") - self.strikes("missing row"))
        while self._waiting and self._waiting[0][0] <= self.clock.now():
            self._append(self._pulses_seen, self._waiting.pop(0)[1], self._unit)

    @property
    def _ugy_per_unit(self) -> float:
        unit = self._unit.strip().lower()
        prefix = unit.removesuffix("gy").removesuffix("r")
        return _UGY_PER.get(prefix, 1.0) * (UGY_PER_MR / 1e3 if unit.endswith("r") else 1.0)

    def _append(self, *cells: object) -> None:
        with self.file.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(cells)
