"""Which column is what: from a reader's rows to typed records, or a message on what is missing."""

import logging
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, Literal
from urllib.parse import unquote

from dharm.errors import InputError
from dharm.options import suggest
from dharm.readers.files import InputFile
from dharm.readers.records import (
    BadValue,
    Cell,
    Records,
    Request,
    Rows,
    as_cell,
    as_text,
    columns_at,
    rows_of_objects,
)
from dharm.readers.vectors import NO_VECTOR, as_vector
from dharm.text.documents import encodable
from dharm.text.schema import Field, column_key

# Whether each record has "all" columns or "some", or they are "fixed" and the text has no name.
Columns = Literal["all", "some", "fixed"]

# JSON records may leave keys out, so a column is missing only if this many records all lack it.
RECORDS_SEARCHED = 10_000
_MOST_NAMES = 30  # in a message
_LIKE_ID = re.compile(r"(.*[\W_]|doc|document|article|uu|gu)id")
_PARTITION = re.compile(r"([^/\\=]+)=([^/\\]*)[/\\]")


class MissingColumn(InputError):
    """A table lacks a column that it must have."""


def records_of(
    file: InputFile, batches: Iterator[Rows], request: Request, columns: Columns, is_text: bool
) -> Iterator[Records]:
    """What a reader yields, as the records that were asked for."""
    if "=" in file.path:
        batches = map(partial(_with_partitions, file), batches)
    # What a file of counts holds is checked before it is read, and a part is as its file's start.
    if is_text and not (file.byte_range and file.byte_range.start):
        batches = _checked(file, batches, request, columns)
    rows = None
    for rows in batches:
        yield typed(file, rows, request, has_title=is_text and columns != "fixed")
    if rows is None and file == file.whole():
        file.notes.add("no documents", f"{file} holds no documents")


def _with_partitions(file: InputFile, rows: Rows) -> Rows:
    """Folders named like section=sport, as Spark and Hive write them, give a column each."""
    own = set(map(column_key, rows.names))
    found = {unquote(name): unquote(value) for name, value in _PARTITION.findall(file.path)}
    extra = [(name, value) for name, value in found.items() if column_key(name) not in own]

    def column(position: int) -> list[Any]:
        if position < len(rows.names):
            return rows.column(position)
        value = extra[position - len(rows.names)][1]
        return [None if value == "__HIVE_DEFAULT_PARTITION__" else value] * len(rows.places)

    return Rows(rows.places, [*rows.names, *(name for name, _ in extra)], column)


def typed(file: InputFile, rows: Rows, request: Request, has_title: bool = True) -> Records:
    blank: list[Any] = [""] * len(rows.places)

    def converted(convert: Callable[[Any], Cell], values: list[Any], name: str) -> list[Any]:
        if convert in (as_text, as_cell, _title) and set(map(type, values)) == {str}:
            return list(map(encodable, values))
        done: list[Any] = []
        try:
            done.extend(map(convert, values))
        except BadValue as error:
            cause = f"in {name!r}, {str(error).replace('NAME', name)}"
            raise file.refusal(rows.places[len(done)], cause) from None
        return done

    def only(key: str) -> list[Any]:
        if len(found := columns_at(rows, key)) > 1:
            raise InputError(f"{file}: two columns are named {key!r}; rename one")
        return found[0] if found else []

    def cells(field: Field, key: str) -> list[list[Cell]]:
        """Text and tags are pooled from all the columns of one name."""
        if field.kind in ("category", "time"):
            return [converted(as_text, only(key), key) or blank]
        if field.kind == "vectors":
            if not ((given := only(key)) or schema.embedder):
                lack = f"documents of {file} have no {key!r}, so they go without a vector"
                file.notes.add("no vectors", lack)
            vectors = converted(partial(as_vector, dimensions=schema.dimensions), given, key)
            return [vectors or [NO_VECTOR] * len(blank)]
        found = columns_at(rows, key, through_lists=field.kind == "tags")
        return [converted(as_cell, column, key) for column in found] or [blank]

    schema = request.schema
    ids = converted(as_text, only(schema.id_key) or only("id"), schema.id_key) or blank
    titles = (has_title and columns_at(rows, "title")) or [blank]
    fields = {
        field.name: [one for name in field.columns for one in cells(field, column_key(name))]
        for field in schema.fields
    }
    if schema.vector_field and not schema.vector_keys:  # The embedder fills them in.
        fields[schema.vector_field.name] = [[NO_VECTOR] * len(blank)]
    shown = converted(_title, titles[-1], "title")
    return Records(file, rows.places, list(map(str.strip, ids)), shown, fields)


def _title(value: Any) -> str:
    """A title only serves as a snippet, so one that is no text is no fault."""
    return as_text(value) if isinstance(value, str | int) else ""


def _checked(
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
    start, guess = f"{file} has no column {key!r}", suggest(key, names)
    lists = (name for name, values in columns.items() if any(map(_is_list_of_objects, values)))
    if listed := next((name for name in lists if key.startswith(column_key(name) + ".")), None):
        return MissingColumn(
            f"{start}: {listed!r} is a list of records. Name a column within them, as in "
            f"--text {_quoted(key[len(listed) + 1 :])}, or save them one a line"
        )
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


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(one, Mapping) for one in value[:1])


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
