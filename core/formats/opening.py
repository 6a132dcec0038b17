"""From what a user typed to the reader of its format. Each format's library is imported only when it is needed."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tomobench.core.errors import InputError
from tomobench.core.formats.flat import RAW_ADVICE, RawLayout, read_raw
from tomobench.core.formats.folders import kind_by_name, stack_files
from tomobench.core.formats.stack import Stack, refusing_damage

_SUFFIXES = {
    "his": (".his",),
    "viva": (".seq", ".viv"),
    "tiff": (".tif", ".tiff", ".btf"),
    "dicom": (".dcm", ".dicom", ".ima"),
    "npy": (".npy",),
    "npz": (".npz",),
    "mat": (".mat",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".nx", ".nxs"),
    "raw": (".raw", ".bin", ".img"),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_MODULES = {"his": "flat", "viva": "flat", "npy": "numpy_files", "npz": "numpy_files", "mat": "matlab"}
_CONTAINERS = ("npz", "mat", "hdf5")
_WITH_VARIABLE = re.compile(r"(.+\.\w+):(.+)")
_MAX_FOLDER_DEPTH = 2


def read_stack(source: str | Path | Sequence[Path], *, raw: RawLayout | None = None) -> Stack:
    """Open a file, `file:variable`, a folder, a pattern such as `scan/proj_*.tif`, or a list of files.

    Several files, in natural order, make a new first axis; a folder of folders makes two. Pixels are read when they
    are indexed. `raw` describes raw files, and overrules the header of .his, .seq and .viv files.
    """
    if isinstance(source, str | Path):
        return _read(Path(source), raw, depth=0)
    if not source:
        raise InputError("No files were given. Name an image file or a folder.")
    if len(source) == 1:
        return _read(source[0], raw, depth=0)
    return _read_many(source[0].parent, source, raw, depth=0)


def sorted_by_kind(sources: Sequence[Path]) -> dict[str, list[Path]]:
    """The `projections`, `darks` and `flats` among some paths or in one folder, going by their names."""
    files, subfolders = _contents(sources[0]) if len(sources) == 1 and sources[0].is_dir() else (sources, [])
    kinds: dict[str, list[Path]] = {"projections": [], "darks": [], "flats": []}
    for path in files:
        kinds[kind_by_name(path)].append(path)
    has_loose_projections = bool(kinds["projections"])
    for path in subfolders:
        if kind_by_name(path) != "projections" or not has_loose_projections:
            kinds[kind_by_name(path)].append(path)
    if not kinds["projections"] and (floods := [path for path in kinds["flats"] if "flood" in path.name.lower()]):
        # With nothing else to look at, floods were taken for their noise. They can be their own flats.
        kinds["projections"] = floods
        others = [path for path in kinds["flats"] if path not in floods]
        kinds["flats"] = others or (floods if kinds["darks"] else [])
    is_mixed = sum(map(bool, kinds.values())) > 1
    return kinds if is_mixed else {"projections": list(sources), "darks": [], "flats": []}


def _read(path: Path, raw: RawLayout | None, *, depth: int) -> Stack:
    # Unlike Path.is_dir and Path.exists, these take a name that Windows forbids as simply not there.
    if os.path.isdir(path):  # noqa: PTH112
        return _read_many(path, _images_in(path, depth), raw, depth=depth)
    if os.path.isfile(path):  # noqa: PTH113
        return _read_file(path, None, raw)
    named = _WITH_VARIABLE.fullmatch(str(path))
    if named and os.path.isfile(named[1]):  # noqa: PTH113
        return _read_file(Path(named[1]), named[2].replace("\\", "/"), raw)
    matches = [Path(match) for match in glob.glob(str(path).replace("[", "[[]"))]  # noqa: PTH207
    if not matches:
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    return _read_many(path, matches, raw, depth=depth)


def _read_many(source: Path, paths: Iterable[Path], raw: RawLayout | None, *, depth: int) -> Stack:
    from natsort import natsorted, ns

    ordered = natsorted(paths, alg=ns.PATH | ns.IGNORECASE)
    if len(ordered) == 1:
        return _read(ordered[0], raw, depth=depth + 1)
    return stack_files(source, ordered, lambda path: _read(path, raw, depth=depth + 1))


def _images_in(folder: Path, depth: int) -> list[Path]:
    """Its image files, or else its folders."""
    files, subfolders = _contents(folder)
    examples = {name: path for path, name in files.items()}
    if len(examples) > 1:
        names = [path.name for path in examples.values()]
        raise InputError(
            f"{folder} holds images in several formats ({', '.join(names)}). "
            f'Pick one with a pattern, as in "{folder / "*"}{Path(names[0]).suffix}".'
        )
    found = list(files) or (subfolders if depth < _MAX_FOLDER_DEPTH else [])
    if not found:
        raise InputError(f"{folder} holds no image files. Give a folder with any of: {', '.join(_FORMATS)}.")
    return found


def _contents(folder: Path) -> tuple[dict[Path, str], list[Path]]:
    """The format of each image file, and the folders. Notes, spreadsheets and hidden files are passed over."""
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "DICOMDIR")
    files = {path: name for path in visible if path.is_file() and (name := _format_of(path))}
    return files, [path for path in visible if path.is_dir()]


def _format_of(path: Path) -> str | None:
    known = _FORMATS.get(path.suffix.lower())
    if known not in (None, "raw"):
        return known
    with refusing_damage(path), path.open("rb") as file:  # DICOM files often have no suffix, or any
        return "dicom" if file.read(132)[128:] == b"DICM" else known


def _read_file(path: Path, variable: str | None, raw: RawLayout | None) -> Stack:
    name = _format_of(path) or "raw"
    if variable is not None and name not in _CONTAINERS:
        raise InputError(f"{path} has no named arrays. Leave out :{variable}.")
    with refusing_damage(path):
        if raw is not None and name in ("raw", "his", "viva"):
            stack = read_raw(path, raw)
        elif name == "raw":
            known = ", ".join(suffix for suffix in _FORMATS if suffix not in _SUFFIXES["raw"])
            raise InputError(f"{path} is not in a format that describes itself ({known}). If it is raw, {RAW_ADVICE}.")
        else:
            reader = getattr(import_module(f"{__package__}.{_MODULES.get(name, name)}"), f"read_{name}")
            stack = reader(path, variable) if name in _CONTAINERS else reader(path)
    return replace(stack, files=(path,))
