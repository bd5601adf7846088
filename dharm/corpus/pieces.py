"""Cut the input into pieces, one for each shard, and turn a piece into documents on a worker."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.attributes import attribute_counts, attribute_terms, by_key, unobserved
from dharm.readers.files import InputFile
from dharm.readers.formats import has_named_text, holds, read
from dharm.readers.matrices import MOST_DOCUMENTS, Matrix, RowBlock, bad_count, wrong_counts
from dharm.readers.records import Cell, Records
from dharm.readers.rows import BadValue, Bag, NumberedBag, Request, as_text
from dharm.text.counting import content_hash, count_entries, hash_strings
from dharm.text.documents import Counts, Documents, Provenance, Vectors, encodable
from dharm.text.identification import language_of
from dharm.text.listed import Listed, given_terms
from dharm.text.schema import Field, Schema
from dharm.text.vocabulary import Vocabulary, numerals

PIECE_CHARACTERS = 1 << 23  # about half a million non-zeros of English text
SNIPPET_CHARACTERS = 160

Sizes = NDArray[np.int32]  # (records,) in characters
Cursor = dict[tuple[InputFile, int], Iterator[Records]]  # open files, by their next record


class Run(Protocol):
    """Records that follow one another: a `Records`, or where a worker finds some."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> Any: ...


@dataclass(frozen=True)
class FileRun:
    """Records that are still in their file, or in a part of it."""

    file: InputFile
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "FileRun":
        return FileRun(self.file, self.rows[rows])

    def read(self, request: Request, cursor: Cursor) -> Iterator[Records]:
        """A run that goes on where the cursor's last one ended needs no second pass."""
        if not self.file.is_in_sight():
            raise _changed(self.file)
        rest = cursor.pop((self.file, self.rows.start), None)
        rest, left = rest or after(self.rows.start, read(self.file, request)), len(self)
        while left:
            if (records := next(rest, None)) is None:
                raise _changed(self.file)
            yield records[:left]
            rest = chain([records[left:]], rest) if left < len(records) else rest
            left -= min(left, len(records))
        cursor.clear()
        cursor[self.file, self.rows.stop] = rest


def _changed(file: InputFile) -> InputError:
    return InputError(
        f"{file} changed while it was read, or the workers do not all see the same file; "
        "run again when it is complete, from a shared folder or a URL"
    )


def after(count: int, records: Iterator[Records]) -> Iterator[Records]:
    """Those that follow the first `count`."""
    for some in records:
        if count < len(some):
            yield some[count:] if count else some
        count = max(0, count - len(some))


@dataclass(frozen=True)
class TextPiece:
    """The records of one shard, or where to find them."""

    runs: Sequence[Any]  # each a `Run`
    first_row: int
    request: Request
    vocabulary: Vocabulary | None

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    @property
    def file(self) -> InputFile | None:
        """The file, or the part of one, that is read from its start to reach this piece."""
        return self.runs[0].file if isinstance(self.runs[0], FileRun) else None

    def load(self) -> Documents:
        return self.read(snippets=False)[0]

    def read(self, snippets: bool) -> tuple[Documents, pa.Array | None]:
        return self.documents(self.records({}), snippets)

    def records(self, cursor: Cursor) -> list[Records]:
        found = ([r] if isinstance(r, Records) else r.read(self.request, cursor) for r in self.runs)
        return list(chain.from_iterable(found))

    def documents(
        self, records: list[Records], snippets: bool
    ) -> tuple[Documents, pa.Array | None]:
        schema, file = self.request.schema, records[0].file
        values = {field: self.values(records, field) for field in schema.fields}
        fields = {field.name: self._field(file, field, some) for field, some in values.items()}
        given = enumerate(chain.from_iterable(some.ids for some in records), self.first_row)
        ids = pa.array([name or str(row) for row, name in given], pa.string())
        content = [fields[field.name] for field in schema.content_fields]
        hashes = content_hash(content if schema.word_fields else map(by_key, content))
        if not snippets:
            return Documents(ids, fields, hashes), None
        texts = [values[field] for field in schema.word_fields]
        if holds(file) != "text":
            texts = [[self._first_words(file, bags) for bags in some] for some in texts]
        texts = texts or [["; ".join(tags) for tags in values[schema.fields[0]]]]
        shown = map(_snippet, chain.from_iterable(some.titles for some in records), *texts)
        return Documents(ids, fields, hashes), pa.array(list(shown), pa.string())

    def values(self, records: list[Records], field: Field) -> list[Any]:
        """For each record its text or its bags of words, its vector, or an attribute's terms."""
        if field.is_derived:
            return self._languages(records)
        schema = self.request.schema
        values: list[Any] = []
        for some in records:
            rows = zip(*some.fields[field.name], strict=True)
            if field.kind == "vectors":
                values += (vector for (vector,) in rows)
            elif field.kind == "kept":
                values += map(_as_written, rows)
            elif field.kind != "words":
                values += _terms(some, field, schema.date_order)
            elif holds(some.file) != "text":
                values += ([c for c in cells if isinstance(c, Bag | NumberedBag)] for cells in rows)
            elif schema.tokeniser.tokenised:
                values += map(_listed_terms, rows)
            else:
                values += map("\n".join, zip(*map(_as_texts, some.fields[field.name]), strict=True))
        return values

    def provenance(self, records: list[Records]) -> Provenance:
        schema, blanks = self.request.schema, []
        for some in records:
            columns = (one for field in schema.content_fields for one in some.fields[field.name])
            is_named = has_named_text(some.file)
            blanks += [is_named * sum(map(_is_blank, row)) for row in zip(*columns, strict=True)]
        texts = [[title for some in records for title in some.titles]]
        if holds(records[0].file) == "text":
            texts += [self.values(records, field) for field in schema.word_fields]
        written = ["\n".join(" ".join(t.split()) for t in row) for row in zip(*texts, strict=True)]
        paths = hash_strings(pa.array([encodable(some.file.path) for some in records]))
        return Provenance(
            file=np.repeat(paths, list(map(len, records))),
            text=hash_strings(pa.array(written, pa.string())),
            blanks=np.minimum(blanks, 255).astype(np.uint8),
            has_id=np.array([bool(name) for some in records for name in some.ids]),
        )

    def _languages(self, records: list[Records]) -> list[list[str]]:
        schema = self.request.schema
        if holds(records[0].file) != "text":
            return [[] for some in records for _ in some.places]
        rows = zip(*(self.values(records, field) for field in schema.word_fields), strict=True)
        names = (language_of(texts, schema.tokeniser.languages) for texts in rows)
        return [[name] if name else [] for name in names]

    def _field(self, file: InputFile, field: Field, values: list[Any]) -> Counts:
        if field.kind == "vectors":
            return Vectors.of_rows(values, self.request.schema.dimensions or 0)
        if field.kind == "kept":
            return Counts.of_texts(pa.array(values, pa.string()))
        return self._count(file, values) if field.kind == "words" else attribute_counts(values)

    def _count(self, file: InputFile, values: list[Any]) -> Counts:
        tokeniser = self.request.schema.tokeniser
        if holds(file) == "text":
            return tokeniser.count(values, self.vocabulary)
        bags = list(chain.from_iterable(values))
        words = self.vocabulary.words if self.vocabulary else None
        if holds(file) == "counts of words":
            words, columns = _columns_of(bags, words, tokeniser.stop_words)
        else:
            numbers = np.concatenate([np.empty(0, np.int64), *(bag.numbers for bag in bags)])
            columns = numbers - (file.ids_from or 0)
            if words is None or ((columns < 0) | (columns >= len(words))).any():
                raise _changed(file)  # The first pass found no such word.
        lengths = np.array([sum(len(bag.counts) for bag in row) for row in values], np.intp)
        counts = np.concatenate([np.empty(0), *(bag.counts for bag in bags)])
        rows, kept = np.repeat(np.arange(len(values)), lengths), columns >= 0
        return count_entries(len(values), rows[kept], columns[kept], words, counts[kept])

    def _first_words(self, file: InputFile, bags: list[Any]) -> str:
        most = SNIPPET_CHARACTERS // 4
        if not (self.vocabulary and holds(file) == "counts of numbered words"):
            return " ".join(word for bag in bags for word in bag.words[:most])
        places = [number - (file.ids_from or 0) for bag in bags for number in bag.numbers[:most]]
        return " ".join(self.vocabulary.words.take(np.array(places, np.int64)).to_pylist())


def _terms(records: Records, field: Field, date_order: str | None) -> Iterator[list[str]]:
    for place, *cells in zip(records.places, *records.fields[field.name], strict=True):
        try:
            yield [term for c in cells for term in attribute_terms(field.kind, c, date_order)]
        except BadValue as error:
            line = records.file.lines_before() + place
            raise records.file.refusal(line, f"in {field.name!r}, {error}") from None


def _as_texts(column: list[Any]) -> list[str]:
    return [cell if isinstance(cell, str) else "\n".join(cell) for cell in column]


def _as_written(cells: tuple[Any, ...]) -> str:
    """The values of a list, or of several columns of one name, have semicolons between."""
    values = chain.from_iterable(cell if isinstance(cell, list) else [cell] for cell in cells)
    return "; ".join(filter(None, map(as_text, values)))


def _listed_terms(cells: tuple[Any, ...]) -> str:
    return Listed(chain.from_iterable(c if isinstance(c, list) else given_terms(c) for c in cells))


def _is_blank(cell: Cell) -> bool:
    return not (cell.strip() if isinstance(cell, str) else cell)


def _columns_of(
    bags: list[Bag], words: pa.Array | None, stop_words: Sequence[str]
) -> tuple[pa.Array, NDArray[Any]]:
    """`words`, or else the bags' own in sorted order; and each entry's place in them, or −1."""
    terms = pa.array(chain.from_iterable(bag.words for bag in bags), pa.string())
    if words is None:
        unwanted = pc.utf8_lower(pa.array(stop_words, pa.string()))
        stopped = pc.is_in(pc.utf8_lower(words := terms.unique()), value_set=unwanted)
        words = words.filter(pc.invert(stopped)).sort()
    return words, pc.index_in(terms, value_set=words).fill_null(-1).to_numpy()


def _snippet(*texts: str) -> str:
    for text in texts:
        start = text[:SNIPPET_CHARACTERS]
        if start.isprintable() and "  " not in f" {start} ":  # Most need no tidying.
            return start
        if words := text.lstrip()[: 2 * SNIPPET_CHARACTERS].split():
            return " ".join(words)[:SNIPPET_CHARACTERS]
    return ""


def text_pieces(
    measured: Iterable[tuple[Run, Sizes]],
    request: Request,
    vocabulary: Vocabulary | None,
    first_row: int,
) -> Iterator[TextPiece]:
    """Pieces of a bounded size, which may span files. Only the records' sizes decide the cuts."""
    runs: list[Run] = []
    documents = size = 0
    for run, sizes in measured:
        start = 0
        while start < len(sizes):
            totals = size + np.cumsum(sizes[start : start + MOST_DOCUMENTS - documents], dtype=int)
            taken = min(len(totals), int(np.searchsorted(totals, PIECE_CHARACTERS)) + 1)
            runs.append(run if taken == len(run) else run[start : start + taken])
            start, documents, size = start + taken, documents + taken, int(totals[taken - 1])
            if documents == MOST_DOCUMENTS or size >= PIECE_CHARACTERS:
                yield TextPiece(runs, first_row, request, vocabulary)
                first_row += documents
                runs, documents, size = [], 0, 0
    if runs:
        yield TextPiece(runs, first_row, request, vocabulary)


@dataclass(frozen=True)
class MatrixPiece:
    """The rows of a count matrix that make one shard."""

    block: RowBlock
    name: str
    row_in_matrix: int
    first_row: int
    schema: Schema
    words: pa.Array  # one for each column
    ids: list[str]  # none where the rows have only numbers

    def __len__(self) -> int:
        return len(self.block.indptr) - 1

    def load(self) -> Documents:
        documents = len(self)
        rows = np.repeat(np.arange(documents), np.diff(self.block.indptr))
        columns, values = self.block.entries()
        outside = (columns < 0) | (columns >= len(self.words))
        if (wrong := outside | wrong_counts(values)).any():
            at = int(wrong.argmax())
            place = f"{self.name}, row {self.row_in_matrix + rows[at]}, column {columns[at]}"
            fault = f"there are only {len(self.words)} columns" if outside[at] else ""
            raise InputError(f"{place} (from 0): {fault or bad_count(values[at])}")
        counts = count_entries(documents, rows, columns, self.words, values)
        fields = unobserved_fields(self.schema, documents)
        fields[self.schema.fields[0].name] = counts
        ids = pa.array(self.ids, pa.string()) if self.ids else numerals(self.first_row, documents)
        return Documents(ids, fields, content_hash([counts]))

    def read(self, snippets: bool) -> tuple[Documents, None]:
        return self.load(), None


def unobserved_fields(schema: Schema, documents: int) -> dict[str, Counts]:
    zeros = np.broadcast_to(np.float32(0), (documents, schema.dimensions or 0))
    return {
        field.name: Vectors.of(zeros) if field.kind == "vectors" else unobserved(documents)
        for field in schema.fields
    }


def matrix_pieces(
    matrices: Iterable[tuple[Matrix, InputFile | None]],
    schema: Schema,
    words: pa.Array,
    first_row: int,
) -> Iterator[MatrixPiece]:
    """Each matrix may come with a file that lists the ids of its rows."""
    for matrix, id_list in matrices:
        row, own_words = 0, words.slice(0, matrix.columns)
        lines, listed = id_list.lines() if id_list else iter(()), 0
        for block in matrix.blocks():
            rows, first = len(block.indptr) - 1, first_row + row
            ids = [line.strip() or str(n) for n, line in enumerate(islice(lines, rows), first)]
            if not id_list or len(ids) == rows:
                yield MatrixPiece(block, matrix.name, row, first, schema, own_words, ids)
            row, listed = row + rows, listed + len(ids)
        if id_list and (listed := listed + sum(1 for line in lines if line.strip())) != row:
            raise InputError(
                f"{id_list} has {listed:,} ids, but {matrix.name} has {row:,} rows; "
                "mend the list, or remove it"
            )
        first_row += row
