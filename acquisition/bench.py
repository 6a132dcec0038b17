"""A bench file: the apparatus, its limits, and a driver for each role."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator

from tomobench.acquisition.catalogue import ROLES, driver_class, driver_names
from tomobench.acquisition.limits import Limits
from tomobench.acquisition.roles import DetectorSettings, DeviceSettings, GeneratorSettings, StageSettings
from tomobench.core.apparatus import Apparatus
from tomobench.core.documents import Overrides, Table, beside, locate, overridden, read_document
from tomobench.core.phantom import BUNDLED_PHANTOMS
from tomobench.core.settings import validated

BUNDLED_BENCHES = Path(__file__).with_name("benches")
_BY_HAND: Any = {"driver": "operator"}


class Bench(Apparatus):
    name: str = "bench"
    limits: Limits
    generator: SerializeAsAny[GeneratorSettings]
    detector: SerializeAsAny[DetectorSettings]
    probe: SerializeAsAny[DeviceSettings]
    stage: SerializeAsAny[StageSettings] = Field(default=_BY_HAND, validate_default=True)
    stirrer: SerializeAsAny[DeviceSettings] = Field(default=_BY_HAND, validate_default=True)
    simulation: dict[str, Any] | None = None
    """With this table, even an empty one, every device is simulated and no hardware is touched."""
    simulated: bool = False
    """For a bench without that table whose addresses lead to simulators: its sessions are labelled simulated."""

    @field_validator(*ROLES, mode="before")
    @classmethod
    def _settings_of_its_driver(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, Mapping):
            return table
        role = str(info.field_name)
        name = next((value for key, value in table.items() if key.lower() == "driver"), None)
        if not isinstance(name, str):
            raise ValueError(f'add driver = "..." with one of: {", ".join(driver_names(role))}')
        others = {key: value for key, value in table.items() if key.lower() != "driver"}
        return driver_class(role, name.lower()).settings_type.model_validate({"driver": name.lower(), **others})

    @property
    def devices(self) -> dict[str, DeviceSettings]:
        """By role, the generator first."""
        return {role: getattr(self, role) for role in ROLES}

    @property
    def is_simulated(self) -> bool:
        return self.simulated or self.simulation is not None


BenchSource: TypeAlias = Bench | str | Path


def load_bench(source: BenchSource, overrides: Overrides | None = None) -> Bench:
    """Read a bench file or a bundled bench. `overrides` sets fields by dotted key, as in `{"panel.binning": 2}`."""
    if isinstance(source, Bench):
        return validated(Bench, overridden(source.as_table(), overrides), source.name) if overrides else source
    path = locate(source, BUNDLED_BENCHES).absolute()
    table = _with_phantoms({"name": path.stem} | read_document(source, BUNDLED_BENCHES), path)
    return validated(Bench, _with_phantoms(overridden(table, overrides), path), str(source))


def _with_phantoms(table: Table, path: Path) -> Table:
    """A phantom may be given by bundled name or file; the session then carries its whole description."""
    key = next((key for key in table if key.lower() == "phantoms" and isinstance(table[key], dict)), None)
    if key is None:
        return table
    described = {
        name: read_document(beside(path, phantom), BUNDLED_PHANTOMS) if isinstance(phantom, str) else phantom
        for name, phantom in table[key].items()
    }
    return {**table, key: described}
