"""A sweep file: what to vary, and how to score it."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, PositiveFloat, StringConstraints, field_validator, model_validator

from tomobench.analysis.cascade import GAUSSIAN_TASKS, TASKS, PowerLaw
from tomobench.analysis.fourier import OBSERVERS, Display
from tomobench.core.documents import Table, beside, locate, read_document
from tomobench.core.settings import Settings, choices_hint, validated
from tomobench.protocols.model import AMOUNT_KEYS

BUNDLED_SWEEPS = Path(__file__).with_name("bundled")
MAX_DESIGNS = 5000
CASCADE_TASKS = TASKS | GAUSSIAN_TASKS

_Material: TypeAlias = Annotated[str, StringConstraints(to_lower=True)]
_Length: TypeAlias = Annotated[float, Field(ge=0.01, le=1000)]


class ByHotelling(Settings):
    """Simulated stirs, scored by the Hotelling SNR, averaged over spheres of several diameters."""

    diameters_mm: tuple[_Length, ...] = Field(default=(1.0, 3.0, 5.0), min_length=1, max_length=50)
    amplitude: float = Field(default=0.01, ge=1e-6, le=10)
    """The line integral through a sphere's centre, in the beam of the protocol and the bench as they stand."""
    lesion: _Material = "glandular"
    displaces: _Material = "adipose"
    """These two say how the contrast changes in another beam."""
    stirs: int = Field(default=16, ge=5, le=10_000)
    field_mm: _Length = 44.0
    """The side of what is simulated. This and the region are measured at the axis, so all panels see the same."""
    region_mm: _Length | None = None

    @property
    def region_side_mm(self) -> float:
        """By default the 37 pixels of Park et al. 2010, or what the largest sphere needs."""
        return self.region_mm or max(6.4, 1.2 * max(self.diameters_mm))

    @property
    def figure_of_merit(self) -> str:
        return f"Hotelling SNR of {', '.join(f'{size:g}' for size in self.diameters_mm)} mm spheres"


class ByCascade(Settings):
    """The cascaded model's d' in the central reconstructed slice."""

    task: str = "small"
    observer: str = "NPWEi"
    lesion: _Material = "water"
    displaces: _Material = "air"
    """These two say how the contrast of the task and of the clutter changes in another beam."""
    clutter: PowerLaw = PowerLaw()
    display: Display = Display()
    voxel_mm: PositiveFloat | None = None
    filter: Literal["hann", "ramp"] = "hann"

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for key, name, known in (("task", self.task, CASCADE_TASKS), ("observer", self.observer, OBSERVERS)):
            if name not in known:
                raise ValueError(f"there is no {key} {name}. {choices_hint(name, known)}")
        return self

    @property
    def figure_of_merit(self) -> str:
        return f"{self.observer} d' of the task {self.task}"


Method: TypeAlias = ByHotelling | ByCascade


class EqualDose(Settings):
    """The total over all views, in the beam of the protocol and the bench as they stand."""

    air_kerma_ugy: PositiveFloat | None = None
    air_kerma_mr: PositiveFloat | None = None
    mas: PositiveFloat | None = None
    at: Literal["entrance", "inside"] = "entrance"
    """Where every design's air kerma is the same: at the phantom's entrance, or averaged over its depth."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if sum(getattr(self, key) is not None for key in AMOUNT_KEYS) != 1:
            raise ValueError(f"give one of {', '.join(AMOUNT_KEYS)}")
        return self


class Sweep(Settings):
    name: str = "sweep"
    protocol: str
    bench: str
    series: str | None = None
    """The one that is varied and scored, where the protocol has several."""
    equal_dose: EqualDose | None = None
    hotelling: ByHotelling | None = None
    cascade: ByCascade | None = None
    fixed: Table = Field(default_factory=dict)
    """Values for every design."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Every combination of these is a design."""
    designs: tuple[Table, ...] = ()
    """Further designs, one by one."""

    @field_validator("fixed", "vary", "designs", mode="before")
    @classmethod
    def _by_dotted_key(cls, tables: Any) -> Any:
        return [_flattened(table) for table in tables] if isinstance(tables, list | tuple) else _flattened(tables)

    @model_validator(mode="after")
    def _is_one_finite_comparison(self) -> Self:
        if self.hotelling and self.cascade:
            raise ValueError("[hotelling] and [cascade] are two ways to score. Keep one")
        count = len(self.designs) + (math.prod(map(len, self.vary.values())) if self.vary else 0)
        if not 1 <= count <= MAX_DESIGNS:
            raise ValueError(f"[vary] and [[designs]] give {count:,} designs. Give 1 to {MAX_DESIGNS:,}")
        for key in itertools.chain(self.fixed, self.vary, *self.designs):
            if self.equal_dose and key.lower().rpartition(".")[2] in (*AMOUNT_KEYS, "isodose"):
                raise ValueError(f"{key} and equal_dose both set the dose. Keep one")
        return self

    @property
    def method(self) -> Method:
        return self.cascade or self.hotelling or ByHotelling()

    @property
    def parameter_sets(self) -> list[Table]:
        grid = itertools.product(*self.vary.values()) if self.vary else ()
        return [*(dict(zip(self.vary, values, strict=True)) for values in grid), *self.designs]


SweepSource: TypeAlias = Sweep | str | Path


def load_sweep(source: SweepSource) -> Sweep:
    """A sweep from a TOML file, or a bundled one by name. Its protocol and bench count from its own folder."""
    if isinstance(source, Sweep):
        return source
    path = locate(source, BUNDLED_SWEEPS)
    found = validated(Sweep, {"name": path.stem} | read_document(source, BUNDLED_SWEEPS), str(source))
    return found.model_copy(update={key: str(beside(path, getattr(found, key))) for key in ("protocol", "bench")})


def _flattened(table: Any) -> Any:
    """TOML turns an unquoted dotted key into nested tables. This turns them back."""
    if not isinstance(table, dict):
        return table
    flat: Table = {}
    for key, value in table.items():
        inner = _flattened(value)
        flat |= {f"{key}.{rest}": item for rest, item in inner.items()} if isinstance(inner, dict) else {key: value}
    return flat
