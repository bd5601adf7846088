"""Whether a file has the columns that were asked for, and what to suggest where it has not."""

import logging
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

from dharm.errors import InputError
from dharm.options import suggest
from dharm.readers.files import InputFile
from dharm.readers.rows import Request, Rows, columns_at, rows_of_objects
from dharm.text.schema import column_key

# Whether each record has "all" columns or "some", or they are "fixed" and the text has no name.
Columns = Literal["all", "some", "fixed"]

# JSON records may leave keys out, so a column is missing only if this many records all lack it.
RECORDS_SEARCHED = 10_000
_MOST_NAMES = 30  # in a message
_LIKE_ID = re.compile(r"(.*[\W_]|doc|document|article|uu|gu)id")


class MissingColumn(InputError):
    """A table lacks a column that it must have."""


def checked(
    file: InputFile, batches: Iterator[Rows], request: Request, columns: Columns
) -> Iterator[Rows]:
    """The same batches, if the columns exist. Where a record has only some, they may come late."""
    schema, records, first = request.schema, 0, None
    absent, needed = schema.named_keys, {*request.required, *schema.content_keys}
    tags = [column_key(field.columns[0]) for field in schema.fields if field.kind == "tags"]
    check = _check_fixed_columns if columns == "fixed" else _check_columns
    for rows in batches:
        first, records = first or rows, records + len(rows.places)
        absent = [key for key in absent if not columns_at(rows, key, key in tags)]
        if columns != "some" or needed.isdisjoint(absent) or records >= RECORDS_SEARCHED:
            check(file, absent, first, request)
            yield from chain([rows], batches)
            return
        yield rows
    if first:
        check(file, absent, first, request)


def _check_fixed_columns(file: InputFile, absent: list[str], _: Rows, request: Request) -> None:
    for key in absent:
        if key in request.required and key not in request.schema.content_keys:
            how = "MALLET's form" if file.format == "mallet" else "plain text"
            raise MissingColumn(
                f"{file} is read as {how}, which has no column {key!r}; "
                "if it is a table, set --format"
            )


def _check_columns(file: InputFile, absent: list[str], sample: Rows, request: Request) -> None:
    texts = request.schema.content_keys
    for key in absent:
        if key in request.required or set(texts) <= set(absent):
            raise missing_column(file, key, sample, request)
        if key in texts:
            file.notes.add("a missing column", f"{file} has no column {key!r}; using the others")
    keys = list(map(column_key, sample.names))
    if not (request.schema.id or "id" in keys) and (like := [*filter(_LIKE_ID.fullmatch, keys)]):
        hint = f"--id {_quoted(like[0])} takes them from that column"
        message = f"there is no column 'id', so the ids are row numbers ({hint})"
        file.notes.add("no ids", message, logging.INFO)


def missing_column(
    file: InputFile, key: str, sample: Rows, request: Request, may_lack_header: bool = False
) -> MissingColumn:
    """With the option that would most likely mend it."""
    columns = dict(_flattened(sample))
    names = [_shortened(name) for name in columns if name]
    start = f"{file} has no column {key!r}{_advice_on_lists(columns, key)}"
    guess = suggest(key, names)
    if not (request.schema.word_fields and key in request.schema.content_keys):
        return MissingColumn(f"{start}; {guess}")
    letters = Counter({name: _letters(values) for name, values in columns.items()})
    best = next((name for name, count in letters.most_common(1) if count), None)
    choice = ", ".join(names[:_MOST_NAMES]) + (", …" if len(names) > _MOST_NAMES else "")
    if may_lack_header and best and _looks_like_data(list(columns)):
        return MissingColumn(
            f"{start}, and seems to have no header: it begins with {choice}. "
            f"Choose the text by number: --text {list(columns).index(best) + 1}"
        )
    message = f"{start}; choose from: {choice}" + (f"; {guess}" if guess.endswith("?") else ".")
    if file.suffix == ".txt":
        message += " (--format lines reads it as plain text.)"
    if best:
        return MissingColumn(f"{message} The most text is in {best!r}: pass --text {_quoted(best)}")
    numbers = ", or by number (--text 2) without a header" if may_lack_header else ""
    return MissingColumn(f"{message} Name the text with --text{numbers}")


def _flattened(rows: Rows, above: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The first values of each column, with those of nested objects under their dotted paths."""
    for position, name in enumerate(rows.names[:1000]):
        values = rows.column(position)[:50]
        objects = [value for value in values if isinstance(value, Mapping)]
        if objects and above.count(".") < 3:
            yield from _flattened(rows_of_objects((), objects), f"{above}{name}.")
        else:
            yield above + " ".join(name.split()), values


def _advice_on_lists(columns: dict[str, list[Any]], key: str) -> str:
    """Where the column is that of records within each record, as on the pages of a web API."""
    for name, values in columns.items():
        within = (one for value in values if isinstance(value, list) for one in value[:1])
        records = (one for one in within if isinstance(one, Mapping))
        is_path = key.startswith(column_key(name) + ".")
        if any(is_path or key in map(column_key, record) for record in records):
            way_out = f"jq -c {_quoted(f'.{name}[]')} writes them one a line"
            return f" ({name!r} is a list of records; {way_out})"
    return ""


def _letters(values: Iterable[Any]) -> int:
    """Those of an address do not count."""
    parts = (part for v in values for part in (v[:1000] if isinstance(v, list) else [v]))
    words = (word for part in parts if isinstance(part, str) for word in part[:2000].split())
    return sum(map(str.isalpha, "".join(word for word in words if "://" not in word)))


def _shortened(name: str) -> str:
    name = name if len(name) <= 40 else name[:39] + "…"
    return name if name.isprintable() else repr(name)


def _looks_like_data(cells: list[str]) -> bool:
    """A survey's questions are long too, but a header rarely begins with a number."""
    is_prose = any(len(cell.split()) > 12 and "?" not in cell for cell in cells)
    return is_prose or cells[0].lstrip("+-").replace(".", "", 1).isdecimal()


def _quoted(name: str) -> str:
    """As a shell takes it."""
    quoted = shlex.quote(name)
    return quoted if os.name != "nt" or quoted == name else '"' + name.replace('"', '""') + '"'
