"""Making a session from another program's files, so that every analysis needs nothing else."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from tomobench.core.apparatus import Apparatus
from tomobench.core.arrays import Floats, Integers, Pixels
from tomobench.core.errors import InputError
from tomobench.core.formats import RawLayout, Stack
from tomobench.core.geometry import Distance, Geometry, Offset, Pitch
from tomobench.core.progress import Progress, silent
from tomobench.core.session import (
    FrameKind,
    FrameRecord,
    Header,
    SeriesLayout,
    Session,
    SessionWriter,
    Use,
    open_session,
)
from tomobench.core.settings import Settings, validated
from tomobench.core.tables import read_angles
from tomobench.core.threads import thread_map
from tomobench.studies.importing.files import gather_stacks
from tomobench.studies.importing.sheet import Sheet, read_sheet

Files: TypeAlias = str | Path | Sequence[str | Path]

_SAME_ANGLE_DEG = 0.05
_STEADY_DOSE = 0.2


class Declared(Settings):
    """What the files do not say. A value here overrules both the files and a bench file."""

    series: str = Field(default="imported", pattern=r"^\w[\w-]{0,60}$")
    pitch_mm: Pitch | None = None
    sad_mm: Distance | None = None
    sdd_mm: Distance | None = None
    row_offset_mm: Offset | None = None
    column_offset_mm: Offset | None = None
    kv: float | None = Field(default=None, ge=1, le=25_000)
    views: PositiveInt | None = None
    """The frames in each realization, where the angles do not tell."""
    flat_kerma_ugy: float | None = Field(default=None, ge=1e-6, le=10**9)
    no_darks: bool = False
    """The frames have no offset, so flats alone correct them."""


@dataclass(frozen=True)
class _Frames:
    """Some frames of a stack, and the fields of their records."""

    kind: FrameKind
    stack: Stack
    numbers: Integers
    fields: Mapping[str, Floats]


def import_session(
    files: Files,
    out: str | Path,
    *,
    darks: Files = (),
    flats: Files = (),
    table: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, str] | None = None,
    angles_deg: ArrayLike | str | Path | None = None,
    bench: str | Path | None = None,
    raw: RawLayout | None = None,
    progress: Progress = silent,
    **facts: Any,
) -> Session:
    """Copy projections, darks and flats into a new session. `facts` are the fields of `Declared`.

    Darks and flats that are named so among `files` are found by themselves. With neither, the pixels are taken as
    ready for use. `table` is a spreadsheet of angles and doses, and `angles_deg` a list or a file of angles.
    """
    declared = validated(Declared, {key: value for key, value in facts.items() if value is not None}, "import")
    if table is None and (columns or where):
        raise InputError("--column and --where apply to a spreadsheet. Give it with --table.")
    sheet = None if table is None else read_sheet(Path(table), columns or {}, where or {})
    stack, dark_stacks, flat_stacks = gather_stacks(
        _paths(files), _paths(darks), _paths(flats), raw, no_darks=declared.no_darks
    )
    stack = _in_realizations(stack, declared.views)
    apparatus = None if bench is None else _apparatus(bench, stack, declared)
    projections = _projections(stack, sheet, angles_deg, selecting=bool(where))
    if apparatus and "angle_deg" in projections.fields:
        views_deg = np.vectorize(apparatus.geometry.view_angle_deg)(projections.fields["angle_deg"])
        projections = replace(projections, fields={**projections.fields, "angle_deg": views_deg})
    groups = [_Frames(FrameKind.DARK, one, np.arange(len(one.frames)), {}) for one in dark_stacks]
    groups += [_flats(one, sheet, projections, declared) for one in flat_stacks]
    order = _arranged(projections, declared.views)
    header = _header(_paths(files)[0], projections, groups, order, declared, apparatus)
    flips = apparatus.geometry.flips if apparatus else (slice(None), slice(None))
    _write(Path(out), header, [*groups, projections], order, flips, progress)
    return open_session(out)


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))


def _in_realizations(stack: Stack, views: int | None) -> Stack:
    if views is None:
        return stack
    frames = stack.frames
    if len(frames) % views:
        raise InputError(f"{len(frames)} projections do not make whole realizations of {views} views. Check --views.")
    return replace(stack, pixels=frames[np.arange(len(frames)).reshape(-1, views)])


def _apparatus(bench: str | Path, stack: Stack, declared: Declared) -> Apparatus:
    """The geometry, beam and panel of a bench file, which need not describe any device."""
    from tomobench.acquisition.bench import BUNDLED_BENCHES
    from tomobench.core.documents import read_document

    tables = read_document(bench, BUNDLED_BENCHES)
    wanted = {key: table for key, table in tables.items() if key.lower() in ("geometry", "beam", "panel")}
    apparatus = validated(Apparatus, wanted, str(bench))
    panel, pitch_mm, shape = apparatus.panel, declared.pitch_mm or stack.pitch_mm, stack.frames.image_shape
    if not (math.isclose(pitch_mm, panel.frame_pitch_mm, rel_tol=1e-3) if pitch_mm else shape == panel.frame_shape):
        raise InputError(
            f"The frames ({shape}, pitch {pitch_mm or 'unknown'}) do not match the panel of {bench} "
            f"({panel.frame_shape}, pitch {panel.frame_pitch_mm:g} mm). Correct its size or binning; or, for a crop, "
            f"confirm the pitch with --pitch-mm {panel.frame_pitch_mm:g}."
        )
    return apparatus


def _projections(
    stack: Stack, sheet: Sheet | None, angles: ArrayLike | str | Path | None, *, selecting: bool
) -> _Frames:
    numbers = np.arange(len(stack.frames))
    fields = {} if stack.angles_deg is None else {"angle_deg": np.resize(stack.angles_deg, len(numbers))}
    if sheet and "file" in sheet.headings:
        rows = sheet.rows_of(stack)
        if rows.max() < 0 or (rows.min() < 0 and not selecting):
            missing = stack.files[rows.argmin() * len(stack.files) // len(rows)]
            raise InputError(f"{sheet.table.path} has no row for {missing}. Add one, or move that file away.")
        numbers = numbers[rows >= 0]
        fields = {name: values[numbers] for name, values in fields.items()} | sheet.values(rows[numbers])
    elif sheet:
        fields |= sheet.values(_repeated(np.arange(len(sheet.table)), stack, sheet.table.path))
    if angles is not None:
        source = angles if isinstance(angles, str | Path) else "angles_deg"
        fields["angle_deg"] = _repeated(read_angles(angles), stack, source)[numbers]
    return _Frames(FrameKind.PROJECTION, stack, numbers, fields)


def _repeated(values: Pixels, stack: Stack, source: str | Path) -> Pixels:
    """One for each frame, from one for each frame or for each view."""
    count = len(stack.frames)
    if len(values) not in (count, stack.pixels.shape[1] if stack.pixels.ndim == 4 else count):
        raise InputError(
            f"{source} has {len(values)} rows for {count} projections. Give a row for each, in the files' order; or, "
            "if the rows are those of one realization, add --views."
        )
    return np.resize(values, count)


def _flats(stack: Stack, sheet: Sheet | None, projections: _Frames, declared: Declared) -> _Frames:
    """Each projection is scaled to the flats' dose, so where the projections have doses the flats need one."""
    numbers, doses_ugy = np.arange(len(stack.frames)), projections.fields.get("air_kerma_ugy")
    if sheet is None or doses_ugy is None:
        if declared.flat_kerma_ugy:
            raise InputError("--flat-kerma-ugy needs the projections' doses too. Give them with --table.")
        return _Frames(FrameKind.FLAT, stack, numbers, {})
    has_own_files = "file" in sheet.headings and stack.files != projections.stack.files
    if not declared.flat_kerma_ugy and has_own_files and (rows := sheet.rows_of(stack)).min() >= 0:
        return _Frames(FrameKind.FLAT, stack, numbers, sheet.values(rows, only="air_kerma_ugy"))
    usual_ugy = float(np.median(doses_ugy))
    if not declared.flat_kerma_ugy and np.abs(doses_ugy / usual_ugy - 1).max() > _STEADY_DOSE:
        raise InputError(
            f"The projections' doses run from {doses_ugy.min():g} to {doses_ugy.max():g} uGy, so the flats' dose is "
            f"needed to correct them. Give --flat-kerma-ugy, or a row for each flat in {sheet.table.path}."
        )
    kerma_ugy = np.full(len(numbers), declared.flat_kerma_ugy or usual_ugy)
    return _Frames(FrameKind.FLAT, stack, numbers, {"air_kerma_ugy": kerma_ugy})


def _arranged(projections: _Frames, views: int | None) -> Integers:
    """The projections as `[realization, view]`: the nth frame at an angle belongs to the nth realization."""
    count, angles_deg = len(projections.numbers), projections.fields.get("angle_deg")
    if angles_deg is None:
        if projections.stack.pixels.ndim == 4 and projections.stack.pixels.shape[1] > 1:
            raise InputError("Several views need their angles. Give them with --angles-deg or --table.")
        return np.arange(count)[:, np.newaxis]
    if views and count % views == 0 and np.ptp(angles_deg.reshape(-1, views), axis=0).max() <= 2 * _SAME_ANGLE_DEG:
        return np.arange(count).reshape(-1, views)
    ordered = np.sort(angles_deg)
    starts = ordered[np.diff(ordered, prepend=-np.inf) > _SAME_ANGLE_DEG]
    view = np.searchsorted(starts, angles_deg, side="right") - 1
    if (angles_deg - starts[view]).max() > 2 * _SAME_ANGLE_DEG:  # very fine steps, not one angle read back twice
        starts, view = np.unique(angles_deg, return_inverse=True)
    repeats = np.bincount(view)
    if repeats.min() < repeats.max():
        raise InputError(
            f"There are {repeats.max()} frames at {starts[repeats.argmax()]:g} degrees but {repeats.min()} at "
            f"{starts[repeats.argmin()]:g}, so they do not make whole realizations. Leave the odd ones out; or, if "
            f"they are all one scan, add --views {count}."
        )
    order = np.argsort(view, kind="stable").reshape(len(starts), -1).T
    return order[:, np.argsort(order[0])]


def _header(
    source: Path,
    projections: _Frames,
    others: list[_Frames],
    order: Integers,
    declared: Declared,
    apparatus: Apparatus | None,
) -> Header:
    stack, fields = projections.stack, projections.fields
    known = {key: getattr(stack, key) for key in ("pitch_mm", "sad_mm", "sdd_mm") if getattr(stack, key)}
    known |= apparatus.frame_geometry.model_dump() if apparatus else {}
    given = declared.model_dump(include=set(Geometry.model_fields), exclude_none=True)
    known |= given
    has_geometry = set(given) - {"pitch_mm"} or {"pitch_mm", "sad_mm", "sdd_mm"} <= set(known)
    if has_geometry and (missing := [key for key in ("sad_mm", "sdd_mm", "pitch_mm") if key not in known]):
        raise InputError(f"The geometry is incomplete. Add --{missing[0].replace('_', '-')}.")
    layout = SeriesLayout(
        declared.series,
        angles_deg=tuple(fields["angle_deg"][order].mean(axis=0).tolist()) if "angle_deg" in fields else (0.0,),
        realizations=len(order),
        slots=sum(len(group.numbers) for group in (projections, *others)),
        kv=declared.kv or _one_kv(fields.get("kv")) or stack.kv,
    )
    # The one type that holds every value of every file exactly.
    dtype = np.result_type(np.uint8, *(group.stack.pixels.dtype for group in (projections, *others)))
    return Header(
        title=f"Imported from {source.absolute().name}",
        series=(layout,),
        frame_shape=(stack.pixels.shape[-2], stack.pixels.shape[-1]),
        dtype=dtype.name,
        line_integrals=not others,
        pitch_mm=known.get("pitch_mm"),
        geometry=validated(Geometry, known, "import").as_table() if has_geometry else None,
        bench=apparatus.as_table() if apparatus else None,
        declared=("generator", "stage", "probe"),
    )


def _one_kv(kv: Floats | None) -> float | None:
    if kv is not None and np.ptp(kv) > 0.05 * kv.mean():
        raise InputError(f"The projections run from {kv.min():g} to {kv.max():g} kV. Import each kV with --where.")
    return None if kv is None else float(np.median(kv))


def _write(
    out: Path, header: Header, groups: list[_Frames], order: Integers, flips: tuple[slice, slice], progress: Progress
) -> None:
    layout = header.series[0]
    places = {int(index): place for place, index in np.ndenumerate(order)}

    def load(item: tuple[_Frames, int]) -> tuple[Pixels, FrameRecord, list[Use]]:
        group, index = item
        number, frames, files = group.numbers[index], group.stack.frames, group.stack.files
        pixels = np.array(frames[number][flips], dtype=header.dtype)
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            file = files[number * len(files) // len(frames)]
            raise InputError(f"{file} has NaN or infinite pixels. Fill them in, or leave that frame out.")
        fields: dict[str, Any] = {name: float(values[index]) for name, values in group.fields.items()}
        record = FrameRecord(group.kind, **{"kv": layout.kv or math.nan, **fields}, mean_counts=float(pixels.mean()))
        return pixels, record, [Use(layout.name, *(places[index] if group.kind == FrameKind.PROJECTION else ()))]

    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty, and nothing is ever overwritten. Choose another folder.")
    writer = SessionWriter.create(out, header)
    try:
        with writer:
            writer.log("imported", files=[str(file) for group in groups for file in group.stack.files])
            items = ((group, index) for group in groups for index in range(len(group.numbers)))
            with writer.copying():
                for done, frame in enumerate(thread_map(load, items), start=1):
                    writer.store(*frame)
                    progress("Importing", done, layout.slots)
            writer.log("finished")
    except BaseException:
        for path in out.iterdir():  # copies of ours: half an import is of no use
            path.unlink()
        raise
