"""Find strings in a fixed list, at a cost that does not grow with the list.

Arrow's `index_in` would build its table anew for every shard, and a dict needs a Python object
for every term.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.kernels.rows import Indices
from dharm.kernels.simd import kernel

Bytes = NDArray[np.uint8]


class TermIndex:
    """A hash table with open addressing, over the bytes of an Arrow array."""

    def __init__(self, terms: pa.Array) -> None:
        self._strings = _buffers(terms)
        self._slots = np.full(2 << len(terms).bit_length(), -1, np.int32)
        _probe(self._slots, *self._strings, *self._strings, True)

    def find(self, terms: pa.Array) -> Indices:
        """Each term's first position in the list, or −1."""
        return _probe(self._slots, *self._strings, *_buffers(terms), False)


def _buffers(terms: pa.Array) -> tuple[Indices, Bytes]:
    terms = terms.cast(pa.string())
    _, ends, text = terms.buffers()
    if not len(terms):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    offsets = np.frombuffer(ends, np.int32, len(terms) + 1, 4 * terms.offset)
    return offsets.copy(), np.frombuffer(text or b"", np.uint8).copy()


@kernel
def _probe(
    slots: Indices, known_ends: Indices, known: Bytes, ends: Indices, text: Bytes, insert: bool
) -> Indices:
    found = np.empty(len(ends) - 1, np.int32)
    mask = len(slots) - 1
    for k in range(len(found)):  # FNV-1a, with the high bits folded in.
        value = np.uint64(0xCBF29CE484222325)
        for place in range(ends[k], ends[k + 1]):
            value = (value ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        found[k] = np.int64(value ^ (value >> np.uint64(32))) & mask
    for k in range(len(found)):
        slot, size = np.int64(found[k]), ends[k + 1] - ends[k]
        while slots[slot] >= 0:
            start = known_ends[slots[slot]]
            same = known_ends[slots[slot] + 1] - start == size
            for place in range(size if same else 0):
                same &= known[start + place] == text[ends[k] + place]
            if same:
                break
            slot = (slot + 1) & mask
        if insert and slots[slot] < 0:
            slots[slot] = k
        found[k] = slots[slot]
    return found
