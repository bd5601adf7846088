"""Runs of records for a piece: the records themselves, or the place where a worker finds them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.files import InputFile
from dharm.readers.missing import missing_column
from dharm.readers.records import (
    WHOLE_TEXT,
    BadValue,
    Record,
    Values,
    named_columns,
    text_columns,
)
from dharm.readers.registry import TEXT_FORMATS
from dharm.text.schema import Schema

# JSON records may leave keys out, so a column is missing only if this many records all lack it.
RECORDS_SEARCHED = 10_000
_RECORDS_SAMPLED = 50  # to suggest a column of text
_LIKE_ID = re.compile(r"(.*[\W_]|doc|document|article|uu|gu)id")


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
            self._records = _records_from(run.file, schema, run.start)
        self._place = run.file, run.stop
        records = list(islice(self._records, run.stop - run.start))
        if len(records) < run.stop - run.start:
            raise run.file.changed()
        return records


def records_of(file: InputFile, schema: Schema) -> Iterator[Record]:
    return TEXT_FORMATS[file.format].read(file, schema)


def _records_from(file: InputFile, schema: Schema, start: int) -> Iterator[Record]:
    if read_from := TEXT_FORMATS[file.format].read_from:
        return read_from(file, schema, start)
    return islice(records_of(file, schema), start, None)


def refusal(file: InputFile, line: int, error: BadValue) -> InputError:
    return InputError(f"{file}, {TEXT_FORMATS[file.format].unit} {line}: {error}")


def parsed(file: InputFile, record: Record) -> Values:
    try:
        return TEXT_FORMATS[file.format].parse(record.payload)
    except BadValue as error:
        raise refusal(file, record.line, error) from None


def checked_records(file: InputFile, schema: Schema, required: Sequence[str]) -> Iterator[Record]:
    records = records_of(file, schema)
    yield from checked_head(file, records, schema, required)
    yield from records


def checked_head(
    file: InputFile, records: Iterator[Record], schema: Schema, required: Sequence[str]
) -> Iterator[Record]:
    """The first records, until all columns have been seen. Those `required` must exist."""
    format, texts = TEXT_FORMATS[file.format], set(text_columns(schema))
    sought = {*required, *texts}
    seen: Values = {}
    sample: list[Values] = []
    for record in islice(records, RECORDS_SEARCHED):
        seen |= dict.fromkeys(values := parsed(file, record))
        if len(sample) < _RECORDS_SAMPLED:
            sample.append(values)
        yield record
        is_sampling = texts.isdisjoint(seen) and len(sample) < _RECORDS_SAMPLED
        goes_on = format.columns == "some" or (format.columns == "all" and is_sampling)
        if sought <= seen.keys() or not goes_on:
            break
    if not sample:
        file.notes.warn("no documents", f"{file} holds no documents")
    elif format.holds == "text":  # What a file of counts holds is checked before it is read.
        _check_columns(file, list(seen), schema, required, sample)


def _check_columns(
    file: InputFile, found: list[str], schema: Schema, required: Sequence[str], sample: list[Values]
) -> None:
    texts = text_columns(schema)
    if WHOLE_TEXT in found:
        if others := [key for key in required if key not in (*texts, *found)]:
            how = "MALLET's form" if file.format == "mallet" else "plain text"
            raise InputError(
                f"{file} is read as {how}, which has no column {others[0]!r}; "
                "if it is a table, set --format"
            )
        return
    if not (schema.id or "id" in found) and (key := next(filter(_LIKE_ID.fullmatch, found), None)):
        hint = f"--id {shlex.quote(key)} takes them from that column"
        file.notes.tell("no ids", f"there is no column 'id', so the ids are row numbers ({hint})")
    absent = [key for key in named_columns(schema) if key not in found]
    no_text = not set(texts).intersection(found)
    for key in absent:
        if key in required or no_text:
            raise missing_column(file, key, found, schema, sample)
        if key in texts:
            file.notes.warn("a missing column", f"{file} has no column {key!r}; using the others")
