"""A probe whose own program adds a row to a CSV file for each exposure."""

import os
from dataclasses import replace
from pathlib import Path

from pydantic import Field, field_validator

from tomobench.acquisition.drivers.kerma_text import ugy_per
from tomobench.acquisition.hardware_settings import required_path
from tomobench.acquisition.roles import DeviceSettings, Probe
from tomobench.core.errors import DeviceError, ExposureSpoiled, InputError
from tomobench.core.tables import TextTable, read_table

_DEVICE = "probe (CSV export)"
_QUIET_S = 0.25  # a row that is still being written could be cut off inside its number
_PATIENCE = 4


class CsvProbeSettings(DeviceSettings):
    file: str | None = None
    column: str = "dose"
    """The heading of the air kerma."""
    unit_column: str = "unit"
    unit: str | None = None
    """The unit of every row, for a file with no column of units."""
    delay_s: float = Field(default=3.0, ge=0.5, le=120)
    """The longest that the program takes to add a row."""

    @field_validator("unit")
    @classmethod
    def _is_a_unit(cls, unit: str) -> str:
        if unit is not None:
            ugy_per(unit)
        return unit


class _ExportPort:
    def __init__(self, file: os.PathLike[str], settings: CsvProbeSettings) -> None:
        self._file, self._unit = file, settings.unit
        self._columns = {"dose": settings.column} | ({} if settings.unit else {"unit": settings.unit_column})
        self._old: list[str] = []
        if not Path(file).parent.is_dir():
            raise InputError(f"{_DEVICE}: the folder of {Path(file)} does not exist. Correct file in the bench file.")

    def size(self) -> int:
        path = Path(self._file)
        return path.stat().st_size if path.is_file() else 0

    def pass_over_all(self) -> None:
        self._old = self._readings()

    def new_rows(self) -> int:
        readings = self._readings()
        if readings[: len(self._old)] != self._old:
            raise ExposureSpoiled(
                f"{_DEVICE}: the file's earlier rows changed. Have the program add each reading at the end, with no "
                "total or summary below it."
            )
        return len(readings) - len(self._old)

    def last_ugy(self) -> float:
        table = self._table()
        if not _is_a_number(table.cells["dose"][-1]):
            problem = table.error(-1, "dose", "is not a plain number. Check the meter's range and its export.")
            raise ExposureSpoiled(f"{_DEVICE}: {problem}")
        # Earlier readings show what the decimal mark is; earlier overflows must not count against this one.
        rows = [row for row, text in enumerate(table.cells["dose"]) if _is_a_number(text)]
        cells = {"dose": [table.cells["dose"][row] for row in rows]}
        try:
            value = replace(table, lines=[table.lines[row] for row in rows], cells=cells).numbers("dose")[-1]
            return float(value) * ugy_per(self._unit or table.cells["unit"][-1])
        except ValueError as error:
            raise DeviceError(f"{_DEVICE}: {str(error).removesuffix('.')}.") from None

    def close(self) -> None:
        """The file is open only while it is read."""

    def _readings(self) -> list[str]:
        """A program may not create the file until it has one."""
        return list(self._table().cells["dose"]) if self.size() else []

    def _table(self) -> TextTable:
        try:
            return read_table(Path(self._file), list(self._columns), columns=self._columns, may_be_empty=True)
        except (InputError, OSError) as error:
            raise DeviceError(
                f"{_DEVICE}: {str(error).partition(' Rename one, or say')[0]} "
                "Check file, column, and unit or unit_column, in the bench file."
            ) from None


class CsvProbe(Probe[CsvProbeSettings]):
    settings_type = CsvProbeSettings
    _port: _ExportPort

    def connect(self) -> str:
        self._port = self.wiring.port("file", self._open)
        self.start()
        return f"CSV export, column {self.settings.column}"

    def start(self) -> None:
        self._port.pass_over_all()

    def read_ugy(self) -> float:
        # The whole delay, since the first row to come may belong to an earlier shot, such as a warm-up.
        new_rows = self._new_rows_after(self.settings.delay_s)
        if new_rows == 1:
            return self._port.last_ugy()
        # Let any late row land now, where the next exposure cannot take it for its own.
        is_late = self._new_rows_after(_PATIENCE * self.settings.delay_s) > new_rows
        remedy = "Raise delay_s" if is_late else "Check that the program is measuring, and adds one row an exposure"
        raise ExposureSpoiled(
            f"{_DEVICE}: the file gained {new_rows} rows, not 1, within {self.settings.delay_s:g} s. {remedy}."
        )

    def _open(self) -> _ExportPort:
        file = self.wiring.hardware("file", lambda: required_path(self.settings.file, "file", _DEVICE, r"D:\dose.csv"))
        return _ExportPort(file, self.settings)

    def _new_rows_after(self, seconds: float) -> int:
        self.clock.sleep(seconds - _QUIET_S)
        for _ in range(round(_PATIENCE * self.settings.delay_s / _QUIET_S)):
            size = self._port.size()
            self.clock.sleep(_QUIET_S)
            if self._port.size() == size:
                return self._port.new_rows()
        raise DeviceError(f"{_DEVICE}: the file keeps growing. Set the program to add one row for each exposure.")


def _is_a_number(text: str) -> bool:
    return any(map(str.isdigit, text)) and not text.strip("0123456789+-.,eE")
