"""Sums in fixed point, which come out the same however their terms are grouped.

A float32 term is rounded to a multiple of 2⁻²⁰, and integer addition does not depend on its order.
Nearly every row of a sum fits in 32 bits, which halves the memory and the traffic. A term that
might overflow its row goes to a 64-bit row on the side; the total of the two is the same.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DivergenceError
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import AHEAD, Floats, Indices
from dharm.kernels.simd import add_integers, add_rounded, dot, inlined, kernel, prefetch

UNIT = 2.0**-20
ROOM = 2.0**30 * UNIT  # Half of what 32 bits hold, which leaves a margin for rounding.
LARGEST = 2.0**30  # Up to 8,192 terms of this size add up within 64 bits.

Narrow = NDArray[np.int32]
Wide = NDArray[np.int64]


class FixedSum(NamedTuple):
    narrow: Narrow  # (rows, width)
    bounds: Floats  # (rows,) no narrow value is larger than its row's
    wide_rows: Indices  # (few,)
    wide: Wide  # (few, width) to be added to those rows

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def into_floats(self) -> Floats:
        """(rows, width) the sum, rounded once. It takes the place of `narrow` in memory."""
        narrow = np.require(self.narrow, requirements=("C", "W"))
        whole = (self.wide + narrow[self.wide_rows]).astype(np.float32) * np.float32(UNIT)
        values = narrow.view(np.float32)
        _to_floats(narrow.ravel())
        values[self.wide_rows] = whole
        return values


class Accumulator:
    def __init__(self, rows: int, width: int) -> None:
        self._narrow = aligned_zeros(rows, width, np.int32)
        self._bounds = np.zeros(rows, np.float32)
        self._slots = np.full(rows, -1, np.int32)  # Each row's place among the wide ones.
        self._wide = np.zeros((0, width), np.int64)

    def add_floats(self, values: Floats, positions: Indices) -> None:
        """sum[positions] += values, for distinct positions."""
        left = _add_floats(values, positions, self._narrow, self._bounds)
        large = values[left]
        if not (np.abs(large) < LARGEST).all():
            raise DivergenceError(
                "a sum over documents is no longer a finite number of usable size"
            )
        self._add_wide(np.rint(large / np.float32(UNIT)).astype(np.int64), positions[left])

    def add_sum(self, other: FixedSum, positions: Indices) -> None:
        left = _add_narrow(other.narrow, other.bounds, positions, self._narrow, self._bounds)
        self._add_wide(other.narrow[left].astype(np.int64), positions[left])
        self._add_wide(other.wide, positions[other.wide_rows])

    def _add_wide(self, values: Wide, positions: Indices) -> None:
        new = positions[self._slots[positions] < 0]
        if len(new):
            self._slots[new] = len(self._wide) + np.arange(len(new))
            self._wide = np.pad(self._wide, ((0, len(new)), (0, 0)))
        self._wide[self._slots[positions]] += values

    def result(self) -> FixedSum:
        rows = np.flatnonzero(self._slots >= 0).astype(np.int32)
        return FixedSum(self._narrow, self._bounds, rows, self._wide[self._slots[rows]])


@inlined
def _make_room(bounds: Floats, row: int, size: np.float32) -> bool:
    fits = bounds[row] + size < ROOM  # False for NaN.
    bounds[row] += size if fits else np.float32(0)
    return fits


@kernel
def _add_floats(values: Floats, positions: Indices, narrow: Narrow, bounds: Floats) -> Indices:
    """Returns the rows of `values` that did not fit."""
    left, count = np.empty(len(positions), np.int32), 0
    for k in range(len(positions)):
        prefetch(narrow, positions[min(k + AHEAD, len(positions) - 1)])
        if _make_room(bounds, positions[k], np.sqrt(dot(values, k, values, k))):
            add_rounded(narrow, positions[k], 1 / UNIT, values, k)
        else:
            left[count] = k
            count += 1
    return left[:count]


@kernel
def _add_narrow(
    values: Narrow, sizes: Floats, positions: Indices, narrow: Narrow, bounds: Floats
) -> Indices:
    left, count = np.empty(len(positions), np.int32), 0
    for k in range(len(positions)):
        prefetch(narrow, positions[min(k + AHEAD, len(positions) - 1)])
        if _make_room(bounds, positions[k], sizes[k]):
            add_integers(narrow, positions[k], values, k)
        else:
            left[count] = k
            count += 1
    return left[:count]


@kernel
def _to_floats(narrow: Narrow) -> None:
    for e in range(len(narrow)):
        narrow[e] = np.float32(np.float32(narrow[e]) * np.float32(UNIT)).view(np.int32)
