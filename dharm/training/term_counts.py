"""One pass over a corpus before training: how often each term occurs, and what is held out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.corpus.views import is_held_out
from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import kernel
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.text.documents import Documents
from dharm.text.features import weighted

WATCHED_DOCUMENTS = 300  # About this many of the held-out documents go to the driver,
GUARDED_DOCUMENTS = 64  # and this many training documents, which reveal a divergence.


def default_holdout(documents: int) -> float:
    """It only shrinks as a corpus grows, so what is held out now was held out before."""
    return min(0.05, 3 / math.sqrt(documents))


@dataclass(frozen=True)
class FieldCounts:
    """The terms of one field."""

    terms: pa.Array
    documents: NDArray[np.float64]  # (terms,) how many documents have each, held out or not
    frequency: NDArray[np.float64]  # (terms,) each one's total weight in the training documents
    observed: int  # training documents that have the field
    copies: NDArray[np.float64]  # (terms,) how many of `documents` are copies of another

    def merged_by(self, keys: pa.Array) -> "FieldCounts":
        """Terms with one key become one, spelt as the first of them."""
        encoded = keys.dictionary_encode()
        group, size = encoded.indices.to_numpy(), len(encoded.dictionary)
        first = np.empty(size, np.int64)
        first[group[::-1]] = np.arange(len(group))[::-1]
        documents, frequency, copies = (
            np.bincount(group, counts, size).astype(np.float64)
            for counts in (self.documents, self.frequency, self.copies)
        )
        return FieldCounts(self.terms.take(first), documents, frequency, self.observed, copies)

    def take(self, positions: NDArray[np.integer]) -> "FieldCounts":
        documents, frequency = self.documents[positions], self.frequency[positions]
        terms, copies = self.terms.take(positions), self.copies[positions]
        return FieldCounts(terms, documents, frequency, self.observed, copies)


def add_tallies(tallies: Sequence[FieldCounts]) -> FieldCounts:
    terms = pa.concat_arrays([tally.terms for tally in tallies])
    return FieldCounts(
        terms,
        np.concatenate([tally.documents for tally in tallies]),
        np.concatenate([tally.frequency for tally in tallies]),
        sum(tally.observed for tally in tallies),
        np.concatenate([tally.copies for tally in tallies]),
    ).merged_by(terms)


@dataclass(frozen=True)
class TermCounts:
    tallies: dict[str, FieldCounts]
    documents: int  # held out or not
    training: list[int]  # the training documents of each shard
    watched: list[Documents]  # a few, both held out and not
    copies: int = 0  # documents with the words of an earlier one in their shard


def count_terms(corpus: Corpus, holdout: float, weighting: str, cluster: Cluster) -> TermCounts:
    watched = min(holdout, WATCHED_DOCUMENTS / corpus.documents)
    shares = (watched, min(GUARDED_DOCUMENTS / corpus.documents, 1))
    count = partial(_count_shard, corpus.location, holdout, shares, weighting)
    return add_term_counts(cluster.map(count, corpus.shards))


def add_term_counts(parts: Iterable[TermCounts]) -> TermCounts:
    held: dict[str, list[FieldCounts]] = {}
    training: list[int] = []
    watched: list[Documents] = []
    documents = copies = 0
    for part in parts:
        documents += part.documents
        copies += part.copies
        training += part.training
        if sum(map(len, watched)) < 2 * WATCHED_DOCUMENTS:
            watched += part.watched
        for name, tally in part.tallies.items():
            tallies = held.setdefault(name, [])
            tallies.append(tally)
            # Merging when the new terms outnumber the old keeps the cost linear in the shards.
            if sum(len(new.terms) for new in tallies[1:]) > max(len(tallies[0].terms), 500_000):
                tallies[:] = [add_tallies(tallies)]
    totals = {name: add_tallies(tallies) for name, tallies in held.items()}
    return TermCounts(totals, documents, training, watched, copies)


def _count_shard(
    location: str, holdout: float, shares: tuple[float, float], weighting: str, shard: ShardInfo
) -> TermCounts:
    documents = read_shard(location, shard, ids=False)
    training = ~is_held_out(documents, holdout)
    is_copy, tallies = _is_copy(location, shard, documents), {}
    for name, counts in documents.fields.items():
        weights = weighted(counts.data, weighting)
        found, frequency = _tally(
            counts.indptr, counts.indices, weights, training, len(counts.terms)
        )
        copied = counts.indices[np.repeat(is_copy, np.diff(counts.indptr))]
        copies = np.bincount(copied, minlength=len(counts.terms)).astype(np.float64)
        observed = np.count_nonzero(np.diff(counts.indptr)[training])
        tallies[name] = FieldCounts(counts.terms, found, frequency, int(observed), copies)
    watched = is_held_out(documents, shares[0])
    guarded = training & ~is_held_out(documents, 1 - shares[1])
    chosen = np.flatnonzero(watched | guarded)[: 2 * WATCHED_DOCUMENTS]
    return TermCounts(
        tallies,
        len(documents),
        [int(training.sum())],
        [documents.take(chosen)] if len(chosen) else [],
        int(is_copy.sum()),
    )


def _is_copy(location: str, shard: ShardInfo, documents: Documents) -> NDArray[np.bool_]:
    """Judged among all stored rows, so that a running census takes away just what it has added."""
    stored = read_shard(location, shard.whole(), (), ids=False) if shard.hidden else documents
    is_copy = np.ones(shard.rows, np.bool_)
    is_copy[np.unique(stored.content_hash, return_index=True)[1]] = False
    return is_copy[shard.shown()]


@kernel
def _tally(
    indptr: Offsets, indices: Indices, weights: Floats, training: NDArray[np.bool_], terms: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    documents, frequency = np.zeros(terms), np.zeros(terms)
    for r in range(len(training)):
        for e in range(indptr[r], indptr[r + 1]):
            documents[indices[e]] += 1
            frequency[indices[e]] += weights[e] * training[r]
    return documents, frequency
