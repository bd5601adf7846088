"""Declare an option once, for the command line, the job file and Python.

An option is a field of a `Settings` class, which holds its type, default, help and limits. The
command line and the job file read the fields. A public function also names the option in its `def`,
where editors and type checkers can see it; tests/test_keywords.py prints any line that is missing.
"""

import dataclasses
import difflib
import functools
import inspect
import math
import numbers
import re
import textwrap
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, Self, TypeVar

from dharm.errors import InputError
from dharm.system.bars import clock

MOST_NAMES = 20
MOST_TOPICS = 20_000  # Their tree takes time in proportion to their square.

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Option:
    """What a field's type does not say: its help and the values that it allows."""

    help: str
    metavar: str | None = None
    choices: tuple[str, ...] = ()  # For a number, the words that may stand in its place.
    least: float | None = None
    above: float | None = None
    most: float | None = None


def option(default: Any, help: str, **details: Any) -> Any:
    """A field of a `Settings` class. `details` are the other fields of `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(help, **details)})


def flag(name: str) -> str:
    """An option's name on the command line."""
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

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The settings that a function's keywords give. Those of other classes are passed over."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: keywords[name] for name in names if name in keywords})


def value_type(field: dataclasses.Field[Any]) -> tuple[type, bool]:
    """The type of an option's single values, and whether it takes several."""
    kind: Any = field.type
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is tuple:
        return typing.get_args(kind)[0], True
    return kind, False


def help_of(field: dataclasses.Field[Any]) -> str:
    """An option's help, with its default unless that goes without saying."""
    text = field.metadata["option"].help
    plain = field.default in (None, ()) or field.type is bool or "default" in text
    return text if plain else f"{text} (default: {field.default})"


def build(options: Mapping[str, Any], *classes: type[Settings]) -> tuple[Any, ...]:
    """One of each class, from options that must all belong to one of them."""
    known = _fields_of(classes)
    for name in sorted(options.keys() - known):
        raise _unknown(name, known)
    return tuple(cls.among(options) for cls in classes)


def public(
    *classes: type[Settings],
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Decorate a public function whose keywords are options of these classes.

    Its docstring gains each option's help and limits, and a keyword that it lacks raises
    `InputError` with a suggestion. A function takes only some of a class's options where a trained
    model has fixed the others.
    """
    fields = _fields_of(classes)

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        names = [name for name in inspect.signature(function).parameters if name != "self"]

        @functools.wraps(function)
        def checked(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            for name in sorted(keywords.keys() - names):
                if name in fields:
                    raise InputError(f"{flag(name)} cannot be changed: the model has its own")
                raise _unknown(name, names)
            with clock():
                return function(*args, **keywords)

        if entries := [_entry(fields[name]) for name in names if name in fields]:
            prose = inspect.getdoc(function) or ""
            checked.__doc__ = "\n".join([prose, "", "Parameters", "----------", *entries])
        vars(checked)["settings"] = classes
        return checked

    return decorate


def _fields_of(classes: Iterable[type[Settings]]) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for cls in classes for field in dataclasses.fields(cls)}


def _unknown(name: str, known: Iterable[str]) -> InputError:
    return InputError(f"unknown option {name!r}; {suggest(name, known)}")


def _entry(field: dataclasses.Field[Any]) -> str:
    """An option in a docstring, where other options go by their keywords."""
    details, (kind, several) = field.metadata["option"], value_type(field)
    limits = {"at least": details.least, "above": details.above, "at most": details.most}
    typed = [] if kind is str and details.choices else [kind.__name__]
    allowed = [" or ".join([*typed, *map(repr, details.choices)])]
    allowed += [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
    allowed += ["or a list of them"] if several else []
    text = re.sub(r"--([a-z-]+)", lambda m: f"`{m[1].replace('-', '_')}`", help_of(field))
    lines = textwrap.wrap(f"{text[0].upper()}{text[1:]}.", 84)
    return "\n    ".join([f"{field.name} : {', '.join(allowed)}", *lines])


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
    if isinstance(value, str) and value in details.choices:
        return value
    wanted = numbers.Integral if kind is int else numbers.Real
    name = "a whole number" if kind is int else "a finite number"
    if isinstance(value, bool) or not isinstance(value, wanted) or not math.isfinite(value):
        raise refuse(" or ".join([name, *details.choices]))
    number = kind(value)
    if details.least is not None and number < details.least:
        raise refuse(f"at least {details.least:g}")
    if details.above is not None and number <= details.above:
        raise refuse(f"above {details.above:g}")
    if details.most is not None and number > details.most:
        raise refuse(f"at most {details.most:g}")
    return number
