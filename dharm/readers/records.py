"""From a reader's rows to typed records, which hold just what a schema asks for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.columns import Columns, checked
from dharm.readers.files import InputFile
from dharm.readers.rows import BadValue, Bag, NumberedBag, Request, Rows, as_text, columns_at
from dharm.text.documents import encodable
from dharm.text.schema import Field, Schema, column_key

Cell = str | list[str] | Bag | NumberedBag | NDArray[np.float32]  # Empty where missing.

NO_VECTOR: NDArray[np.float32] = np.empty(0, np.float32)
_PARTITION = re.compile(r"([^/\\=]+)=([^/\\]*)[/\\]")


@dataclass(frozen=True)
class Records:
    """Some records of a file, by column, with just what a schema asks for."""

    file: InputFile
    places: Sequence[int]
    ids: list[str]  # "" for a record without one
    titles: list[str]
    fields: dict[str, list[list[Cell]]]  # the columns of each field

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> "Records":
        fields = {name: [one[rows] for one in columns] for name, columns in self.fields.items()}
        return Records(self.file, self.places[rows], self.ids[rows], self.titles[rows], fields)

    def sizes(self, schema: Schema) -> NDArray[np.int32]:
        """(records,) about the characters in each, and the same in any format.

        Formats write ids and attributes in different ways, so these count only if they are long.
        """
        texts = [self.titles, *(one for f in schema.word_fields for one in self.fields[f.name])]
        columns: list[Any] = [
            *texts,
            self.ids,
            *(one for f in schema.attribute_fields for one in self.fields[f.name]),
        ]
        sizes = np.array(list(map(_sizes, columns)), np.int32)
        sizes[len(texts) :] -= sizes[len(texts) :] % 4096
        vector_bytes = 4 * (schema.dimensions or 0) if schema.vector_field else 0
        return sizes.sum(axis=0, dtype=np.int32) + vector_bytes


def _sizes(column: list[Any]) -> list[int]:
    if set(map(type, column)) == {str}:  # The usual case needs no call of Python's for each cell.
        return list(map(len, map(str.lstrip, column)))
    return list(map(_size, column))


def _size(cell: Any) -> int:
    if isinstance(cell, str):
        return len(cell.lstrip())  # A CSV may lose the spaces after a separator.
    return sum(map(len, cell)) + len(cell) if isinstance(cell, list) else 16 * len(cell.counts)


def records_of(
    file: InputFile, batches: Iterator[Rows], request: Request, columns: Columns, is_text: bool
) -> Iterator[Records]:
    """What a reader yields, as the records that were asked for."""
    if "=" in file.path:
        batches = map(partial(_with_partitions, file), batches)
    # What a file of counts holds is checked before it is read, and a part is as its file's start.
    if is_text and not (file.byte_range and file.byte_range.start):
        batches = checked(file, batches, request, columns)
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
        if convert in (as_text, _as_cell, _title) and set(map(type, values)) == {str}:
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
            vectors = converted(partial(_as_vector, dimensions=schema.dimensions), given, key)
            return [vectors or [NO_VECTOR] * len(blank)]
        found = columns_at(rows, key, through_lists=field.kind == "tags")
        return [converted(_as_cell, column, key) for column in found] or [blank]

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


def _as_cell(value: Any) -> Cell:
    """Any value of JSON, Arrow, Excel or pandas."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, Bag | NumberedBag):
        return value
    if isinstance(value, list | tuple | set | np.ndarray):
        return [encodable(one) if isinstance(one, str) else as_text(one) for one in value]
    return as_text(value)


def _as_vector(value: Any, dimensions: int | None) -> NDArray[np.float32]:
    """A list of numbers, or one written out as in a CSV. It is empty if the value is missing.

    `dimensions` is the length that it must have, where that is known yet.
    """
    if isinstance(value, dict):
        raise BadValue(
            "there is an object where a vector belongs; name its list, as in NAME.values"
        )
    if not (isinstance(value, list | tuple) or np.ndim(value)):
        text = as_text(value).strip().strip("[](){}")
        value = text.split("," if "," in text else None)
    try:
        with np.errstate(over="ignore"):
            vector = np.array(value, np.float32)
    except (TypeError, ValueError, OverflowError):
        raise BadValue(f"{str(value)[:40]} is not a list of numbers") from None
    if not vector.size:
        return NO_VECTOR
    if vector.ndim > 1 or vector.size == 1:
        raise BadValue("a vector must be one flat list of several numbers")
    if dimensions not in (None, len(vector)):
        raise BadValue(
            f"the vector has {len(vector):,} numbers, and the others have {dimensions:,}; "
            "all must come from one embedding model"
        )
    if not (finite := np.isfinite(vector)).all():
        raise BadValue(
            f"number {finite.argmin() + 1} of the vector is missing, NaN or infinite; "
            "mend it, or leave the whole vector out"
        )
    return vector
