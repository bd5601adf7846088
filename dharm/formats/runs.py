"""Runs of records for a piece: the records themselves, or the place where a worker finds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.formats.files import InputFile
from dharm.formats.records import (
    WHOLE_TEXT,
    BadValue,
    Record,
    Values,
    missing_column,
    named_columns,
    text_columns,
)
from dharm.formats.registry import TEXT_FORMATS
from dharm.formats.schema import Schema

# JSON records may leave keys out, so a column is missing only if this many records all lack it.
RECORDS_SEARCHED = 10_000


@dataclass(frozen=True)
class Run:
    """Records that follow one another in a file or in a section of one."""

    file: InputFile
    start: int
    stop: int
    records: list[Record] | None = None  # where the client has read them

    def part(self, start: int, stop: int) -> "Run":
        records = None if self.records is None else self.records[start:stop]
        return replace(self, start=self.start + start, stop=self.start + stop, records=records)


Measured = tuple[Run, NDArray[np.int32]]  # with the size of each record


class Cursor:
    """Reads runs. One that goes on where the last ended needs no second pass over its file."""

    def __init__(self) -> None:
        self._place: tuple[InputFile, int] | None = None
        self._records: Iterator[Record] = iter(())

    def read(self, run: Run, schema: Schema) -> list[Record]:
        if run.records is not None:
            return run.records
        if self._place != (run.file, run.start):
            if not run.file.is_in_sight():
                raise run.file.changed()
            self._records = islice(records_of(run.file, schema), run.start, None)
        self._place = run.file, run.stop
        records = list(islice(self._records, run.stop - run.start))
        if len(records) < run.stop - run.start:
            raise run.file.changed()
        return records


def records_of(file: InputFile, schema: Schema) -> Iterator[Record]:
    return TEXT_FORMATS[file.format].read(file, schema)


def parsed(file: InputFile, record: Record) -> Values:
    try:
        return TEXT_FORMATS[file.format].parse(record.payload)
    except BadValue as error:
        raise InputError(f"{file}, line {record.line}: {error}") from None


def checked_records(file: InputFile, schema: Schema, required: Sequence[str]) -> Iterator[Record]:
    records = records_of(file, schema)
    yield from checked_head(file, records, schema, required)
    yield from records


def checked_head(
    file: InputFile, records: Iterator[Record], schema: Schema, required: Sequence[str]
) -> Iterator[Record]:
    """The first records, until all columns have been seen. Those `required` must exist."""
    sought = {*required, *text_columns(schema)}
    seen: Values = {}
    for record in islice(records, RECORDS_SEARCHED):
        seen |= dict.fromkeys(parsed(file, record))
        yield record
        if sought <= seen.keys() or file.format != "jsonl":
            break
    else:
        if not seen:
            file.notes.warn("no documents", f"{file} holds no documents")
            return
    _check_columns(file, list(seen), schema, required)


def _check_columns(
    file: InputFile, found: list[str], schema: Schema, required: Sequence[str]
) -> None:
    texts = text_columns(schema)
    if WHOLE_TEXT in found:
        if others := [key for key in required if key not in texts]:
            raise InputError(
                f"{file} is read as plain text, which has no column {others[0]!r}; "
                "if it is a table, set --format"
            )
        return
    absent = [key for key in named_columns(schema) if key not in found]
    no_text = not set(texts).intersection(found)
    for key in absent:
        if key in required or no_text:
            raise missing_column(file, key, found, schema)
        if key in texts:
            file.notes.warn("a missing column", f"{file} has no column {key!r}; using the others")
