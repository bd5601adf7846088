"""Cut records into pieces on the client, and turn a piece into documents on a worker."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from dharm.documents import Documents
from dharm.errors import InputError
from dharm.formats import dates
from dharm.formats.attributes import attribute_counts, attribute_terms, by_key
from dharm.formats.files import InputFile
from dharm.formats.matrices import MOST_DOCUMENTS
from dharm.formats.records import (
    FILE_NAME,
    WHOLE_TEXT,
    BadValue,
    Record,
    Values,
    missing_column,
    named_columns,
    prose,
    single,
    text_columns,
)
from dharm.formats.registry import TEXT_FORMATS
from dharm.formats.schema import Field, Schema, name_key
from dharm.text.counting import content_hash
from dharm.text.vocabulary import Vocabulary

PIECE_CHARACTERS = 1 << 23  # about half a million non-zeros of English text
SNIPPET_CHARACTERS = 160
# JSON records may leave keys out, so a column is missing only if this many records all lack it.
RECORDS_SEARCHED = 10_000


@dataclass(frozen=True)
class Run:
    """Records that follow one another in one file."""

    file: str
    format: str
    lines: list[int]
    payloads: list[Any]


@dataclass(frozen=True)
class TextPiece:
    runs: list[Run]
    first_row: int
    schema: Schema
    vocabulary: Vocabulary | None

    def load(self) -> Documents:
        return self.read(snippets=False)[0]

    def read(self, snippets: bool) -> tuple[Documents, pa.Array | None]:
        """The documents, and their snippets if asked for."""
        ids, titles, *columns = self._columns()
        cells = dict(zip(self.schema.fields, columns, strict=True))
        count = self.schema.tokeniser.count
        fields = {
            f.name: count(values, self.vocabulary)
            if f.kind == "words"
            else attribute_counts(values)
            for f, values in cells.items()
        }
        ids = [given or str(row) for row, given in enumerate(ids, self.first_row)]
        content = [fields[field.name] for field in self.schema.content_fields]
        hashes = content_hash(content if self.schema.word_fields else map(by_key, content))
        documents = Documents(pa.array(ids, pa.string()), fields, hashes)
        if not snippets:
            return documents, None
        texts = [cells[field] for field in self.schema.word_fields]
        texts = texts or [["; ".join(tags) for tags in columns[0]]]
        return documents, pa.array(list(map(_snippet, titles, *texts)), pa.string())

    def _columns(self) -> list[Sequence[Any]]:
        """For all records: the ids, the titles, and then each field's texts or terms."""
        readers = [_id_reader(self.schema), _title]
        readers += [_field_reader(field, self.schema) for field in self.schema.fields]
        rows = []
        for run in self.runs:
            parse = TEXT_FORMATS[run.format].parse
            for line, payload in zip(run.lines, run.payloads, strict=True):
                try:
                    values = parse(payload)
                    rows.append([read(values) for read in readers])
                except BadValue as error:
                    raise InputError(f"{run.file}, line {line}: {error}") from None
        return list(zip(*rows, strict=True)) or [()] * len(readers)


def _id_reader(schema: Schema) -> Callable[[Values], Any]:
    key = name_key(schema.id or "id")
    return lambda values: single(values.get(key, values.get("id", values.get(FILE_NAME)))).strip()


def _title(values: Values) -> str:
    title = values.get("title")
    return single(title) if isinstance(title, str) else ""


def _field_reader(field: Field, schema: Schema) -> Callable[[Values], Any]:
    keys = [name_key(column) for column in field.columns]
    keys += [WHOLE_TEXT] if field == schema.fields[0] else []

    def read(values: Values) -> Any:
        try:
            if field.kind == "words":
                return "\n".join([prose(values[key]) for key in keys if key in values])
            return attribute_terms(field.kind, values.get(keys[0]), schema.date_order)
        except BadValue as error:
            raise BadValue(f"in {field.name!r}, {error}") from None

    return read


def _snippet(*texts: str) -> str:
    first = next((text for text in texts if text and not text.isspace()), "")
    return " ".join(first.lstrip()[: 2 * SNIPPET_CHARACTERS].split())[:SNIPPET_CHARACTERS]


def text_pieces(
    files: Iterable[InputFile],
    schema: Schema,
    vocabulary: Vocabulary | None,
    required: Sequence[str],
    first_row: int = 0,
) -> Iterator[TextPiece]:
    """Pieces of a bounded size, which may span files. `required` are columns that must exist."""
    runs: list[Run] = []
    documents = size = 0
    for file in files:
        run = None
        for record in _checked_records(file, schema, required):
            if run is None:
                runs.append(run := Run(str(file), file.format, [], []))
            run.lines.append(record.line)
            run.payloads.append(record.payload)
            documents, size = documents + 1, size + record.size
            if documents == MOST_DOCUMENTS or size >= PIECE_CHARACTERS:
                yield TextPiece(runs, first_row, schema, vocabulary)
                first_row += documents
                runs, run, documents, size = [], None, 0, 0
    if runs:
        yield TextPiece(runs, first_row, schema, vocabulary)


def _parsed(file: InputFile, record: Record) -> Values:
    try:
        return TEXT_FORMATS[file.format].parse(record.payload)
    except BadValue as error:
        raise InputError(f"{file}, line {record.line}: {error}") from None


def _checked_records(file: InputFile, schema: Schema, required: Sequence[str]) -> Iterator[Record]:
    """The file's records. The first ones are parsed here too, until all columns have been seen."""
    records = TEXT_FORMATS[file.format].read(file, schema)
    sought = {*required, *text_columns(schema)}
    seen: Values = {}
    for record in islice(records, RECORDS_SEARCHED):
        seen |= dict.fromkeys(_parsed(file, record))
        yield record
        if sought <= seen.keys() or file.format != "jsonl":
            break
    else:
        if not seen:
            file.notes.warn("no documents", f"{file} holds no documents")
            return
    _check_columns(file, list(seen), schema, required)
    yield from records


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


def lacks_text(file: InputFile, tags_alone: Schema) -> bool:
    """Whether the file is a table with the tags of this schema and no column named text."""
    if file.format not in ("jsonl", "csv", "tsv"):
        return False
    records = TEXT_FORMATS[file.format].read(file, tags_alone)
    seen: set[str] = set()
    with contextlib.suppress(InputError):  # It comes again when the file is read.
        for record in islice(records, RECORDS_SEARCHED if file.format == "jsonl" else 1):
            seen.update(_parsed(file, record))
            if "text" in seen:
                return False
    return not seen.isdisjoint(text_columns(tags_alone))


def date_order_of(files: Iterable[InputFile], schema: Schema) -> str | None:
    """Whether the day or the month comes first, if the time column has dates that show it."""
    keys = [name_key(field.columns[0]) for field in schema.fields if field.kind == "time"]
    texts = (_dates_in(file, schema, key) for key in keys for file in files)
    return dates.settle_order(chain.from_iterable(texts))


def _dates_in(file: InputFile, schema: Schema, key: str) -> Iterator[str]:
    """A file's dates: the first 100, and the others only if one of those is like 1/2/2017."""
    values = (_parsed(file, r).get(key) for r in TEXT_FORMATS[file.format].read(file, schema))
    texts = (value if isinstance(value, str) else "" for value in values)
    first = list(islice(texts, 100))
    return chain(first, texts if any(map(dates.needs_order, first)) else ())
