"""Sparse rows, and their products with dense tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.simd import LANES, add_scaled, copy_row, kernel, prefetch
from dharm.kernels.tiles import gather, scatter

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Offsets = NDArray[np.int64]

AHEAD = 8  # How many entries ahead a kernel asks for a row of a table.


class SparseRows(NamedTuple):
    """A CSR matrix whose indices are rows of a table."""

    indptr: Offsets
    indices: Indices
    data: Floats

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    def lengths(self) -> Offsets:
        return np.diff(self.indptr)

    def totals(self) -> Floats:
        return _totals(self.indptr, self.data)

    def emptied(self) -> "SparseRows":
        return no_rows(self.size)

    def take(self, chosen: Offsets) -> "SparseRows":
        indptr = offsets(self.indptr[chosen + 1] - self.indptr[chosen])
        taken = SparseRows(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))
        _take(*self, chosen, *taken)
        return taken

    def dealt(self, parts: int, rng: np.random.Generator) -> "SparseRows":
        """Each row becomes so many, a power of two; a die decides where each entry goes."""
        indptr = np.zeros(parts * self.size + 1, np.int64)
        split = SparseRows(indptr, np.empty_like(self.indices), np.empty_like(self.data))
        dice = rng.bit_generator.random_raw(len(self.data) // 8 + 1).view(np.uint8)
        _deal(*self, dice & np.uint8(parts - 1), parts, *split)
        return split

    def halves(self, rng: np.random.Generator) -> "SparseRows":
        """Row d becomes rows 2d and 2d + 1."""
        return self.dealt(2, rng)

    def times(self, table: Floats) -> Floats:
        """X · table, (size, width). The table's width is a multiple of LANES."""
        out = aligned_zeros(self.size, table.shape[1])
        _gather(*self, table, out)
        return out

    def add_transposed(self, dense: Floats, table: Floats) -> None:
        """table += Xᵀ · dense, with dense (size, width)."""
        _scatter(*self, dense, table)


Minibatch = tuple[SparseRows, ...]  # Some documents: one SparseRows for each block of the model.


def no_rows(size: int) -> SparseRows:
    """A block that is unobserved in `size` documents."""
    return SparseRows(np.zeros(size + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))


def offsets(lengths: NDArray[np.integer]) -> Offsets:
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def stack(parts: Sequence[SparseRows]) -> SparseRows:
    return SparseRows(
        offsets(np.concatenate([part.lengths() for part in parts])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.data for part in parts]),
    )


def side_by_side(blocks: Sequence[SparseRows]) -> SparseRows:
    """Each row with its entries of all the blocks."""
    if len(blocks) == 1:
        return blocks[0]
    order = np.arange(len(blocks) * blocks[0].size).reshape(len(blocks), -1).T.ravel()
    joined = stack(blocks).take(order)
    return joined._replace(indptr=joined.indptr[:: len(blocks)].copy())


def padded_width(columns: int) -> int:
    return -(-columns // LANES) * LANES


def take_rows(table: Floats, rows: Indices) -> Floats:
    """table[rows]"""
    taken = aligned_empty(len(rows), table.shape[1])
    _take_rows(table, rows, taken)
    return taken


def widen(dense: NDArray[np.floating], width: int | None = None) -> Floats:
    """A float32 copy with zero columns added, fit for the kernels."""
    out = aligned_zeros(len(dense), width or padded_width(dense.shape[1]))
    out[:, : dense.shape[1]] = dense
    return out


class RowIndex:
    """Numbers the rows of a large table that some work uses, in order of first use.

    Work then runs on a small table of just those rows. Only `__init__` costs time in proportion
    to the large table, so one index is kept and used again.
    """

    def __init__(self, states: int) -> None:
        self._number = np.full(states, -1, np.int32)
        self._used = np.empty(states + 1, np.int32)
        self._count = 0

    def local(self, rows: Indices) -> Indices:
        numbers = np.empty(rows.shape, np.int32)
        self._count = _number(rows.ravel(), self._number, self._used, self._count, numbers.ravel())
        return numbers

    def localise(self, sparse: SparseRows) -> SparseRows:
        return sparse._replace(indices=self.local(sparse.indices))

    def union(self, parts: Sequence[Indices]) -> tuple[Indices, list[Indices]]:
        """The rows of all parts, and the positions among them of each part's distinct rows.

        A lone part keeps its order. Otherwise the rows ascend, which suits the cache.
        """
        if len(parts) == 1:
            return parts[0], [np.arange(len(parts[0]), dtype=np.int32)]
        for part in parts:
            self.local(part)
        rows = self._used[: self._count]
        rows.sort()
        self._number[rows] = np.arange(len(rows), dtype=np.int32)
        positions = [self._number.take(part) for part in parts]
        return self.finish(), positions

    def used(self) -> Indices:
        """The rows used so far, by their numbers."""
        return self._used[: self._count].copy()

    def finish(self) -> Indices:
        """The rows used. The index is empty afterwards."""
        used = self.used()
        self._number[used] = -1
        self._count = 0
        return used


@kernel
def _number(rows: Indices, number: Indices, used: Indices, count: int, out: Indices) -> int:
    for e in range(len(rows)):
        row = np.uint32(rows[e])  # Unsigned positions spare the check for negative ones.
        known = number[row]
        # Without a branch: whether a row is new cannot be predicted.
        new = known < 0
        out[e] = number[row] = known + new * (count + 1)
        used[np.uint64(count)] = row
        count += new
    return count


@kernel
def _totals(indptr: Offsets, data: Floats) -> Floats:
    totals = np.empty(len(indptr) - 1, np.float32)
    for r in range(len(totals)):
        total = np.float32(0)
        row = data[indptr[r] : indptr[r + 1]]
        for e in range(len(row)):
            total += row[e]
        totals[r] = total
    return totals


@kernel
def _take(
    indptr: Offsets,
    indices: Indices,
    data: Floats,
    chosen: Offsets,
    new_indptr: Offsets,
    new_indices: Indices,
    new_data: Floats,
) -> None:
    for r in range(len(chosen)):
        source, target = np.uint64(indptr[chosen[r]]), np.uint64(new_indptr[r])
        for k in range(np.uint64(new_indptr[r + 1]) - target):
            new_indices[target + k] = indices[source + k]
            new_data[target + k] = data[source + k]


@kernel
def _deal(
    indptr: Offsets,
    indices: Indices,
    data: Floats,
    dice: NDArray[np.uint8],
    parts: int,
    new_indptr: Offsets,
    new_indices: Indices,
    new_data: Floats,
) -> None:
    """A counting sort of each row. A part's end starts at its beginning, and moves as it fills."""
    for r in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[r]), np.uint64(indptr[r + 1])
        ends = new_indptr[parts * r + 1 : parts * (r + 1) + 1]
        for e in range(start, stop):
            ends[dice[e]] += 1
        first = indptr[r]
        for part in range(parts):
            ends[part], first = first, first + ends[part]
        for e in range(start, stop):
            place = np.uint64(ends[dice[e]])
            ends[dice[e]] += 1
            new_indices[place], new_data[place] = indices[e], data[e]


@kernel
def _gather(indptr: Offsets, indices: Indices, data: Floats, table: Floats, out: Floats) -> None:
    for r in range(len(indptr) - 1):
        gather(table, indices, data, indptr[r], indptr[r + 1], out, r)


@kernel
def _scatter(indptr: Offsets, indices: Indices, data: Floats, dense: Floats, table: Floats) -> None:
    for r in range(len(indptr) - 1):
        for e in range(indptr[r + 1], indptr[min(r + 2, len(indptr) - 1)]):
            prefetch(table, indices[e])
        scatter(table, indices, data, indptr[r], indptr[r + 1], dense, r)


@kernel
def _take_rows(table: Floats, rows: Indices, taken: Floats) -> None:
    for k in range(len(rows)):
        prefetch(table, rows[min(k + AHEAD, len(rows) - 1)])
        copy_row(taken, k, table, rows[k])


@kernel
def add_rows(table: Floats, rows: Indices, values: Floats) -> None:
    """table[rows] += values"""
    for k in range(len(rows)):
        prefetch(table, rows[min(k + AHEAD, len(rows) - 1)])
        add_scaled(table, rows[k], 1.0, values, k)
