"""What is asked of a reader, and the rows that it yields, with values as the file has them."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dharm.text.documents import encodable
from dharm.text.schema import Schema, column_key

BATCH_RECORDS, BATCH_CHARACTERS = 1024, 1 << 20

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Bag:
    """Words that another tool has counted. A word may come more than once."""

    words: list[str]
    counts: NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class NumberedBag:
    """The same, with each word's number in place of the word."""

    numbers: NDArray[np.int64]
    counts: NDArray[np.float64]


class BadValue(Exception):
    """A record or a value cannot be read. Whoever catches this adds the file and the line."""


@dataclass(frozen=True)
class Request:
    """The columns that are wanted of each record."""

    schema: Schema
    required: tuple[str, ...] = ()  # the keys of those that a file must have

    @cached_property
    def keys(self) -> list[str]:
        return [*self.schema.named_keys, "id", "title"]

    def to_read(self, names: Sequence[str]) -> list[str]:
        """The columns that are wanted, or hold something that is.

        Where the text is missing it is the first few, which show what to suggest.
        """

        def holding(keys: list[str]) -> list[str]:
            paths = [key + "." for key in keys]
            return [n for n in names if any(p.startswith(column_key(n) + ".") for p in paths)]

        chosen = holding(self.keys) if holding(self.schema.content_keys) else names[:30]
        return list(dict.fromkeys(chosen))


class Rows(NamedTuple):
    """Some records of a file, with their columns' names and values as the file has them."""

    places: Sequence[int]  # the line, or the number, of each record
    names: Sequence[str]
    column: Callable[[int], list[Any]]  # by its position in `names`; made only when asked for


def batches(
    records: Iterable[tuple[int, int, Item]], full: int = 0
) -> Iterator[tuple[list[int], list[Item]]]:
    """From the place, size and content of each record to the places and contents of a few."""
    places, items, total = [], [], 0
    for place, size, item in records:
        places.append(place)
        items.append(item)
        if (total := total + size) >= (full or BATCH_CHARACTERS) or len(items) == BATCH_RECORDS:
            yield places, items
            places, items, total = [], [], 0
    if items:
        yield places, items


def rows_of_objects(places: Sequence[int], objects: Sequence[Mapping[str, Any]]) -> Rows:
    """An object may leave keys out. Of "Text" and "text", the one in small letters counts."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, objects)))):
        key = column_key(str(name))
        spellings.setdefault(key, []).insert(0 if name == key else len(spellings[key]), name)
    groups = list(spellings.values())

    def column(position: int) -> list[Any]:
        if len(names := groups[position]) == 1:
            return [one.get(names[0]) for one in objects]
        return [next((one[name] for name in names if name in one), None) for one in objects]

    return Rows(places, [str(names[0]) for names in groups], column)


def batches_of_objects(objects: Iterable[tuple[int, int, Mapping[str, Any]]]) -> Iterator[Rows]:
    """From the place, size and content of each."""
    return (rows_of_objects(*batch) for batch in batches(objects))


def names_text(schema: Schema, names: Iterable[str]) -> bool:
    """Whether any of these is the name of a column of text."""
    return not set(schema.content_keys).isdisjoint(map(column_key, names))


def columns_at(rows: Rows, key: str, through_lists: bool = False) -> list[list[Any]]:
    """The columns with this key, or else the values at a dotted path such as data.body."""
    keys = list(map(column_key, rows.names))
    if key in keys:
        return [rows.column(n) for n, own in enumerate(keys) if own == key]
    for n, own in enumerate(keys):
        if key.startswith(own + "."):
            values, rest = rows.column(n), key[len(own) + 1 :]
            if through_lists and any(isinstance(value, list) for value in values):
                found = [_within(v if isinstance(v, list) else [v], rest, True) for v in values]
                return [[[v for one in some for v in one] for some in found]] if any(found) else []
            return _within(values, rest, through_lists)
    return []


def _within(values: list[Any], key: str, through_lists: bool) -> list[list[Any]]:
    objects = [value if isinstance(value, Mapping) else {} for value in values]
    return columns_at(rows_of_objects((), objects), key, through_lists)


def as_text(value: Any) -> str:
    """One value as text, empty if it is missing."""
    if isinstance(value, list | tuple | np.ndarray) and len(value) < 2:
        value = value[0] if len(value) else None
    match value:
        case str():
            return encodable(value)
        case None:
            return ""
        case bool() | np.bool_():
            return str(value).lower()
        case bytes():
            return value.decode(errors="replace")
        case float() if value.is_integer() and abs(value) < 1e16:
            return str(int(value))  # A column of whole numbers with a gap is stored as floats.
        case dt.datetime() if str(value) != "NaT":
            return str(value).removesuffix(" 00:00:00")
        case Bag():
            return " ".join(value.words)
        case list() | tuple() | np.ndarray():
            raise BadValue("there is a list where one value belongs; --tags reads several labels")
        case Mapping():
            example = f", as in NAME.{next(iter(value))}" if value else ""
            raise BadValue(f"there is an object where text belongs; name a key in it{example}")
    return "" if str(value) in ("nan", "<NA>", "NaT") else str(value)
