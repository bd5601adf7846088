"""Build `Counts` from loose entries, and hash what they hold."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from dharm.text.documents import Counts, Documents, Vectors

COMPILED_FROM = 100_000  # entries


def count_entries(
    documents: int,
    rows: NDArray[Any],
    columns: NDArray[Any],
    terms: pa.Array,
    weights: NDArray[Any] | None = None,
) -> Counts:
    """Sum (entries,) rows, positions in `terms` and weights (ones by default), in any order.

    Terms that no entry names are dropped, and the others keep their order.
    """
    keys = (rows.astype(np.int64) << 32) | columns.astype(np.int64, copy=False)
    keys, data = _count_keys(keys) if weights is None else _sum_by_key(keys, weights)
    columns = keys & 0xFFFFFFFF
    used = np.zeros(len(terms), bool)
    used[columns] = True
    return Counts(
        indptr=np.searchsorted(keys, np.arange(documents + 1, dtype=np.int64) << 32),
        indices=(np.cumsum(used, dtype=np.int32) - 1)[columns],
        data=data,
        terms=terms.filter(used),
    )


def _run_starts(ordered: NDArray[np.int64]) -> NDArray[np.intp]:
    changes = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return np.flatnonzero(changes)


def _count_keys(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    keys.sort()
    starts = _run_starts(keys)
    return keys[starts], np.diff(starts, append=len(keys)).astype(np.float32)


def _sum_by_key(
    keys: NDArray[np.int64], weights: NDArray[Any]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    if not (keys[1:] > keys[:-1]).all():
        order = np.argsort(keys, kind="stable")
        starts = _run_starts(keys[order])
        keys, weights = keys[order[starts]], np.add.reduceat(weights[order], starts, dtype=float)
    data = weights.astype(np.float32)
    return (keys, data) if data.all() else (keys[data != 0], data[data != 0])


def hash_strings(strings: pa.Array) -> NDArray[np.uint64]:
    """XXH3-64 of each string's UTF-8."""
    encoded = strings.cast(pa.binary()).to_pylist()
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def content_hash(word_fields: Iterable[Counts]) -> NDArray[np.uint64]:
    """(documents,) mix(Σ mix(hash(word) + bits of its count)): a sum, so order plays no part."""
    return _mix(np.sum([_row_sums(counts) for counts in word_fields], axis=0, dtype=np.uint64))


def _row_sums(counts: Counts) -> NDArray[np.uint64]:
    hashes = hash_strings(counts.terms)
    # The kernel is several times faster, but not worth the loading of Numba.
    if len(counts.data) >= COMPILED_FROM and "numba" in sys.modules:
        from dharm.text.scanning import row_hashes

        return row_hashes(counts, hashes)
    entries = _mix(hashes[counts.indices] + counts.data.view(np.uint32))
    running = np.zeros(len(entries) + 1, np.uint64)
    np.cumsum(entries, out=running[1:])
    return np.diff(running[counts.indptr])


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64, in place: every bit of a value moves every bit of its result."""
    values += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def pool_counts(fields: Sequence[Counts]) -> Counts:
    """The sum of several fields of the same documents."""
    if len(fields) == 1:
        return fields[0]
    documents = len(fields[0].indptr) - 1
    terms = pa.concat_arrays([field.terms for field in fields]).unique().sort()
    rows = np.concatenate([field.rows for field in fields])
    columns = [pc.index_in(field.terms, terms).to_numpy()[field.indices] for field in fields]
    weights = np.concatenate([field.data for field in fields])
    return count_entries(documents, rows, np.concatenate(columns), terms, weights)


def stacked(parts: Sequence[Documents], vocabulary: pa.Array | None) -> Documents:
    """The documents of all parts, in order. A row's words keep their order, so its sums do too."""
    fields = {
        name: stacked_counts([part.fields[name] for part in parts], vocabulary)
        for name in parts[0].fields
    }
    hashes = np.concatenate([part.content_hash for part in parts])
    return Documents(pa.concat_arrays([part.ids for part in parts]), fields, hashes)


def stacked_counts(parts: Sequence[Counts], vocabulary: pa.Array | None = None) -> Counts:
    """One field of consecutive runs of documents. Its terms are sorted, or as in `vocabulary`."""
    if vectors := [part.matrix() for part in parts if isinstance(part, Vectors)]:
        return Vectors.of(np.concatenate(vectors))
    terms = pa.concat_arrays([part.terms for part in parts]).unique().sort()
    if vocabulary is not None:
        terms = terms.take(pc.sort_indices(pc.index_in(terms, vocabulary)))
    lengths = np.concatenate([np.diff(part.indptr) for part in parts])
    columns = [pc.index_in(part.terms, terms).to_numpy()[part.indices] for part in parts]
    rows, weights = np.repeat(np.arange(len(lengths)), lengths), [part.data for part in parts]
    return count_entries(
        len(lengths), rows, np.concatenate(columns), terms, np.concatenate(weights)
    )
