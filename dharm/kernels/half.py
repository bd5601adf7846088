"""Weights in 16 bits, as workers get them for a gradient. The driver's own keep all 32.

The format is a sign, five bits of exponent and ten of fraction, like IEEE's half precision, which
Numba lacks. It spans 2⁻¹⁸ to 2¹⁴: what is smaller becomes zero, and training stops as divergent
before a weight is larger.
"""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.buffers import aligned_empty
from dharm.kernels.rows import AHEAD, Floats, Indices
from dharm.kernels.simd import kernel, prefetch

Halves = NDArray[np.int16]

_DROPPED = 13  # Bits of a float32's fraction.
_BIAS = (127 - 18) << 10


def to_halves(values: Floats) -> Halves:
    halves: Halves = aligned_empty(len(values), values.shape[1], np.int16)
    _narrow(values.ravel().view(np.int32), halves.ravel())
    return halves


def take_halves(table: Halves, rows: Indices) -> Floats:
    """table[rows], as floats."""
    taken = aligned_empty(len(rows), table.shape[1])
    _take_widened(table, rows, taken.view(np.int32))
    return taken


@kernel
def _narrow(bits: Indices, halves: Halves) -> None:
    for e in range(len(bits)):
        size = np.int32((((bits[e] & 0x7FFFFFFF) + (1 << _DROPPED - 1)) >> _DROPPED) - _BIAS)
        halves[e] = min(max(size, np.int32(0)), np.int32(0x7FFF)) | (bits[e] >> 16 & 0x8000)


@kernel
def _take_widened(table: Halves, rows: Indices, bits: Indices) -> None:
    for k in range(len(rows)):
        prefetch(table, rows[min(k + AHEAD, len(rows) - 1)])
        row = rows[k]
        for j in range(table.shape[1]):
            size, sign = table[row, j] & 0x7FFF, table[row, j] & 0x8000
            bits[k, j] = (size + _BIAS) << _DROPPED | sign << 16 if size else 0
