"""Match documents to a model's states by their terms, and weight their counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Minibatch, Offsets, SparseRows, no_rows, stack
from dharm.kernels.simd import kernel
from dharm.model.blocks import Gaussian
from dharm.text.documents import Counts, Documents, FieldKind, Vectors
from dharm.text.labels import label_keys
from dharm.text.lookup import TermIndex
from dharm.text.periods import period_of, time_within


def term_keys(terms: pa.Array, kind: FieldKind, unit: str | None) -> pa.Array:
    """A key for each term of a field. Terms with the same key are one state of the model."""
    if kind == "words":
        return terms
    if unit is not None:
        return pa.array([period_of(time, unit) for time in terms.to_pylist()], pa.string())
    return label_keys(terms)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The states of one field: words, tags, labels, or periods of some `unit`."""

    name: str
    kind: FieldKind
    terms: pa.Array
    unit: str | None = None

    @cached_property
    def _index(self) -> TermIndex:
        return TermIndex(self.terms if self.unit else term_keys(self.terms, self.kind, None))

    @cached_property
    def _folded(self) -> TermIndex | None:
        """The words in small letters, as the tokeniser gives them, if --vocab had capitals."""
        lower = pc.utf8_lower(self.terms)
        return TermIndex(lower) if self.kind == "words" and not lower.equals(self.terms) else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def samples(self) -> pa.Array:
        """For each state, a term as documents have it: for a period, a time within."""
        if self.unit is None:
            return self.terms
        return pa.array(list(map(time_within, self.terms.to_pylist())), pa.string())

    def states(self, terms: pa.Array) -> Indices:
        """Each term's state, or −1."""
        states = self._index.find(term_keys(terms, self.kind, self.unit))
        if self._folded is not None:
            others = self._folded.find(terms)
            states = np.where((states < 0) & ~np.isin(others, states), others, states)
        return states


def _logarithmic(counts: Floats) -> Floats:
    """1 + log(count), continued below 1 by the count itself."""
    weights = np.maximum(counts, 1)
    np.log(weights, out=weights)
    weights += np.minimum(counts, 1)
    return weights


@cache
def _short_weights() -> Floats:
    """A table of `_logarithmic` by a float32's high 16 bits, which hold any count up to 256."""
    with np.errstate(invalid="ignore"):
        return _logarithmic((np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32))


def weighted(counts: Floats, weighting: str) -> Floats:
    if weighting == "raw":
        return counts
    if weighting == "binary":
        return np.ones_like(counts)
    bits = np.require(counts, np.float32, ("C", "W")).view(np.uint32)
    weights = np.empty(len(bits), np.float32)
    if _look_up(bits, _short_weights(), weights):
        others = np.flatnonzero(bits << 16 != 0)
        weights[others] = _logarithmic(bits[others].view(np.float32))
    return weights


@dataclass(frozen=True, eq=False)
class Features:
    """One lexicon for each block of the model, in the order of the table's rows."""

    lexicons: tuple[Lexicon, ...]
    weighting: str
    wing: Gaussian | None = None  # The layout's. Without it, vectors are left out.

    def batch(self, documents: Documents) -> Minibatch:
        """Unknown terms are left out, and a field that the documents lack is unobserved."""
        blocks, start = [], 0
        for lexicon in self.lexicons:
            counts = documents.fields.get(lexicon.name)
            blocks.append(self._rows(counts, lexicon, start) if counts else no_rows(len(documents)))
            start += len(lexicon.terms)
        return tuple(blocks)

    def lengths(self, documents: Documents, blocks: Iterable[int]) -> Floats:
        """(documents,) the weight of all their terms in these blocks, known or not."""
        lengths = np.zeros(len(documents), np.float32)
        for counts in filter(None, (documents.fields.get(self.lexicons[b].name) for b in blocks)):
            lengths += np.bincount(
                counts.rows, weighted(counts.data, self.weighting), len(documents)
            )
        return lengths

    def joined_batch(self, parts: Iterable[Documents]) -> Minibatch:
        return tuple(stack(rows) for rows in zip(*map(self.batch, parts), strict=True))

    def batch_of_matrix(self, matrix: Any, block: int) -> Minibatch:
        """From a canonical SciPy CSR matrix whose columns are the terms of one block."""
        start = sum(len(lexicon.terms) for lexicon in self.lexicons[:block])
        weighting = self.weighting if self.lexicons[block].kind == "words" else "binary"
        rows = SparseRows(
            matrix.indptr.astype(np.int64),
            np.add(matrix.indices, start, dtype=np.int32, casting="unsafe"),
            weighted(np.require(matrix.data, np.float32, ("C", "W")), weighting),
        )
        return tuple(rows if b == block else rows.emptied() for b in range(len(self.lexicons)))

    def _rows(self, counts: Counts, lexicon: Lexicon, start: int) -> SparseRows:
        if isinstance(counts, Vectors):
            vectors = counts.matrix()
            return self.wing.visible(vectors) if self.wing else no_rows(len(vectors))
        states = lexicon.states(counts.terms)
        states[states >= 0] += start
        arrays = (
            np.require(a, requirements=("C", "W"))
            for a in (counts.indptr, counts.indices, counts.data)
        )
        indptr, indices, data = _keep_known(*arrays, states)
        return SparseRows(indptr, indices, weighted(data, self.weighting))


@kernel
def _look_up(bits: NDArray[np.uint32], known: Floats, weights: Floats) -> bool:
    """Look each count up by its high 16 bits. Returns whether any count has low bits too."""
    seen = np.uint32(0)
    for e in range(len(bits)):
        weights[e] = known[np.uint32(bits[e] >> 16)]
        seen |= bits[e]
    return bool(seen & 0xFFFF)


@kernel
def _keep_known(
    indptr: Offsets, indices: Indices, data: Floats, states: Indices
) -> tuple[Offsets, Indices, Floats]:
    new_indptr, new_indices, new_data = indptr.copy(), np.empty_like(indices), np.empty_like(data)
    kept = np.uint64(0)
    for r in range(len(indptr) - 1):
        # Unsigned positions spare the check for negative ones.
        for e in range(np.uint64(indptr[r]), np.uint64(indptr[r + 1])):
            state = states[np.uint32(indices[e])]
            new_indices[kept], new_data[kept] = state, data[e]
            kept += np.uint64(state >= 0)
        new_indptr[r + 1] = kept
    return new_indptr, new_indices[:kept], new_data[:kept]
