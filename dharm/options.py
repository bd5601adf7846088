"""Declare an option once, as a dataclass field, for the command line and the Python API."""

import dataclasses
import difflib
import math
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dharm.errors import InputError

MOST_NAMES = 20


@dataclass(frozen=True)
class Option:
    """What a field's type does not say: its help and the values that it allows."""

    help: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    least: float | None = None
    above: float | None = None
    most: float | None = None


def option(default: Any, help: str, **details: Any) -> Any:
    """A field of a `Settings` class. `details` are the other fields of `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(help, **details)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def name_key(name: str) -> str:
    """Names of columns and fields are the same if they have the same key."""
    return name.strip().casefold()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a list."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    listed = ", ".join(names[:MOST_NAMES]) + (", …" if len(names) > MOST_NAMES else "")
    return f"did you mean {close[0]!r}?" if close else f"choose from: {listed}"


@dataclass(frozen=True)
class Settings:
    """Base of the settings classes: checks and normalises every option when one is made.

    An option is a bool, int, float or str, or a tuple of one of them, and may allow None.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field, getattr(self, field.name))
            object.__setattr__(self, field.name, value)


def value_type(field: dataclasses.Field[Any]) -> tuple[type, bool]:
    """The type of an option's single values, and whether it takes several."""
    kind: Any = field.type
    if isinstance(kind, types.UnionType):
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is tuple:
        return typing.get_args(kind)[0], True
    return kind, False


def build(options: Mapping[str, Any], *classes: type[Settings]) -> tuple[Any, ...]:
    """Deal keyword options out to the classes that declare them, and make one of each."""
    names = [[field.name for field in dataclasses.fields(cls)] for cls in classes]
    known = {name for group in names for name in group}
    for name in sorted(options.keys() - known):
        raise InputError(f"unknown option {name!r}; {suggest(name, known)}")
    return tuple(
        cls(**{name: options[name] for name in group if name in options})
        for cls, group in zip(classes, names, strict=True)
    )


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    if value is None:
        return field.default
    kind, several = value_type(field)
    if not several:
        return _checked_one(field, kind, value)
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(_checked_one(field, kind, one) for one in values)


def _checked_one(field: dataclasses.Field[Any], kind: type, value: Any) -> Any:
    details: Option = field.metadata["option"]

    def refuse(wanted: str) -> InputError:
        return InputError(f"{flag(field.name)} must be {wanted}, not {value!r}")

    if kind is str:
        value = value.__fspath__() if hasattr(value, "__fspath__") else value
        if not isinstance(value, str):
            raise refuse("text")
        if details.choices and value not in details.choices:
            raise refuse("one of " + ", ".join(details.choices))
        return value
    if kind is bool:
        if value not in (True, False):
            raise refuse("true or false")
        return bool(value)
    wanted = numbers.Integral if kind is int else numbers.Real
    if isinstance(value, bool) or not isinstance(value, wanted) or not math.isfinite(value):
        raise refuse("a whole number" if kind is int else "a finite number")
    number = kind(value)
    if details.least is not None and number < details.least:
        raise refuse(f"at least {details.least:g}")
    if details.above is not None and number <= details.above:
        raise refuse(f"above {details.above:g}")
    if details.most is not None and number > details.most:
        raise refuse(f"at most {details.most:g}")
    return number
