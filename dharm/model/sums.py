"""Sums over documents that come out the same however they are grouped.

Every pass over a corpus (a gradient, a product for the spectral start, the topic readout) is a
`Task`. A chunk of documents gives float32 values for the rows that it used. Those are rounded to
fixed point before chunks are added, and integer addition does not depend on its order.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DivergenceError
from dharm.model.rows import Batch, Floats, Indices, RowIndex
from dharm.model.simd import add_as_integers, add_scaled, aligned_zeros, kernel, set_from_integers

Fixed = NDArray[np.int64]

UNIT = 2.0**-24  # The value of one step of fixed point.
LARGEST = 2.0**26  # Up to 2,048 chunks of this size add up without overflow.


class Part(NamedTuple):
    """What one chunk contributes."""

    values: Floats | None  # (rows used, width), to be summed over chunks
    note: NDArray[np.floating]  # Anything small, passed on as it is.


Compute = Callable[[Floats], Part]


class Task(Protocol):
    def prepare(self, batch: Batch, rng: np.random.Generator, index: RowIndex) -> Compute:
        """Name every row that the work needs to `index`; return the work, given those rows."""


class RowSum(NamedTuple):
    rows: Indices  # (used,) distinct rows of the table
    fixed: Fixed  # (used, width)

    def add_to(self, table: Floats) -> None:
        _add_to_floats(self.fixed, self.rows, table)


def add_rounded(values: Floats, positions: Indices, total: Fixed) -> None:
    """total[positions] += values, in fixed point."""
    if _add_rounded(values, positions, total):
        raise DivergenceError("a sum over documents is no longer a finite number of usable size")


def combine(sums: Sequence[RowSum], index: RowIndex) -> RowSum:
    if len(sums) == 1:
        return sums[0]
    positions = [index.local(part.rows) for part in sums]
    rows = index.finish()
    total = aligned_zeros(len(rows), sums[0].fixed.shape[1], np.int64)
    for part, place in zip(sums, positions, strict=True):
        add_fixed(part.fixed, place, total)
    return RowSum(rows, total)


@kernel
def _add_rounded(values: Floats, positions: Indices, total: Fixed) -> int:
    out_of_range = 0
    flat = values.ravel()
    for e in range(len(flat)):
        out_of_range += not abs(flat[e]) < np.float32(LARGEST)
    if out_of_range:
        return out_of_range
    for k in range(len(positions)):
        add_as_integers(total, positions[k], 1 / UNIT, values, k)
    return 0


@kernel
def add_fixed(values: Fixed, positions: Indices, total: Fixed) -> None:
    """total[positions] += values"""
    for k in range(len(positions)):
        source, target = values[k], total[positions[k]]
        for t in range(len(source)):
            target[t] += source[t]


@kernel
def _add_to_floats(values: Fixed, rows: Indices, table: Floats) -> None:
    row = np.empty((1, values.shape[1]), np.float32)
    for k in range(len(rows)):
        set_from_integers(row, 0, UNIT, values, k)
        add_scaled(table, rows[k], 1.0, row, 0)
