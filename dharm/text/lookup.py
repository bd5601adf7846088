"""Find strings in a list, at a cost that does not grow with the list.

Arrow's `index_in` would build its table anew for every shard, and a dict needs a Python object
for every term.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.kernels.rows import Indices
from dharm.kernels.simd import inlined, kernel

Bytes = NDArray[np.uint8]
Slots = NDArray[np.int64]  # Each has a term's hash above its position's 32 bits, or is −1.

_NONE, _NEW, _ALL = range(3)  # Which of the terms that are looked up join the list.
STRIP = 256  # Terms whose slots are fetched from memory together.
WORD = 8  # Bytes that are read at once. A text is padded with as many.


class TermIndex:
    """A list of strings, with a hash table over it that uses open addressing."""

    def __init__(self, terms: pa.Array) -> None:
        self._slots: Slots = np.zeros(0, np.int64)
        self._ends, self._text, self._size = np.zeros(1, np.int32), np.zeros(0, np.uint8), 0
        self._append(terms, _ALL)

    def __len__(self) -> int:
        return self._size

    @property
    def terms(self) -> pa.Array:
        ends = self._ends[: self._size + 1]
        buffers = (pa.py_buffer(part.copy()) for part in (ends, self._text[: ends[-1]]))
        return pa.StringArray.from_buffers(self._size, *buffers)

    def find(self, terms: pa.Array) -> Indices:
        """Each term's first position in the list, or −1."""
        return _probe(self._slots, self._ends, self._text, self._size, *_buffers(terms), _NONE)[0]

    def add(self, terms: pa.Array) -> Indices:
        """As `find`, with each unknown term put at the end of the list."""
        return self._append(terms, _NEW)

    def _append(self, terms: pa.Array, which: int) -> Indices:
        ends, text = _buffers(terms)
        most = self._size + len(terms)
        if (size := int(self._ends[self._size]) + len(text)) > np.iinfo(np.int32).max:
            raise InputError("the distinct words come to over 2 GB; ingest with a --vocab")
        self._ends, self._text = with_room(self._ends, most + 1), with_room(self._text, size)
        if 2 * len(self._slots) <= 3 * most:
            self._slots = _rehashed(self._slots, 1 << (3 * most // 2).bit_length())
        known = self._slots, self._ends, self._text, self._size
        found, self._size = _probe(*known, ends, text, which)
        return found


def with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array, followed by zeros if it has fewer rows. Growing it step by step is cheap."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, 3 * len(array) // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _buffers(terms: pa.Array) -> tuple[Indices, Bytes]:
    if not len(terms):
        return np.zeros(1, np.int32), np.zeros(WORD, np.uint8)
    terms = terms.cast(pa.string())
    _, offsets, text = terms.buffers()
    ends = np.frombuffer(offsets, np.int32, len(terms) + 1, 4 * terms.offset)
    own = np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]]
    return ends - ends[0], np.append(own, np.zeros(WORD, np.uint8))


@inlined
def _word(text: Bytes, start: int, left: int) -> np.uint64:
    """The next eight bytes as a number, or the `left` bytes that remain of a term."""
    word = np.uint64(0)
    for k in range(WORD):  # The compiler makes one load of this.
        word |= np.uint64(text[np.uint64(start) + np.uint64(k)]) << np.uint64(8 * k)
    return word << np.uint64(8 * max(WORD - left, 0))


@inlined
def _hash(text: Bytes, start: int, size: int) -> np.int64:
    """31 bits."""
    value = np.uint64(size)
    for place in range(0, size, WORD):
        value = (value ^ _word(text, start + place, size - place)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(32)
    return np.int64((value * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(33))


@kernel
def _probe(
    slots: Slots,
    known_ends: Indices,
    known: Bytes,
    count: int,
    ends: Indices,
    text: Bytes,
    which: int,
) -> tuple[Indices, int]:
    """The terms' positions, and how many the list then has."""
    found, hashes = np.empty(len(ends) - 1, np.int32), np.empty(STRIP, np.int64)
    mask = len(slots) - 1
    for first in range(0, len(found), STRIP):
        stop = min(first + STRIP, len(found))
        for k in range(first, stop):
            hashes[k - first] = _hash(text, ends[k], ends[k + 1] - ends[k])
        for k in range(first, stop):  # Only to fetch them: with no branch, many loads overlap.
            found[k] = slots[hashes[k - first] & mask]
        for k in range(first, stop):
            own, size = hashes[k - first], ends[k + 1] - ends[k]
            slot, position = own & mask, -1
            while position < 0 <= slots[slot]:
                if slots[slot] >> 32 == own:
                    other = slots[slot] & 0xFFFFFFFF
                    start = known_ends[other]
                    same = known_ends[other + 1] - start == size
                    for at in range(0, size if same else 0, WORD):
                        left = size - at
                        same &= _word(known, start + at, left) == _word(text, ends[k] + at, left)
                    position = other if same else -1
                slot = (slot + 1) & mask
            is_new = position < 0 and which != _NONE
            if is_new:
                slots[slot], position = own << 32 | count, count
            if is_new or which == _ALL:
                start = known_ends[count]
                for at in range(size):
                    known[start + at] = text[ends[k] + at]
                known_ends[count + 1] = start + size
                count += 1
            found[k] = position
    return found, count


@kernel
def _rehashed(old: Slots, size: int) -> Slots:
    slots = np.full(size, -1, np.int64)
    for entry in old:
        if entry >= 0:
            slot = (entry >> 32) & (size - 1)
            while slots[slot] >= 0:
                slot = (slot + 1) & (size - 1)
            slots[slot] = entry
    return slots
