"""The base of everything that users write in TOML, and plain words for what they got wrong."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from tomobench.core.errors import InputError

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
"""A name that one file gives and another refers to. Its letter case does not matter."""


class Settings(BaseModel):
    """Frozen and finite. Keys and fixed choices may be in any letter case; an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def as_table(self) -> dict[str, Any]:
        """Plain values, as TOML and JSON can hold them."""
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        lowered: dict[str, Any] = {}
        problems: list[InitErrorDetails] = []
        for written, value in table.items():
            key = str(written).lower().replace("-", "_")
            problem = "this key is given twice. Remove one" if key in lowered else cls._key_problem(key, value)
            if problem:
                error = PydanticCustomError("key", "{problem}", {"problem": problem})
                problems.append({"type": error, "loc": (written,), "input": value})
            lowered[key] = cls._as_listed(key, value)
        if problems:
            raise ValidationError.from_exception_data(cls.__name__, problems)
        return lowered

    @classmethod
    def _as_listed(cls, key: str, value: Any) -> Any:
        """One of a key's fixed choices, whatever letter case it was typed in."""
        if not (isinstance(value, str) and key in cls.model_fields):
            return value
        parts = get_args(cls.model_fields[key].annotation)
        choices = (one for part in parts for one in (part, *get_args(part)) if isinstance(one, str))
        return next((choice for choice in choices if choice.lower() == value.lower()), value)

    @classmethod
    def _key_problem(cls, key: str, value: Any) -> str | None:
        if key not in cls.model_fields:
            return None if cls.model_config["extra"] == "allow" else _unknown_key(key, cls.model_fields)
        kind = cls.model_fields[key].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            return f"{str(value).lower()} is not a value for this key. Give a number or a text"
        return None


_Settings = TypeVar("_Settings", bound=Settings)


def validated(kind: type[_Settings], table: Mapping[str, Any], source: str) -> _Settings:
    """Build `kind` from a table, or raise one error that names `source` and every key at fault."""
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {_in_plain_words(one)}" for one in error.errors()[:10])) from None


def choices_hint(word: str, choices: Iterable[str]) -> str:
    """What to write in place of an unknown name."""
    names = sorted(choices)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names) or 'nothing here'}."


def _unknown_key(key: str, known: Iterable[str]) -> str:
    stems = {key, key.rpartition("_")[0]} - {""}
    in_other_units = [name for name in known if name.rpartition("_")[0] in stems]
    if in_other_units:
        return f"unknown key or unit. Write {' or '.join(in_other_units)}, with the value in the unit of that name"
    return f"unknown key. {choices_hint(key, known)}"


def _in_plain_words(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    given = repr(error["input"])[:60]
    match error["type"]:
        case "missing":
            problem = "this key is missing. Add it"
        case "float_parsing" | "int_parsing":
            problem = f"{given} is not a number. Write a plain number with a decimal point; the key's name has the unit"
        case "key" | "value_error":
            problem = error["msg"].removeprefix("Value error, ")
        case _:
            problem = f"{error['msg'].replace('Input', 'the value', 1)}, not {given}"
    return f"{key}: {problem}" if key else problem
