"""The conditions of `--where`, such as `label=cs.CL` and `date>=2026-01`, and who meets them."""

import calendar
import datetime as dt
import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.options import name_key, suggest
from dharm.readers.dates import iso_date
from dharm.readers.rows import BadValue
from dharm.text.documents import Counts, encodable
from dharm.text.labels import label_key
from dharm.text.schema import Field, Schema

Mask = NDArray[np.bool_]
Span = tuple[Any, Any]  # The first and the last day of a time, or a number twice.

_CONDITION = re.compile(r"([^<>=]+?)\s*(!=|<=|>=|==|=|<|>)\s*(\S.*)", re.DOTALL)
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_QUARTER = re.compile(r"(\d{4})-?q([1-4])")
_WEEK = re.compile(r"(\d{4})-?w(\d\d)")
_SUGGESTIONS = 5
# Whether a document's span lies wholly on the wanted side of the condition's.
_HOLDS: dict[str, Callable[[Span, Span], bool]] = {
    "=": lambda own, asked: asked[0] <= own[0] and own[1] <= asked[1],
    "<": lambda own, asked: own[1] < asked[0],
    "<=": lambda own, asked: own[1] <= asked[1],
    ">": lambda own, asked: own[0] > asked[1],
    ">=": lambda own, asked: own[0] >= asked[0],
}


@dataclass(frozen=True)
class Condition:
    """A comparison of one field with a value. `!=` holds wherever `=` does not."""

    field: Field
    operator: str
    value: str  # A label as it was typed, a number, or an ISO date, week or quarter.

    @classmethod
    def parse(cls, text: str, schema: Schema) -> "Condition":
        if not (match := _CONDITION.fullmatch(encodable(text).strip())):
            raise InputError(
                f"--where: {text!r} is not a condition; write one as label=sport or, in quotes "
                "to keep it from the shell, 'date>=2026-01'"
            )
        field = attribute_named(match[1], schema, "--where")
        operator, value = match[2].replace("==", "="), match[3]
        if field.kind == "time":
            value = _time(value, schema.date_order)
        elif operator not in ("=", "!=") and not _NUMBER.fullmatch(value):
            raise InputError(
                f"--where: {operator} compares times and numbers, and {field.name} is not the "
                f"corpus's --time; use = or != for {value!r}"
            )
        return cls(field, operator, value)

    @property
    def names_label(self) -> bool:
        return self.field.kind != "time" and self.operator in ("=", "!=")

    def mask(self, counts: Counts) -> Mask:
        """Which documents meet it, given their counts of the field."""
        fitting = np.fromiter(map(self._test(), counts.terms.to_pylist()), np.bool_)
        found = np.zeros(len(counts.indptr) - 1, np.bool_)
        entries = np.flatnonzero(fitting[counts.indices])
        found[np.searchsorted(counts.indptr, entries, side="right") - 1] = True
        return ~found if self.operator == "!=" else found

    def _test(self) -> Callable[[str], bool]:
        key, holds = label_key(self.value), _HOLDS[self.operator.removeprefix("!")]
        if self.names_label:
            return lambda term: label_key(term) == key

        def compare(term: str) -> bool:
            if _NUMBER.fullmatch(term) and _NUMBER.fullmatch(key):
                return holds((float(term),) * 2, (float(key),) * 2)
            return self.field.kind == "time" and holds(_days(term), _days(key))

        return compare


@dataclass(frozen=True)
class Filter:
    """Conditions that must all hold. It is cheap to send to workers.

    A document has one category and one time, so several `=` on such a field are alternatives.
    """

    conditions: tuple[Condition, ...] = ()

    @classmethod
    def parse(cls, texts: Iterable[str], schema: Schema) -> "Filter":
        return cls(tuple(Condition.parse(text, schema) for text in texts))

    @property
    def fields(self) -> list[str]:
        """The names of the fields that `mask` needs."""
        return list(dict.fromkeys(condition.field.name for condition in self.conditions))

    def check(self, terms_of: Callable[[str], Iterable[pa.Array]]) -> None:
        """Refuse a label that no document has, and a number that cannot be compared.

        `terms_of` gives a field's values, a shard at a time.
        """
        for condition in self.conditions:
            if condition.names_label:
                _check_label(condition, terms_of(condition.field.name))
            elif _NUMBER.fullmatch(condition.value):
                _check_number(condition, terms_of(condition.field.name))

    def mask(self, fields: Mapping[str, Counts], documents: int) -> Mask:
        """Which of so many documents pass."""
        required: dict[Field | Condition, Mask] = {}
        for condition in self.conditions:
            is_alternative = condition.operator == "=" and condition.field.kind != "tags"
            key = condition.field if is_alternative else condition
            required[key] = condition.mask(fields[condition.field.name]) | required.get(key, False)
        return np.all([np.ones(documents, np.bool_), *required.values()], axis=0)


def attribute_named(name: str, schema: Schema, option: str) -> Field:
    """The category, tags or time that the value of this option names."""
    known = {name_key(field.name): field for field in schema.attribute_fields}
    if found := known.get(name_key(name)):
        return found
    hint = "a column becomes one if --category, --tags or --time names it, as in `dharm ingest`"
    if known:
        hint = f"{suggest(name, [field.name for field in known.values()])} ({hint})"
    raise InputError(f"{option}: the documents have no category, tags or time {name!r}; {hint}")


def _check_number(condition: Condition, shards: Iterable[pa.Array]) -> None:
    are_numbers = (_NUMBER.fullmatch(term) for terms in shards for term in terms.to_pylist())
    if condition.field.kind == "time":
        if float(condition.value) > dt.MAXYEAR and not all(are_numbers):
            raise _not_a_time(condition.value)
    elif not any(are_numbers):
        raise InputError(
            f"--where: {condition.operator} compares times and numbers, and no document's "
            f"{condition.field.name} is a number; use = or !="
        )


def _check_label(condition: Condition, shards: Iterable[pa.Array]) -> None:
    key, labels = label_key(condition.value), dict[str, str]()
    for terms in shards:
        labels |= {label_key(term): term for term in terms.to_pylist()}
        if key in labels:
            return
    within = sorted((other for other in labels if key in other), key=len)
    nearest = dict.fromkeys([*within, *difflib.get_close_matches(key, labels, _SUGGESTIONS)])
    listed = " or ".join(repr(labels[other]) for other in list(nearest)[:_SUGGESTIONS])
    hint = f"did you mean {listed}?" if listed else suggest(condition.value, labels.values())
    raise InputError(
        f"--where: no document has {condition.field.name}={condition.value!r}; "
        + (hint if labels else "that field is empty")
    )


def _time(text: str, date_order: str | None) -> str:
    """The time as a corpus would store it, except that a week or a quarter keeps its length."""
    try:
        stored = iso_date(text.upper() if _WEEK.fullmatch(text.lower()) else text, date_order)
    except BadValue:
        stored = ""
    if not stored:
        raise _not_a_time(text)
    return text if _QUARTER.fullmatch(text.lower()) or _WEEK.fullmatch(text.lower()) else stored


def _not_a_time(text: str) -> InputError:
    return InputError(
        f"--where: {text!r} is not a time; write it as 2026, 2026-Q1, 2026-01 or 2026-01-31"
    )


def _days(time: str) -> Span:
    """The first and the last (year, month, day). Beside a date, a number is a year."""
    if _NUMBER.fullmatch(time):
        return (float(time) // 1, 1, 1), (float(time) // 1, 12, 31)
    if match := _WEEK.fullmatch(time):
        ends = (dt.date.fromisocalendar(int(match[1]), int(match[2]), day) for day in (1, 7))
        monday, sunday = (end.timetuple()[:3] for end in ends)
        return monday, sunday
    if match := _QUARTER.fullmatch(time):
        year, last = int(match[1]), 3 * int(match[2])
        return (year, last - 2, 1), (year, last, calendar.monthrange(year, last)[1])
    year, month, *day = map(int, time.split("-"))
    first, last = day * 2 or (1, calendar.monthrange(year, month)[1])
    return (year, month, first), (year, month, last)
