"""What a reader of tables or texts gives, and how a record's values become text."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from dharm.errors import InputError
from dharm.formats.files import InputFile
from dharm.formats.schema import Schema, name_key
from dharm.options import suggest

# A record's values by the `name_key` of their columns: text, a list, a mapping, a bool or None.
Values = dict[str, Any]
# Keys that no column can have. Plain text has no columns, and gives its values under these.
WHOLE_TEXT, FILE_NAME = " text", " name"


class Record(NamedTuple):
    line: int  # where it starts, from 1
    size: int  # about its length in characters
    payload: Any  # what the format's `parse` turns into Values, on a worker


class BadValue(Exception):
    """A record or a value cannot be read. Whoever catches this adds the file and the line."""


def named_columns(schema: Schema) -> list[str]:
    """The keys of the columns that the schema names, those of its words fields first."""
    columns = [column for field in schema.fields for column in field.columns]
    return list(dict.fromkeys(map(name_key, columns + ([schema.id] if schema.id else []))))


def text_columns(schema: Schema) -> list[str]:
    """The keys of the columns that hold the text, or the tags that stand in for it."""
    return [name_key(column) for field in schema.content_fields for column in field.columns]


def missing_column(file: InputFile, key: str, found: list[str], schema: Schema) -> InputError:
    names = [name[:40] for name in found[:30] if name]
    message = f"{file} has no column {key!r}; {suggest(key, names)}"
    if schema.word_fields and key in text_columns(schema):
        numbers = "" if file.format == "jsonl" else ", or by number (--text 2) without a header"
        message += f"{'' if message.endswith('?') else '.'} Name the text with --text{numbers}"
    return InputError(message)


def as_values(record: Mapping[Any, Any]) -> Values:
    """A mapping of Python objects, as if it had been read from JSON."""
    if not hasattr(record, "items"):
        raise InputError(f"a record must be a mapping such as {{'text': ...}}, not {record!r:.60}")
    return {name_key(str(name)): _as_read(value) for name, value in record.items()}


def _as_read(value: Any) -> Any:
    if hasattr(value, "tolist") and not str(getattr(value, "dtype", "")).startswith("datetime"):
        value = value.tolist()
    if value is None or isinstance(value, str | bool | Mapping):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable):
        return [_as_read(one) for one in value]
    # NaN, and pandas' NA and NaT.
    return None if str(value) in ("nan", "<NA>", "NaT") else str(value)


def single(value: Any) -> str:
    """One value as text, empty if it is missing."""
    if isinstance(value, str):
        # JSON can hold half a surrogate pair, which UTF-8 cannot.
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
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
