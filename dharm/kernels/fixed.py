"""Sums in fixed point, which come out the same however their terms are grouped.

A float32 term is rounded to a multiple of 2⁻²⁰, and integer addition does not depend on its order.
A row of a gradient is mostly the luck of its documents, so it is rounded further, to a few bits of
its largest value. Packing a sum then drops the bytes that a row does not use, and loses nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.kernels.buffers import aligned_empty
from dharm.kernels.rows import Floats, Indices
from dharm.kernels.simd import inlined, kernel, prefetch

FRACTION_BITS = 20
UNIT = 2.0**-FRACTION_BITS
LARGEST = 2.0**30  # Up to 2,048 terms below this size add up within 62 bits.
ROOM = 2.0**30 * UNIT  # Half of what 32 bits hold, which leaves a margin for rounding.
STRIP = 32  # Rows whose sizes are found together, and which then are still in the cache.
_SIZE = 0x7FFFFFFF  # A float32's bits, but for its sign.

Narrow = NDArray[np.int32]
Wide = NDArray[np.int64]
Bytes = NDArray[np.uint8]


class PackedSum(NamedTuple):
    """A `FixedSum` for the network. A row has a run for each byte of its values, lowest first."""

    shifts: Bytes  # (rows,) the low bits that are zero throughout a row, and are left out
    lengths: Bytes  # (rows,) the bits that are kept, with the sign. They fill whole bytes.
    runs: Bytes  # (runs of all rows, width)

    @property
    def width(self) -> int:
        return int(self.runs.shape[1])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


class FixedSum(NamedTuple):
    """A row is held in 32 bits while it is sure to fit, as nearly all are, and then in 64."""

    narrow: Narrow  # (rows, width)
    bounds: Floats  # (rows,) at least a row's largest value. At zero, the row is still unwritten.
    slots: Indices  # (rows,) a row's place in `wide`, once its bound is past ROOM
    wide: Wide  # (room for all rows, width), of which only the memory in use is touched
    filled: Indices  # (1,) how many places are taken

    @classmethod
    def zeros(cls, rows: int, width: int) -> "FixedSum":
        narrow, wide = aligned_empty(rows, width, np.int32), np.empty((rows, width), np.int64)
        bounds, slots = np.zeros(rows, np.float32), np.empty(rows, np.int32)
        return cls(narrow, bounds, slots, wide, np.zeros(1, np.int32))

    @property
    def width(self) -> int:
        return int(self.narrow.shape[1])

    @property
    def nbytes(self) -> int:
        return self.narrow.nbytes

    def run(self, rows: slice) -> "FixedSum":
        """A view of these rows."""
        return self._replace(
            narrow=self.narrow[rows], bounds=self.bounds[rows], slots=self.slots[rows]
        )

    def add_floats(self, terms: Floats, positions: Indices, units: int = 0) -> None:
        """sum[positions] += terms. A gradient is rounded by the size of its first `units` columns.

        The others have no say, as the gradient of θ may be a thousand times that of small weights.
        """
        masks = np.where(np.arange(self.width) < units, _SIZE, 0).astype(np.int32)
        if not _add_floats(terms, masks, tuning.steps.gradient_bits, positions, self):
            raise DivergenceError(
                "a sum over documents is no longer a finite number of usable size"
            )

    def add_packed(self, other: PackedSum, positions: Indices) -> None:
        """sum[positions] += other"""
        _add_packed(*(np.require(array, requirements="W") for array in other), positions, self)

    def packed(self) -> PackedSum:
        return PackedSum(*_pack(*self[:4]))

    def write_floats(self, out: Floats) -> None:
        """out[:] = sum, rounded once."""
        _write_floats(*self[:4], out)


@kernel
def _make_room(rows: Indices, sizes: Floats, total: FixedSum) -> None:
    """Ready these rows for terms of at most these sizes."""
    narrow, bounds, slots, wide, filled = total
    for k in range(len(rows)):
        row, before = rows[k], bounds[rows[k]]
        bounds[row] += sizes[k]
        if before == 0:
            for j in range(narrow.shape[1]):
                narrow[row, j] = 0
        if before < ROOM <= bounds[row]:
            slots[row] = filled[0]
            filled[0] += 1
            for j in range(narrow.shape[1]):
                wide[slots[row], j] = narrow[row, j]


@kernel
def _add_floats(
    terms: Floats, masks: Indices, kept_bits: int, positions: Indices, total: FixedSum
) -> bool:
    """Returns whether all terms were in range. As integers, floats' bits are in order of size."""
    narrow, bounds, slots, wide, _ = total
    leading, largest = np.empty(STRIP, np.int32), np.empty(STRIP, np.int32)
    for first in range(0, len(positions), STRIP):
        rows, strip = positions[first : first + STRIP], terms[first : first + STRIP]
        bits, sizes = strip.view(np.int32), largest.view(np.float32)
        for k in range(len(rows)):
            prefetch(narrow, rows[k])
            leading[k], largest[k] = _largest_bits(bits, k, masks)
            if not sizes[k] < LARGEST:
                return False
        _make_room(rows, sizes, total)
        for k in range(len(rows)):
            row, shift = rows[k], max((leading[k] >> 23) - 126 + FRACTION_BITS - kept_bits, 0)
            scale, step = _power_of_two(FRACTION_BITS - shift), _power_of_two(shift)
            if bounds[row] < ROOM:
                for j in range(len(masks)):
                    narrow[row, j] += np.int32(np.rint(strip[k, j] * scale) * step)
            else:
                for j in range(len(masks)):
                    wide[slots[row], j] += np.int64(np.rint(strip[k, j] * scale) * step)
    return True


@inlined
def _largest_bits(bits: Indices, row: int, masks: Indices) -> tuple[np.int32, np.int32]:
    of_masked = of_all = np.int32(0)
    for j in range(len(masks)):
        of_masked = max(of_masked, np.int32(bits[row, j] & masks[j]))
        of_all = max(of_all, np.int32(bits[row, j] & _SIZE))
    return of_masked, of_all


@inlined
def _power_of_two(exponent: int) -> np.float32:
    return np.int32((127 + exponent) << 23).view(np.float32)


@inlined
def _bit_length(value: int) -> int:
    """One too many at most, where the value has over 53 bits."""
    return max(int(np.float64(value).view(np.int64) >> 52) - 1022, 0)


@inlined
def _pack_row(values: Narrow | Wide, row: int, runs: Bytes, end: int) -> tuple[int, int]:
    """Writes its runs from `end` on, and returns its shift and length."""
    used = magnitudes = 0
    for j in range(values.shape[1]):
        used |= values[row, j]
        magnitudes |= values[row, j] ^ (values[row, j] >> 63)
    if not used:
        return 0, 0
    shift = _bit_length(used & -used) - 1
    length = _bit_length(magnitudes >> shift) + 1
    for byte in range((length + 7) // 8):
        for j in range(values.shape[1]):
            runs[end + byte, j] = values[row, j] >> (shift + 8 * byte)
    return shift, length


@kernel
def _pack(narrow: Narrow, bounds: Floats, slots: Indices, wide: Wide) -> tuple[Bytes, Bytes, Bytes]:
    (rows, width), end = narrow.shape, 0
    shifts, lengths = np.zeros(rows, np.uint8), np.zeros(rows, np.uint8)
    runs = np.empty((4 * (rows + (bounds >= ROOM).sum()), width), np.uint8)
    for row in range(rows):
        if bounds[row] >= ROOM:
            shifts[row], lengths[row] = _pack_row(wide, slots[row], runs, end)
        elif bounds[row]:
            shifts[row], lengths[row] = _pack_row(narrow, row, runs, end)
        end += (lengths[row] + 7) // 8
    return shifts, lengths, runs[:end]


@kernel
def _add_packed(
    shifts: Bytes, lengths: Bytes, runs: Bytes, positions: Indices, total: FixedSum
) -> None:
    narrow, bounds, slots, wide, _ = total
    largest, end = np.empty(len(positions), np.float32), 0
    for k in range(len(positions)):
        largest[k] = _power_of_two(shifts[k] + np.int64(lengths[k]) - 1 - FRACTION_BITS)
    _make_room(positions, largest, total)
    for k in range(len(positions)):
        row, size = positions[k], (lengths[k] + 7) // 8
        for byte in range(size):
            shift, sign = shifts[k] + 8 * byte, 128 * (byte == size - 1)
            if bounds[row] < ROOM:
                for j in range(runs.shape[1]):
                    narrow[row, j] += ((runs[end, j] ^ sign) - sign) << (shift & 31)
            else:
                for j in range(runs.shape[1]):
                    wide[slots[row], j] += ((runs[end, j] ^ sign) - sign) << shift
            end += 1


@kernel
def _write_floats(narrow: Narrow, bounds: Floats, slots: Indices, wide: Wide, out: Floats) -> None:
    for row in range(len(out)):
        if bounds[row] >= ROOM:
            for j in range(out.shape[1]):
                out[row, j] = np.float32(wide[slots[row], j]) * np.float32(UNIT)
        elif bounds[row]:
            for j in range(out.shape[1]):
                out[row, j] = np.float32(narrow[row, j]) * np.float32(UNIT)
        else:
            out[row] = 0
