"""The compiled loops of the tokeniser: cut many texts into raw tokens, and count their terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import inlined, intrinsic, kernel
from dharm.text.documents import Counts
from dharm.text.sequences import Sequences

Bytes = NDArray[np.uint8]
Keys = NDArray[np.uint64]

FIRST_SLOTS = 1 << 17  # of the hash table; a piece of English has about 35,000 distinct tokens
_BLOCK = 64  # bytes that are looked at together
_APOSTROPHE, _HYPHEN, _COMMA, _STOP = b"'-,."
_COLON, _SLASH, _AT, _PLUS, _HASH, _AMPERSAND, _UNDERSCORE = b":/@+#&_"
_JOINING = (_HYPHEN, _STOP, _COLON, _AT, _PLUS, _HASH, _AMPERSAND)
_OPENING, _CLOSING = tuple(b'("'), tuple(b')",;:?!')
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# For each length up to 16, the bits of two 64-bit words that so many bytes fill.
_MASKS = (np.tri(17, 16, -1, np.uint8) * np.uint8(255)).view(np.uint64)


def raw_tokens(texts: Sequence[str], digits: bool, gaps: bool, marks: bool) -> Sequences:
    """The texts, cut at each ASCII character that no word has, with ASCII in lower case.

    With `gaps`, a character that ends a phrase stays in its token, as a comma. With `marks`, all
    between two spaces is one token if its punctuation may belong to a word or an address.
    """
    try:
        strings = pa.array(texts, pa.large_string())
    except UnicodeEncodeError:  # JSON can hold half a surrogate pair, which UTF-8 cannot.
        strings = pa.array([text.encode("utf-8", "replace") for text in texts], pa.large_binary())
    bounds = np.frombuffer(strings.buffers()[1], np.int64, len(texts) + 1).copy()
    text = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    text.flags.writeable = False  # One type of array, and so one compilation.
    indptr, kept, slots = np.zeros_like(bounds), (bool(digits), gaps, marks), FIRST_SLOTS
    ids = np.empty((bounds[-1] + len(texts)) // 2, np.int32)
    spelt = np.empty(bounds[-1], np.uint8)
    line = np.zeros(np.diff(bounds).max(initial=0) // 8 + 4 + _BLOCK // 8, np.uint64)
    flags = np.zeros(8 * len(line), np.uint8)
    edges = np.empty(8 * len(line), np.int32)
    scratch = line.view(np.uint8), line, flags, edges
    while True:
        ends = np.zeros(slots // 2 + 1, np.int32)
        keys = np.zeros((slots // 2, 2), np.uint64)
        known = np.full(slots, -1, np.int32), keys, ends, spelt
        if (distinct := _scan(text, bounds, kept, scratch, known, indptr, ids)) >= 0:
            break
        slots *= 4
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(spelt)]
    return Sequences(
        indptr, ids[: indptr[-1]], pa.Array.from_buffers(pa.string(), distinct, buffers)
    )


@kernel
def _scan(
    text: Bytes,
    bounds: Offsets,
    kept: tuple[bool, bool, bool],
    scratch: tuple[Bytes, Keys, Bytes, Indices],
    known: tuple[Indices, Keys, Indices, Bytes],
    indptr: Offsets,
    ids: Indices,
) -> int:
    """Fill `indptr` and `ids`. Returns the number of distinct tokens, or -1 if `known` is full.

    A token's key is its first 16 bytes, so that nearly all are hashed and compared without a loop.
    Indices are unsigned where that spares Numba's test for negative ones.
    """
    digits, gaps, marks = kept
    line, words, flags, edges = scratch
    slots, keys, ends, spelt = known
    last, distinct, written = np.uint64(len(slots) - 1), 0, 0
    for row in range(len(bounds) - 1):
        one = text[bounds[row] : bounds[row + 1]]
        _translate(one, line, digits, gaps)
        if marks:
            _flag_marks(one, flags)
            _restore_flagged(one, flags, line)
        marked = _mark_edges(line, len(one), edges)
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
def _is_letter(byte: np.uint8) -> Any:
    return np.uint8((byte | 32) - 97) < 26


@inlined
def _is_digit(byte: np.uint8) -> Any:
    return np.uint8(byte - 48) < 10


@inlined
def _is_space(byte: np.uint8) -> Any:
    return (byte == 32) | (np.uint8(byte - 9) < 5)


@inlined
def _translate(text: Bytes, line: Bytes, digits: bool, gaps: bool) -> None:
    """Copy `text` in lower case, with zero for a byte that parts tokens. LLVM vectorises this."""
    for place in range(np.uint64(len(text))):
        byte = text[place]
        stays = (byte >= 128) | (byte == _APOSTROPHE) | (digits & _is_digit(byte))
        is_gap = gaps & (not _is_space(byte)) & (byte != _HYPHEN)
        other = byte if stays else np.uint8(_COMMA if is_gap else 0)
        line[place] = np.uint8(byte | 32) if _is_letter(byte) else other


@inlined
def _flag_marks(text: Bytes, flags: Bytes) -> None:
    """Flag each mark that the word rules may need to see. A flag too many costs only time."""
    size = len(text)
    flags[: size + _BLOCK] = 0
    for end in (0, 1, size - 1):  # These have too few neighbours to tell.
        if 0 <= end < size:
            flags[end] = text[end] in _JOINING
    if size and text[size - 1] == _STOP:
        flags[size - 1] = 0
    second, first, marks, following, inner = text, text[1:], text[2:], text[3:], flags[2:]
    for place in range(np.uint64(max(size - 3, 0))):
        before, byte, after = first[place], marks[place], following[place]
        in_word = _is_letter(second[place]) | _is_digit(second[place])
        joins = _is_digit(after) | (after >= 128) | (before >= 128)
        joins |= _is_letter(before) & (not in_word)
        goes_on = _is_letter(after) | _is_digit(after) | (after == _UNDERSCORE) | (after >= 128)
        inner[place] = (
            ((byte == _HYPHEN) & joins)
            | ((byte == _STOP) & goes_on)
            | ((byte == _COLON) & (after == _SLASH))
            | (byte == _AT)
            | (byte == _PLUS)
            | (byte == _HASH)
            | (byte == _AMPERSAND)
        )


@inlined
def _restore_flagged(text: Bytes, flags: Bytes, line: Bytes) -> None:
    """Put back into `line` what stands between the spaces around each flag.

    Brackets, quotes and the punctuation after it stay out, so fewer tokens are distinct.
    """
    done = 0
    for block in range(0, len(text), _BLOCK):
        bits = _nonzero_bits(flags, block)
        while bits:
            start = block + _lowest_bit(bits)
            bits &= bits - np.uint64(1)
            if start < done:
                continue
            done = start
            while start and not _is_space(text[start - 1]):
                start -= 1
            while done < len(text) and not _is_space(text[done]):
                done += 1
            stop = done
            while stop > start + 2 and _is_closing(text, stop - 1):
                stop -= 1
            for place in range(start + (text[start] in _OPENING), stop):
                line[place] = text[place] | 32 if _is_letter(text[place]) else max(text[place], 1)


@inlined
def _is_closing(text: Bytes, place: int) -> Any:
    """A full stop after one letter may end initials."""
    byte, before = text[place], text[place - 1]
    may_be_initial = (before >= 128) | (_is_letter(before) & (not _is_letter(text[place - 2])))
    return (byte in _CLOSING) | ((byte == _STOP) & (not may_be_initial))


@inlined
def _mark_edges(line: Bytes, size: int, edges: Indices) -> int:
    """Note where tokens start and stop: where just one of a byte and the one before is zero."""
    line[size : size + _BLOCK] = 0
    count, carried, one = 0, np.uint64(0), np.uint64(1)
    for block in range(0, size + 1, _BLOCK):
        inside = _nonzero_bits(line, block)
        changes, carried = inside ^ (inside << one | carried), inside >> np.uint64(_BLOCK - 1)
        while changes:
            edges[np.uint64(count)] = block + _lowest_bit(changes)
            changes &= changes - one
            count += 1
    return count


@intrinsic
def _nonzero_bits(_: Any, array: Any, start: Any) -> Any:
    """A bit for each of the 64 bytes from `start` on, set where the byte is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), _BLOCK)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        nonzero = builder.icmp_unsigned("!=", builder.load(address, align=1), vector(None))
        return builder.bitcast(nonzero, ir.IntType(_BLOCK))

    return types.uint64(array, types.int64), generate


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate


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
