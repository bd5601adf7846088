"""Count matrices of any origin, cut into the same blocks of whole rows."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.system.spill import Spill

MOST_DOCUMENTS = 1 << 14  # in a piece, and so in a shard
PIECE_ENTRIES = 1 << 19
MOST_ROWS = 1 << 31
MOST_COLUMNS = 1 << 25
FREE_ROWS, ROWS_PER_ENTRY = 1 << 22, 100
LARGEST_COUNT = 1e30  # sums of such counts still fit float32

Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # rows, columns and values, from 0
Cells = tuple[NDArray[Any], NDArray[Any]]  # columns and values
_ENTRY = np.dtype([("row", np.int32), ("column", np.int32), ("value", np.float64)])


class RowBlock(NamedTuple):
    """Whole rows as CSR, unchecked: entries may be unsorted, repeated, zero or wrong."""

    indptr: NDArray[Any]
    entries: Callable[[], Cells]  # gives indices and data, which may lie in another process


@dataclass(frozen=True)
class Matrix:
    """A count matrix that has been opened, and whose rows can be read in order."""

    name: str
    columns: int
    blocks: Callable[[], Iterator[RowBlock]]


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


def blocks_by_row(rows: int, batches: Iterable[Entries]) -> Iterator[RowBlock]:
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


def wrong_counts(values: NDArray[Any]) -> NDArray[np.bool_]:
    return ~((values >= 0) & (values <= np.float64(LARGEST_COUNT)))


def bad_count(value: float) -> str:
    what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"{value:g}"
    if value < 0:
        return f"Negative values in data: the count is {what}; pass raw counts or weights from 0 up"
    return f"the count is {what}; counts must be finite and at most {LARGEST_COUNT:g}"
