"""Settings that reach hardware have no default, and only a real bench needs them."""

from pathlib import Path

from tomobench.core.errors import InputError


def required(value: str | None, key: str, device: str, example: str) -> str:
    if not value:
        raise InputError(f"{device}: {key} is missing from the bench file. Add it, as in {key} = '{example}'.")
    return value


def required_path(value: str | None, key: str, device: str, example: str) -> Path:
    """A full path, so that a run resumed from another folder finds the same place."""
    path = Path(required(value, key, device, example)).expanduser()
    if not path.is_absolute():
        raise InputError(f"{device}: {key} = '{value}' is not a full path. Write it in full, as in '{example}'.")
    return path
