"""Cut measured records into pieces, and turn a piece into documents on a worker."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from dharm.errors import InputError
from dharm.options import name_key
from dharm.readers import dates
from dharm.readers.attributes import attribute_counts, attribute_terms, by_key
from dharm.readers.bags import named_counts, numbered_counts
from dharm.readers.files import InputFile
from dharm.readers.matrices import MOST_DOCUMENTS
from dharm.readers.records import (
    FILE_NAME,
    WHOLE_TEXT,
    BadValue,
    Bag,
    Values,
    prose,
    single,
    text_columns,
)
from dharm.readers.registry import TEXT_FORMATS, holds
from dharm.readers.runs import RECORDS_SEARCHED, Cursor, Measured, Run, parsed, records_of, refusal
from dharm.text.counting import content_hash, hash_strings
from dharm.text.documents import Counts, Documents, Provenance, encodable
from dharm.text.listed import Listed, given_terms
from dharm.text.schema import Field, Schema
from dharm.text.vocabulary import Vocabulary

PIECE_CHARACTERS = 1 << 23  # about half a million non-zeros of English text
SNIPPET_CHARACTERS = 160


@dataclass(frozen=True)
class TextPiece:
    runs: list[Run]
    first_row: int
    schema: Schema
    vocabulary: Vocabulary | None

    @property
    def stream(self) -> InputFile | None:
        """The file that must be read from its start to reach this piece, if there is one."""
        first = self.runs[0]
        return None if first.records is not None or first.file.section else first.file

    def load(self) -> Documents:
        return self.read(snippets=False)[0]

    def read(
        self, snippets: bool, cursor: Cursor | None = None
    ) -> tuple[Documents, pa.Array | None]:
        return self._documents(self.columns(cursor or Cursor()), snippets)

    def read_traced(
        self, snippets: bool, cursor: Cursor
    ) -> tuple[Documents, pa.Array | None, Provenance]:
        keys = text_columns(self.schema)

        def count_blanks(values: Values) -> int:
            cells = [] if WHOLE_TEXT in values else [values.get(key) for key in keys]
            return sum(not (cell.strip() if isinstance(cell, str) else cell) for cell in cells)

        *columns, blanks = self.columns(cursor, count_blanks)
        ids, texts = (
            columns[0],
            columns[1 : 2 + len(self.schema.word_fields) * (self._holds == "text")],
        )
        written = [
            "\n".join(" ".join(text.split()) for text in row) for row in zip(*texts, strict=True)
        ]
        paths = hash_strings(pa.array([encodable(run.file.path) for run in self.runs]))
        provenance = Provenance(
            file=np.repeat(paths, [run.stop - run.start for run in self.runs]),
            text=hash_strings(pa.array(written, pa.string())),
            blanks=np.minimum(blanks, 255).astype(np.uint8),
            has_id=np.array(list(map(bool, ids))),
        )
        return *self._documents(columns, snippets), provenance

    def _documents(
        self, table: list[Sequence[Any]], snippets: bool
    ) -> tuple[Documents, pa.Array | None]:
        ids, titles, *columns = table
        cells = dict(zip(self.schema.fields, columns, strict=True))
        fields = {
            f.name: self._count(values) if f.kind == "words" else attribute_counts(values)
            for f, values in cells.items()
        }
        ids = [given or str(row) for row, given in enumerate(ids, self.first_row)]
        content = [fields[field.name] for field in self.schema.content_fields]
        hashes = content_hash(content if self.schema.word_fields else map(by_key, content))
        documents = Documents(pa.array(ids, pa.string()), fields, hashes)
        if not snippets:
            return documents, None
        texts = [cells[field] for field in self.schema.word_fields]
        if self._holds != "text":
            texts = [list(map(self._first_words, bags)) for bags in texts]
        texts = texts or [["; ".join(tags) for tags in columns[0]]]
        return documents, pa.array(list(map(_snippet, titles, *texts)), pa.string())

    @property
    def _holds(self) -> str:
        return holds(self.runs[0].file)

    def _count(self, cells: Sequence[Any]) -> Counts:
        """Of each document's text, or of its bags of words."""
        if self._holds == "text":
            return self.schema.tokeniser.count(cells, self.vocabulary)
        file, words = self.runs[0].file, self.vocabulary.words if self.vocabulary else None
        if self._holds == "counts of words":
            return named_counts(cells, words, self.schema.tokeniser.stop_words)
        if (counts := numbered_counts(cells, words, file.ids_from or 0)) is None:
            raise file.changed()  # The first pass found no such word.
        return counts

    def _first_words(self, bags: list[Bag]) -> str:
        terms = [term for bag in bags for term in bag.terms[: SNIPPET_CHARACTERS // 4]]
        if self.vocabulary and self._holds != "counts of words":
            places = np.array(terms, np.int64) - (self.runs[0].file.ids_from or 0)
            terms = self.vocabulary.words.take(places).to_pylist()
        return " ".join(terms)

    def columns(self, cursor: Cursor, *more: Callable[[Values], Any]) -> list[Sequence[Any]]:
        """For all records: the ids, the titles, each field's texts or terms, and then `more`."""
        readers = [_id_reader(self.schema), _title]
        as_text = _listed_terms if self.schema.tokeniser.tokenised else _joined_texts
        join = as_text if self._holds == "text" else _bags_among
        readers += [_field_reader(field, self.schema, join) for field in self.schema.fields]
        readers += more
        cells: list[Any] = []  # A list for each row would keep the garbage collector busy.
        for run in self.runs:
            parse = TEXT_FORMATS[run.file.format].parse
            for line, _, payload in cursor.read(run, self.schema):
                try:
                    values = parse(payload)
                    cells += [read(values) for read in readers]
                except BadValue as error:
                    raise refusal(run.file, line, error) from None
        return [cells[first :: len(readers)] for first in range(len(readers))]


def _id_reader(schema: Schema) -> Callable[[Values], Any]:
    key = schema.id_key
    return lambda values: single(values.get(key, values.get("id", values.get(FILE_NAME)))).strip()


def _title(values: Values) -> str:
    title = values.get("title")
    return single(title) if isinstance(title, str) else ""


def _joined_texts(values: list[Any]) -> str:
    return prose(values[0]) if len(values) == 1 else "\n".join(map(prose, values))


def _listed_terms(values: list[Any]) -> str:
    cells = (map(single, v) if isinstance(v, list) else given_terms(single(v)) for v in values)
    return Listed(chain.from_iterable(cells))


def _bags_among(values: list[Any]) -> list[Bag]:
    return [value for value in values if isinstance(value, Bag)]


def _field_reader(
    field: Field, schema: Schema, join: Callable[[list[Any]], Any]
) -> Callable[[Values], Any]:
    keys = [name_key(column) for column in field.columns]
    keys += [WHOLE_TEXT] if field == schema.fields[0] else []

    def read(values: Values) -> Any:
        try:
            if field.kind == "words":
                return join([values[key] for key in keys if key in values])
            return attribute_terms(
                field.kind, values.get(keys[0], values.get(keys[-1])), schema.date_order
            )
        except BadValue as error:
            raise BadValue(f"in {field.name!r}, {error}") from None

    return read


def _snippet(*texts: str) -> str:
    for text in texts:
        if words := text.lstrip()[: 2 * SNIPPET_CHARACTERS].split():
            return " ".join(words)[:SNIPPET_CHARACTERS]
    return ""


def text_pieces(
    measured: Iterable[Measured], schema: Schema, vocabulary: Vocabulary | None, first_row: int
) -> Iterator[TextPiece]:
    """Pieces of a bounded size, which may span files. Only the records' sizes decide the cuts."""
    runs: list[Run] = []
    documents = size = 0
    for run, sizes in measured:
        start = 0
        while start < len(sizes):
            totals = size + np.cumsum(sizes[start : start + MOST_DOCUMENTS - documents], dtype=int)
            taken = min(len(totals), int(np.searchsorted(totals, PIECE_CHARACTERS)) + 1)
            runs.append(run.part(start, start + taken))
            start, documents, size = start + taken, documents + taken, int(totals[taken - 1])
            if documents == MOST_DOCUMENTS or size >= PIECE_CHARACTERS:
                yield TextPiece(runs, first_row, schema, vocabulary)
                first_row += documents
                runs, documents, size = [], 0, 0
    if runs:
        yield TextPiece(runs, first_row, schema, vocabulary)


def lacks_text(file: InputFile, tags_alone: Schema) -> bool:
    """Whether the file is a table with the tags of this schema and no column named text."""
    if not (columns := TEXT_FORMATS[file.format].columns):
        return False
    records = records_of(file, tags_alone)
    seen: set[str] = set()
    with contextlib.suppress(InputError):  # It comes again when the file is read.
        for record in islice(records, RECORDS_SEARCHED if columns == "some" else 1):
            seen.update(parsed(file, record))
            if "text" in seen:
                return False
    return not seen.isdisjoint(text_columns(tags_alone))


def date_order_of(files: Iterable[InputFile], schema: Schema) -> str | None:
    """Whether the day or the month comes first, if the time column has dates that show it."""
    keys = [name_key(field.columns[0]) for field in schema.fields if field.kind == "time"]
    texts = (_dates_in(file, schema, key) for key in keys for file in files)
    return dates.settle_order(chain.from_iterable(texts))


def _dates_in(file: InputFile, schema: Schema, key: str) -> Iterator[str]:
    """A file's first 100 dates, and the others only if one of those is like 1/2/2017."""
    values = (parsed(file, r).get(key) for r in records_of(file, schema))
    texts = (single(value) if isinstance(value, str | Bag) else "" for value in values)
    texts = (text for text in texts if text)
    first = list(islice(texts, 100))
    return chain(first, texts if any(map(dates.needs_order, first)) else ())
