"""Compiled loops over the bytes and tokens of many texts."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import inlined, kernel
from dharm.text.documents import Counts
from dharm.text.sequences import Sequences
from dharm.text.words import JOINERS

Bytes = NDArray[np.uint8]
Keys = NDArray[np.uint64]

FIRST_SLOTS = 1 << 17  # of the hash table; a piece of English has about 35,000 distinct tokens
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# For each length up to 16, the bits of two 64-bit words that so many bytes fill.
_MASKS = (np.tri(17, 16, -1, np.uint8) * np.uint8(255)).view(np.uint64)


def raw_tokens(texts: Sequence[str], digits: bool, gaps: bool) -> Sequences:
    """The texts, cut at each ASCII character that no word has, with ASCII in lower case.

    With `gaps`, a character that ends a phrase stays in its token, as a full stop.
    """
    try:
        strings = pa.array(texts, pa.large_string())
    except UnicodeEncodeError:  # JSON can hold half a surrogate pair, which UTF-8 cannot.
        strings = pa.array([text.encode("utf-8", "replace") for text in texts], pa.large_binary())
    bounds = np.frombuffer(strings.buffers()[1], np.int64, len(texts) + 1).copy()
    text = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    text.flags.writeable = False  # One type of array, and so one compilation.
    indptr, table, slots = np.zeros_like(bounds), _byte_table(digits, gaps), FIRST_SLOTS
    ids = np.empty((bounds[-1] + len(texts)) // 2, np.int32)
    spelt = np.empty(bounds[-1], np.uint8)
    line = np.zeros(np.diff(bounds).max(initial=0) // 8 + 4, np.uint64)
    scratch = line.view(np.uint8), line, np.empty(8 * len(line), np.int32)
    while True:
        ends = np.zeros(slots // 2 + 1, np.int32)
        keys = np.zeros((slots // 2, 2), np.uint64)
        known = np.full(slots, -1, np.int32), keys, ends, spelt
        if (distinct := _scan(text, bounds, table, scratch, known, indptr, ids)) >= 0:
            break
        slots *= 4
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(spelt)]
    return Sequences(
        indptr, ids[: indptr[-1]], pa.Array.from_buffers(pa.string(), distinct, buffers)
    )


def _byte_table(digits: bool, gaps: bool) -> Bytes:
    """What each byte becomes: zero where it parts tokens."""
    kept = string.ascii_lowercase + "'" + (string.digits if digits else "")
    low = (chr(byte).lower() for byte in range(128))
    mapped = (c if c in kept else "." if gaps and c not in JOINERS else "\0" for c in low)
    return np.array([*map(ord, mapped), *range(128, 256)], np.uint8)


@kernel
def _scan(
    text: Bytes,
    bounds: Offsets,
    table: Bytes,
    scratch: tuple[Bytes, Keys, Indices],
    known: tuple[Indices, Keys, Indices, Bytes],
    indptr: Offsets,
    ids: Indices,
) -> int:
    """Fill `indptr` and `ids`. Returns the number of distinct tokens, or -1 if `known` is full.

    A token's key is its first 16 bytes, so that nearly all are hashed and compared without a loop.
    Indices are unsigned where that spares Numba's test for negative ones.
    """
    line, words, edges = scratch
    slots, keys, ends, spelt = known
    last, distinct, written = np.uint64(len(slots) - 1), 0, 0
    for row in range(len(bounds) - 1):
        marked = _mark_edges(text[bounds[row] : bounds[row + 1]], table, line, edges)
        for edge in range(0, marked, 2):
            start = np.int64(edges[np.uint64(edge)])
            size = edges[np.uint64(edge + 1)] - start
            low, high = _key(words, start, size)
            value = (low ^ (high * _MIXER >> np.uint64(7))) * _MIXER
            for place in range(16, size):
                value = (value ^ np.uint64(line[start + place])) * _MIXER
            slot = (value ^ (value >> np.uint64(32))) * _MIXER >> np.uint64(36)
            while True:
                token = np.int64(slots[slot & last])
                if token < 0:
                    break
                same = (keys[np.uint64(token), 0] == low) & (keys[np.uint64(token), 1] == high)
                if same and size >= 16:
                    same = ends[token + 1] - ends[token] == size
                    for place in range(16, size if same else 0):
                        same &= spelt[ends[token] + place] == line[start + place]
                if same:
                    break
                slot += np.uint64(1)
            if token < 0:
                if distinct == len(keys):
                    return -1
                token, slots[slot & last] = np.int64(distinct), distinct
                keys[token, 0], keys[token, 1], ends[token + 1] = low, high, ends[token] + size
                for place in range(size):
                    spelt[ends[token] + place] = line[start + place]
                distinct += 1
            ids[np.uint64(written)] = token
            written += 1
        indptr[row + 1] = written
    return distinct


@inlined
def _mark_edges(text: Bytes, table: Bytes, line: Bytes, edges: Indices) -> int:
    """Translate `text` into `line`, and note where tokens start and stop, without a branch."""
    count, inside = np.uint64(0), False
    for place in range(len(text)):
        byte = table[text[np.uint64(place)]]
        line[np.uint64(place)], edges[count] = byte, place
        count += np.uint64((byte != 0) != inside)
        inside = byte != 0
    edges[count] = len(text)
    return np.int64(count) + inside  # type: ignore[return-value]


@inlined
def _key(words: Keys, start: int, size: int) -> tuple[np.uint64, np.uint64]:
    """Up to 16 bytes from any byte on, filled with zeros, on a little-endian machine."""
    one, word, shift = np.uint64(1), np.uint64(start >> 3), np.uint64((start & 7) << 3)
    first, second, third = words[word], words[word + one], words[word + one + one]
    back, length = np.uint64(63) - shift, np.uint64(min(size, 16))
    low, high = first >> shift | second << one << back, second >> shift | third << one << back
    return low & _MASKS[length, 0], high & _MASKS[length, 1]


def expanded(tokens: Sequences, words: Sequences, gaps: bool) -> Sequences:
    """Each token replaced by its row of `words`. Gaps stay only if asked for."""
    arrays = map(_plain, (tokens.indptr, tokens.ids, words.indptr, words.ids))
    indptr, ids = _expand(*arrays, gaps)
    return Sequences(indptr, ids, words.terms)


@kernel
def _expand(
    indptr: Offsets, tokens: Indices, starts: Offsets, words: Indices, gaps: bool
) -> tuple[Offsets, Indices]:
    total = 0
    for token in tokens:
        total += starts[np.uint64(token + 1)] - starts[np.uint64(token)]
    new_indptr, ids, written = np.empty_like(indptr), np.empty(total, np.int32), 0
    new_indptr[0] = 0
    for row in range(len(indptr) - 1):
        for token in tokens[indptr[row] : indptr[row + 1]]:
            for place in range(starts[np.uint64(token)], starts[np.uint64(token + 1)]):
                ids[np.uint64(written)] = word = words[np.uint64(place)]
                written += gaps | (word >= 0)
        new_indptr[row + 1] = written
    return new_indptr, ids[:written]


def counted(sequences: Sequences, columns: Indices, terms: pa.Array) -> Counts:
    """`columns` gives the position in `terms` of each term of the sequences, or -1."""
    table = np.append(np.int32(0), columns + 1)
    indptr, indices, data, used = _count(
        _plain(sequences.indptr), _plain(sequences.ids), table, len(terms)
    )
    return Counts(indptr, indices, data, terms.filter(used))


@kernel
def _count(
    indptr: Offsets, ids: Indices, table: Indices, width: int
) -> tuple[Offsets, Indices, Floats, NDArray[np.bool_]]:
    """A counting sort by column and then by row. Column 0 takes what is left out."""
    places = np.zeros(width + 2, np.int64)
    for term in ids:
        places[np.uint64(table[np.uint64(term + 1)] + 1)] += 1
    for column in range(width + 1):
        places[column + 1] += places[column]
    rows = np.empty(len(ids), np.uint32)
    latest = np.full(width + 1, -1, np.int32)
    starts = np.zeros(len(indptr), np.int64)
    for row in range(len(indptr) - 1):
        entries = 0
        for term in ids[indptr[row] : indptr[row + 1]]:
            own = np.uint64(table[np.uint64(term + 1)])
            rows[np.uint64(places[own])] = row
            places[own] += 1
            entries += (latest[own] != row) & (own != 0)
            latest[own] = row
        starts[row + 1] = starts[row] + entries
    cursor, used, kept = starts - 1, latest[1:] >= 0, 0
    indices, data = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for column in range(width):
        before, repeats = -1, 0
        for owner in rows[places[column] : places[column + 1]]:
            repeats = repeats * (owner == before) + 1
            cursor[owner] += owner != before
            indices[np.uint64(cursor[owner])], data[np.uint64(cursor[owner])] = kept, repeats
            before = owner
        kept += used[column]
    return starts, indices, data, used


def row_hashes(counts: Counts, hashes: Keys) -> Keys:
    """The sums behind `content_hash`, from the hash of each term."""
    return _sum_hashes(
        *map(_plain, (counts.indptr, counts.indices, counts.data.view(np.uint32), hashes))
    )


@kernel
def _sum_hashes(indptr: Offsets, indices: Indices, bits: NDArray[np.uint32], hashes: Keys) -> Keys:
    sums = np.zeros(len(indptr) - 1, np.uint64)
    for row in range(len(sums)):
        for entry in range(indptr[row], indptr[row + 1]):
            value = hashes[np.uint64(indices[entry])] + np.uint64(bits[entry]) + _MIXER
            value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            sums[row] += value ^ value >> np.uint64(31)
    return sums


def _plain(array: Any) -> Any:
    """Numba would compile a kernel again for an array that Arrow has made read-only."""
    return np.require(array, requirements=("C", "W"))
