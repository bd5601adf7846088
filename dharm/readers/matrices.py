"""Count matrices of any origin, cut into the same pieces of whole rows."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.attributes import unobserved
from dharm.readers.files import InputFile
from dharm.readers.sections import Workers
from dharm.system.spill import Spill
from dharm.text.counting import content_hash, count_entries
from dharm.text.documents import Documents
from dharm.text.schema import Schema
from dharm.text.vocabulary import numerals

MOST_DOCUMENTS = 1 << 14  # in a piece, and so in a shard
PIECE_ENTRIES = 1 << 19
MOST_ROWS = 1 << 31
MOST_COLUMNS = 1 << 25
FREE_ROWS, ROWS_PER_ENTRY = 1 << 22, 100
LARGEST_COUNT = 1e30  # sums of such counts still fit float32

Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # rows, columns and values, from 0
Cells = tuple[NDArray[Any], NDArray[Any]]  # columns and values
_ENTRY = np.dtype([("row", np.int32), ("column", np.int32), ("value", np.float64)])


class Block(NamedTuple):
    """Whole rows as CSR, unchecked: entries may be unsorted, repeated, zero or wrong."""

    indptr: NDArray[Any]
    entries: Callable[[], Cells]  # gives indices and data; a worker may have to read them first


@dataclass(frozen=True)
class Matrix:
    name: str
    columns: int
    blocks: Callable[[Workers | None], Iterator[Block]]
    stream: InputFile | None = None  # The file, if it can only be read from its start.
    ids: InputFile | None = None  # a list of them, where the rows have any


def check_shape(name: str, shape: tuple[Any, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"{name} has the shape {shape}; counts need documents × words")
    if min(shape) < 0 or shape[0] > MOST_ROWS or not shape[1] <= MOST_COLUMNS:
        raise InputError(
            f"{name} has {shape[0]:,} rows and {shape[1]:,} columns; "
            f"the limits are {MOST_ROWS:,} documents and {MOST_COLUMNS:,} words"
        )


def check_filled(name: str, rows: int, entries: int) -> None:
    """A few bytes of header could otherwise ask for billions of empty documents."""
    if rows > FREE_ROWS + ROWS_PER_ENTRY * entries:
        raise InputError(
            f"{name} has {rows:,} rows and only {entries:,} entries; past {FREE_ROWS:,} rows the "
            f"limit is {ROWS_PER_ENTRY} rows an entry, so check its header or leave out empty rows"
        )


def check_type(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise InputError(f"{name} holds values of type {dtype}; counts must be real numbers")


def cut_window(
    indptr: NDArray[Any], entries: Callable[[int, int], Callable[[], Cells]]
) -> Iterator[Block]:
    """Cut up to MOST_DOCUMENTS rows into even blocks. `entries(start, stop)` is asked in order."""
    indptr = indptr.astype(np.int64)
    parts = max(1, -(-int(indptr[-1] - indptr[0]) // PIECE_ENTRIES))
    inner = np.searchsorted(indptr, np.linspace(indptr[0], indptr[-1], parts + 1)[1:-1])
    for first, last in pairwise(sorted({0, *inner.tolist(), len(indptr) - 1})):
        start, stop = int(indptr[first]), int(indptr[last])
        yield Block(indptr[first : last + 1] - start, entries(start, stop))


def at_hand(indices: NDArray[Any], data: NDArray[Any]) -> Callable[[], Cells]:
    """Entries that travel with their block."""
    return functools.partial(_cells, indices, data)


def _cells(indices: NDArray[Any], data: NDArray[Any]) -> Cells:
    return indices, data


def cut_rows(indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any]) -> Iterator[Block]:
    return cut_window(indptr, lambda a, b: at_hand(indices[a:b], data[a:b]))


def blocks_by_row(rows: int, batches: Iterable[Entries]) -> Iterator[Block]:
    """Entries in any order, brought into rows a window at a time, by way of a temporary file."""
    with contextlib.closing(Spill(_ENTRY)) as disk:
        for batch in batches:
            _spill(disk, batch)
        for window, first in enumerate(range(0, rows, MOST_DOCUMENTS)):
            entries = disk.read(window)
            entries = entries[np.argsort(entries["row"], kind="stable")]
            bounds = np.arange(first, min(first + MOST_DOCUMENTS, rows) + 1)
            indptr = np.searchsorted(entries["row"], bounds)
            yield from cut_rows(indptr, entries["column"], entries["value"])


def _spill(disk: Spill, batch: Entries) -> None:
    entries = np.empty(len(batch[0]), _ENTRY)
    entries["row"], entries["column"], entries["value"] = batch
    entries = entries[entries["value"] != 0]
    entries = entries[np.argsort(entries["row"] // MOST_DOCUMENTS, kind="stable")]
    windows, starts = np.unique(entries["row"] // MOST_DOCUMENTS, return_index=True)
    for window, part in zip(windows, np.split(entries, starts)[1:], strict=True):
        disk.append(int(window), part)


@dataclass(frozen=True)
class MatrixPiece:
    block: Block
    name: str
    row_in_matrix: int
    first_row: int
    schema: Schema
    words: pa.Array  # one for each column
    ids: list[str] | None = None
    stream = None  # Unlike a piece of a compressed text, it needs none before it.

    def load(self) -> Documents:
        documents = len(self.block.indptr) - 1
        rows = np.repeat(np.arange(documents), np.diff(self.block.indptr))
        columns, values = self.block.entries()
        self._check(rows, columns, values)
        counts = count_entries(documents, rows, columns, self.words, values)
        fields = {field.name: unobserved(documents) for field in self.schema.fields}
        fields[self.schema.fields[0].name] = counts
        ids = pa.array(self.ids, pa.string()) if self.ids else numerals(self.first_row, documents)
        return Documents(ids, fields, content_hash([counts]))

    def read(self, snippets: bool, cursor: object = None) -> tuple[Documents, None]:
        return self.load(), None

    def _check(self, rows: NDArray[Any], columns: NDArray[Any], values: NDArray[Any]) -> None:
        outside = (columns < 0) | (columns >= len(self.words))
        wrong = outside | wrong_counts(values)
        if wrong.any():
            at = int(wrong.argmax())
            place = f"{self.name}, row {self.row_in_matrix + rows[at]}, column {columns[at]}"
            fault = f"there are only {len(self.words)} columns" if outside[at] else ""
            raise InputError(f"{place} (from 0): {fault or bad_count(values[at])}")


def wrong_counts(values: NDArray[Any]) -> NDArray[np.bool_]:
    return ~((values >= 0) & (values <= np.float64(LARGEST_COUNT)))


def bad_count(value: float) -> str:
    what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"{value:g}"
    if value < 0:
        return f"Negative values in data: the count is {what}; pass raw counts or weights from 0 up"
    return f"the count is {what}; counts must be finite and at most {LARGEST_COUNT:g}"


def matrix_pieces(
    matrices: Iterable[Matrix],
    schema: Schema,
    words: pa.Array,
    first_row: int,
    workers: Workers | None,
) -> Iterator[MatrixPiece]:
    for matrix in matrices:
        row, own_words = 0, words.slice(0, matrix.columns)
        lines, listed = matrix.ids.lines() if matrix.ids else iter(()), 0
        for block in matrix.blocks(workers):
            rows = len(block.indptr) - 1
            ids = [
                line.strip() or str(first_row + n)
                for n, line in enumerate(islice(lines, rows), row)
            ]
            listed += len(ids)
            if not matrix.ids or len(ids) == rows:
                yield MatrixPiece(
                    block, matrix.name, row, first_row + row, schema, own_words, ids or None
                )
            row += rows
        if matrix.ids and (listed := listed + sum(1 for line in lines if line.strip())) != row:
            raise InputError(
                f"{matrix.ids} has {listed:,} ids, but {matrix.name} has {row:,} rows; "
                "mend the list, or remove it"
            )
        first_row += row
