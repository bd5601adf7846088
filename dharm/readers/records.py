"""What a reader of tables or texts gives, and how a record's values become text."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.options import name_key
from dharm.text.documents import encodable
from dharm.text.schema import Schema

# A record's values by the `name_key` of their columns: text, a list, mapping, bool, Bag or None.
Values = dict[str, Any]
# Keys that no column can have. Plain text has no columns, and gives its values under these.
WHOLE_TEXT, FILE_NAME = " text", " name"
LABEL = "label"  # the column of the labels that another tool's format carries
_MOST_COLUMNS_TRIED = 30


class Record(NamedTuple):
    line: int  # where it starts, from 1
    size: int  # about its length in characters
    payload: Any  # what the format's `parse` turns into Values, on a worker


@dataclass(frozen=True, slots=True)
class Bag:
    """Words that are counted already. A word may come more than once."""

    terms: Any  # a list of words, or an array of their numbers
    counts: NDArray[np.float64]


class BadValue(Exception):
    """A record or a value cannot be read. Whoever catches this adds the file and the line."""


def named_columns(schema: Schema) -> list[str]:
    """The keys of the columns that the schema names, those of its words fields first."""
    columns = [column for field in schema.fields for column in field.columns]
    return list(dict.fromkeys(map(name_key, columns + ([schema.id] if schema.id else []))))


def text_columns(schema: Schema) -> list[str]:
    """The keys of the columns that hold the text, or the tags that stand in for it."""
    return [name_key(column) for field in schema.content_fields for column in field.columns]


def columns_to_read(names: list[str], schema: Schema) -> list[str]:
    """For a file stored by column. Where the text is missing, the others show what to suggest."""
    keys = {*named_columns(schema), "id", "title"}
    if set(text_columns(schema)).isdisjoint(map(name_key, names)):
        return names[:_MOST_COLUMNS_TRIED]
    return [name for name in names if name_key(name) in keys]


def as_read(value: Any) -> Any:
    """A typed value, as if it had been read from JSON."""
    if hasattr(value, "tolist") and not str(getattr(value, "dtype", "")).startswith("datetime"):
        value = value.tolist()
    if value is None or isinstance(value, str | bool | Mapping):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable):
        return [as_read(one) for one in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))  # A column of whole numbers with a gap in it is stored as floats.
    if isinstance(value, dt.datetime):
        return None if str(value) == "NaT" else str(value).removesuffix(" 00:00:00")
    # NaN, and pandas' NA and NaT.
    return None if str(value) in ("nan", "<NA>", "NaT") else str(value)


def single(value: Any) -> str:
    """One value as text, empty if it is missing."""
    if isinstance(value, str):
        return encodable(value)
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if isinstance(value, Bag):
        return " ".join(value.terms)
    if isinstance(value, list) and len(value) < 2 and not any(isinstance(v, list) for v in value):
        return single(value[0] if value else None)
    raise BadValue(
        "there is a list where one value belongs; --tags reads several labels a document"
        if isinstance(value, list)
        else "there is an object where text belongs; move its text to a field of its own"
    )


def prose(value: Any) -> str:
    """A text, or a list of texts joined."""
    return "\n".join(map(single, value)) if isinstance(value, list) else single(value)
