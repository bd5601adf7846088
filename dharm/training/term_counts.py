"""One pass over a corpus before training: how often each term occurs, and what is held out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.corpus.views import is_held_out, map_shards
from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import kernel
from dharm.model.blocks.gaussian import directions
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.store.shards import read_copies
from dharm.text.documents import Documents, Vectors
from dharm.text.features import weighted
from dharm.text.lookup import TermIndex, with_room


@dataclass(frozen=True)
class FieldCounts:
    """How often each term of one field occurs."""

    terms: pa.Array
    documents: NDArray[np.float64]  # (terms,) how many documents have each, held out or not
    frequency: NDArray[np.float64]  # (terms,) each one's total weight in the training documents
    observed: int  # training documents that have the field
    copies: NDArray[np.float64]  # (terms,) how many of `documents` are copies of another

    @classmethod
    def unseen(cls, terms: pa.Array) -> "FieldCounts":
        zeros = np.zeros(len(terms))
        return cls(terms, zeros, zeros, 0, zeros)

    def merged_by(self, keys: pa.Array) -> "FieldCounts":
        """Terms with one key become one, spelt as the first of them."""
        total = _RunningTotal()
        first = np.unique(total.add(replace(self, terms=keys)), return_index=True)[1]
        return replace(total.result(), terms=self.terms.take(first))

    def take(self, positions: NDArray[np.integer]) -> "FieldCounts":
        documents, frequency = self.documents[positions], self.frequency[positions]
        terms, copies = self.terms.take(positions), self.copies[positions]
        return FieldCounts(terms, documents, frequency, self.observed, copies)


class _RunningTotal:
    """Adds up the counts of one field. Each part costs time in proportion to its own terms."""

    def __init__(self) -> None:
        self._index, self._observed = TermIndex(pa.array([], pa.string())), 0
        self._sums = np.zeros((0, 3))

    def add(self, part: FieldCounts) -> Indices:
        """Returns the positions of its terms in the total."""
        positions = self._index.add(part.terms)
        self._sums = with_room(self._sums, len(self._index))
        _add_at(self._sums, positions, np.stack([part.documents, part.frequency, part.copies]))
        self._observed += part.observed
        return positions

    def result(self) -> FieldCounts:
        documents, frequency, copies = (sums.copy() for sums in self._sums[: len(self._index)].T)
        return FieldCounts(self._index.terms, documents, frequency, self._observed, copies)


def add_field_counts(parts: Iterable[FieldCounts]) -> FieldCounts:
    """With the terms in the order of their first coming."""
    total = _RunningTotal()
    for part in parts:
        total.add(part)
    return total.result()


@dataclass(frozen=True)
class TermCounts:
    """What one pass over some documents tells of them, before any term is pruned."""

    fields: dict[str, FieldCounts]
    documents: int  # held out or not
    copies: int = 0  # documents with the words of an earlier one in their shard
    training: list[int] = field(default_factory=list)  # the training documents of each shard
    sample: list[Documents] = field(default_factory=list)  # a few for validation, held out and not
    embedded: list[Documents] = field(default_factory=list)  # some training ones with vectors


class _Shares(NamedTuple):
    """The shares of all documents that counting sets aside."""

    held_out: float
    validation: float  # held-out ones for `TermCounts.sample`
    training: float  # others for it
    embedded: float  # for `TermCounts.embedded`


def count_terms(corpus: Corpus, holdout: float, weighting: str, cluster: Cluster) -> TermCounts:
    if not corpus.shards:
        return TermCounts({}, 0)
    shares = _Shares(
        held_out=holdout,
        validation=min(holdout, tuning.validation.documents / corpus.documents),
        training=min(tuning.validation.training_documents / corpus.documents, 1),
        embedded=min(tuning.wing.documents / corpus.documents, 1),
    )
    count = partial(_count_shard, corpus.location, shares, weighting)
    return add_term_counts(map_shards(count, corpus.shards, cluster, "counting words"))


def add_term_counts(parts: Iterable[TermCounts]) -> TermCounts:
    totals: defaultdict[str, _RunningTotal] = defaultdict(_RunningTotal)
    training: list[int] = []
    sample: list[Documents] = []
    embedded: list[Documents] = []
    documents = copies = 0
    for part in parts:
        documents += part.documents
        copies += part.copies
        training += part.training
        if sum(map(len, sample)) < 2 * tuning.validation.documents:
            sample += part.sample
        if sum(map(len, embedded)) < 2 * tuning.wing.documents:
            embedded += part.embedded
        for name, counts in part.fields.items():
            totals[name].add(counts)
    fields = {name: total.result() for name, total in totals.items()}
    return TermCounts(fields, documents, copies, training, sample, embedded)


def _count_shard(location: str, shares: _Shares, weighting: str, shard: ShardInfo) -> TermCounts:
    documents = read_shard(location, shard, ids=False)
    training = ~is_held_out(documents, shares.held_out)
    is_copy, fields = read_copies(location, shard), {}
    embedded: list[Documents] = []
    for name, counts in documents.fields.items():
        terms = len(counts.terms)
        if isinstance(counts, Vectors):
            weights = 1 + directions(counts.data.reshape(-1, terms)).ravel()
            chosen = np.diff(counts.indptr).astype(np.bool_) & training & ~is_copy
            chosen &= ~is_held_out(documents, 1 - shares.embedded)
            embedded = [documents.take(np.flatnonzero(chosen))] if chosen.any() else []
        else:
            weights = weighted(counts.data, weighting)
        sums = _column_sums(counts.indptr, counts.indices, weights, training, is_copy, terms)
        found, frequency, copies = sums
        observed = np.count_nonzero(np.diff(counts.indptr)[training])
        fields[name] = FieldCounts(counts.terms, found, frequency, int(observed), copies)
    in_sample = is_held_out(documents, shares.validation)
    in_sample |= training & ~is_held_out(documents, 1 - shares.training)
    chosen = np.flatnonzero(in_sample)[: 2 * tuning.validation.documents]
    sample = [documents.take(chosen)] if len(chosen) else []
    return TermCounts(
        fields, len(documents), int(is_copy.sum()), [int(training.sum())], sample, embedded
    )


@kernel
def _column_sums(
    indptr: Offsets,
    indices: Indices,
    weights: Floats,
    training: NDArray[np.bool_],
    is_copy: NDArray[np.bool_],
    terms: int,
) -> NDArray[np.float64]:
    """(3, terms) the documents, the weight in the training documents, and the copies."""
    sums = np.zeros((3, terms))
    for r in range(len(training)):
        share = np.float64(training[r])
        # Unsigned positions spare the check for negative ones.
        for e in range(np.uint64(indptr[r]), np.uint64(indptr[r + 1])):
            sums[0, np.uint32(indices[e])] += 1
            sums[1, np.uint32(indices[e])] += weights[e] * share
        for e in range(indptr[r], indptr[r + 1] * is_copy[r]):
            sums[2, indices[e]] += 1
    return sums


@kernel
def _add_at(sums: NDArray[np.float64], rows: Indices, columns: NDArray[np.float64]) -> None:
    for k in range(len(rows)):
        for column in range(len(columns)):
            sums[np.uint32(rows[k]), column] += columns[column, k]
