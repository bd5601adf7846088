"""Count matrices of any origin, cut into the same blocks of whole rows."""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.readers.rows import BadValue
from dharm.system.spill import Spill

MOST_DOCUMENTS = 1 << 14  # in a piece, and so in a shard
PIECE_ENTRIES = 1 << 19
MOST_ROWS = 1 << 31
MOST_COLUMNS = 1 << 25
FREE_ROWS, ROWS_PER_ENTRY = 1 << 22, 100
LARGEST_COUNT = 1e30  # sums of such counts still fit float32

Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # rows, columns and values, from 0
Cells = tuple[NDArray[Any], NDArray[Any]]  # columns and values
Part = TypeVar("Part")
_ENTRY = np.dtype([("row", np.int32), ("column", np.int32), ("value", np.float64)])


class RowBlock(NamedTuple):
    """Whole rows as CSR, unchecked: entries may be unsorted, repeated, zero or wrong."""

    indptr: NDArray[Any]
    entries: Callable[[], Cells]  # gives indices and data, which may lie in another process


@dataclass(frozen=True)
class Matrix:
    """A count matrix that has been opened, and whose rows can be read in order."""

    name: str
    shape: tuple[Any, ...]  # A Dask array may not know its number of rows.
    blocks: Callable[[], Iterator[RowBlock]]
    entries: int | None = None  # as the header of a file states
    dask_array: Any = None  # that it is computed from

    def __post_init__(self) -> None:
        if len(self.shape) != 2:
            cause = f"has the shape {self.shape}; counts need documents × words"
            raise InputError(f"{self.name} {cause}")
        rows, columns = self.shape
        if min(self.shape) < 0 or rows > MOST_ROWS or columns > MOST_COLUMNS:
            raise InputError(
                f"{self.name} has {rows:,} rows and {columns:,} columns; "
                f"the limits are {MOST_ROWS:,} documents and {MOST_COLUMNS:,} words"
            )
        # A few bytes of header could otherwise ask for billions of empty documents.
        if self.entries is not None and rows > FREE_ROWS + ROWS_PER_ENTRY * self.entries:
            raise InputError(
                f"{self.name} has {rows:,} rows and only {self.entries:,} entries; past "
                f"{FREE_ROWS:,} rows the limit is {ROWS_PER_ENTRY} rows an entry, so check its "
                "header or leave out empty rows"
            )

    @property
    def columns(self) -> int:
        return int(self.shape[1])


def check_type(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise InputError(f"{name} holds values of type {dtype}; counts must be real numbers")


def windows(parts: Iterable[tuple[Part, int]]) -> Iterator[list[tuple[Part, slice]]]:
    """From parts, with their numbers of rows, to the slices that make up MOST_DOCUMENTS at a time.

    So shards do not depend on how an array was chunked.
    """
    window, room = [], MOST_DOCUMENTS
    for part, rows in parts:
        start = 0
        while taken := min(room, rows - start):
            window.append((part, slice(start, start + taken)))
            start, room = start + taken, room - taken
            if not room:
                yield window
                window, room = [], MOST_DOCUMENTS
    if window:
        yield window


def cut_window(
    indptr: NDArray[Any], entries: Callable[[int, int], Callable[[], Cells]]
) -> Iterator[RowBlock]:
    """Cut up to MOST_DOCUMENTS rows into even blocks. `entries(start, stop)` is asked in order."""
    indptr = indptr.astype(np.int64)
    parts = max(1, -(-int(indptr[-1] - indptr[0]) // PIECE_ENTRIES))
    inner = np.searchsorted(indptr, np.linspace(indptr[0], indptr[-1], parts + 1)[1:-1])
    for first, last in pairwise(sorted({0, *inner.tolist(), len(indptr) - 1})):
        start, stop = int(indptr[first]), int(indptr[last])
        yield RowBlock(indptr[first : last + 1] - start, entries(start, stop))


def at_hand(indices: NDArray[Any], data: NDArray[Any]) -> Callable[[], Cells]:
    """Entries that are read already."""
    return functools.partial(tuple, (indices, data))  # type: ignore[return-value]


def cut_rows(indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any]) -> Iterator[RowBlock]:
    return cut_window(indptr, lambda a, b: at_hand(indices[a:b], data[a:b]))


class EntriesOnDisk:
    """Entries in any order, brought into rows a window at a time, by way of a temporary file."""

    def __init__(self) -> None:
        self._disk = Spill(_ENTRY)
        weakref.finalize(self, self._disk.close)

    def add(self, batch: Entries) -> None:
        entries = np.empty(len(batch[0]), _ENTRY)
        entries["row"], entries["column"], entries["value"] = batch
        entries = entries[entries["value"] != 0]
        entries = entries[np.argsort(entries["row"] // MOST_DOCUMENTS, kind="stable")]
        numbers, starts = np.unique(entries["row"] // MOST_DOCUMENTS, return_index=True)
        for window, part in zip(numbers, np.split(entries, starts)[1:], strict=True):
            self._disk.append(int(window), part)

    def blocks(self, rows: int) -> Iterator[RowBlock]:
        for window, first in enumerate(range(0, rows, MOST_DOCUMENTS)):
            entries = self._disk.read(window)
            entries = entries[np.argsort(entries["row"], kind="stable")]
            bounds = np.arange(first, min(first + MOST_DOCUMENTS, rows) + 1)
            indptr = np.searchsorted(entries["row"], bounds)
            yield from cut_rows(indptr, entries["column"], entries["value"])


def blocks_by_row(rows: int, batches: Iterable[Entries]) -> Iterator[RowBlock]:
    disk = EntriesOnDisk()
    for batch in batches:
        disk.add(batch)
    yield from disk.blocks(rows)


def wrong_counts(values: NDArray[Any]) -> NDArray[np.bool_]:
    return ~((values >= 0) & (values <= np.float64(LARGEST_COUNT)))


def checked_counts(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    if (wrong := wrong_counts(counts)).any():
        raise BadValue(bad_count(counts[wrong.argmax()]))
    return counts


def bad_count(value: float) -> str:
    what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"{value:g}"
    if value < 0:
        return f"Negative values in data: the count is {what}; pass raw counts or weights from 0 up"
    return f"the count is {what}; counts must be finite and at most {LARGEST_COUNT:g}"
