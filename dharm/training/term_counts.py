"""One pass over a corpus before training: how often each term occurs, and what is held out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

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


@dataclass(frozen=True)
class FieldCounts:
    """How often each term of one field occurs."""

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


def add_field_counts(parts: Sequence[FieldCounts]) -> FieldCounts:
    terms = pa.concat_arrays([one.terms for one in parts])
    return FieldCounts(
        terms,
        np.concatenate([one.documents for one in parts]),
        np.concatenate([one.frequency for one in parts]),
        sum(one.observed for one in parts),
        np.concatenate([one.copies for one in parts]),
    ).merged_by(terms)


@dataclass(frozen=True)
class TermCounts:
    """What one pass over some documents tells of them, before any term is pruned."""

    fields: dict[str, FieldCounts]
    documents: int  # held out or not
    copies: int = 0  # documents with the words of an earlier one in their shard
    training: list[int] = field(default_factory=list)  # the training documents of each shard
    sample: list[Documents] = field(default_factory=list)  # a few for validation, held out and not
    embedded: list[Documents] = field(default_factory=list)  # some training ones with vectors


def count_terms(corpus: Corpus, holdout: float, weighting: str, cluster: Cluster) -> TermCounts:
    if not corpus.shards:
        return TermCounts({}, 0)
    sampled = (
        min(holdout, tuning.validation.documents / corpus.documents),
        min(tuning.validation.training_documents / corpus.documents, 1),
        min(tuning.wing.documents / corpus.documents, 1),
    )
    count = partial(_count_shard, corpus.location, holdout, sampled, weighting)
    return add_term_counts(map_shards(count, corpus.shards, cluster, "counting words"))


def add_term_counts(parts: Iterable[TermCounts]) -> TermCounts:
    unmerged: dict[str, list[FieldCounts]] = {}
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
            own = unmerged.setdefault(name, [])
            own.append(counts)
            # Merging when the new terms outnumber the old keeps the cost linear in the shards.
            if sum(len(new.terms) for new in own[1:]) > max(len(own[0].terms), 500_000):
                own[:] = [add_field_counts(own)]
    fields = {name: add_field_counts(own) for name, own in unmerged.items()}
    return TermCounts(fields, documents, copies, training, sample, embedded)


def _count_shard(
    location: str, holdout: float, sampled: tuple[float, ...], weighting: str, shard: ShardInfo
) -> TermCounts:
    """`sampled` are the shares of all documents to take: held out, not so, and with vectors."""
    documents = read_shard(location, shard, ids=False)
    training = ~is_held_out(documents, holdout)
    is_copy, fields = read_copies(location, shard), {}
    embedded: list[Documents] = []
    for name, counts in documents.fields.items():
        terms = len(counts.terms)
        if isinstance(counts, Vectors):
            weights = 1 + directions(counts.data.reshape(-1, terms)).ravel()
            chosen = np.diff(counts.indptr).astype(np.bool_) & training & ~is_copy
            chosen &= ~is_held_out(documents, 1 - sampled[2])
            embedded = [documents.take(np.flatnonzero(chosen))] if chosen.any() else []
        else:
            weights = weighted(counts.data, weighting)
        found, frequency = _column_sums(counts.indptr, counts.indices, weights, training, terms)
        copied = counts.indices[np.repeat(is_copy, np.diff(counts.indptr))]
        copies = np.bincount(copied, minlength=terms).astype(np.float64)
        observed = np.count_nonzero(np.diff(counts.indptr)[training])
        fields[name] = FieldCounts(counts.terms, found, frequency, int(observed), copies)
    in_sample = is_held_out(documents, sampled[0])
    in_sample |= training & ~is_held_out(documents, 1 - sampled[1])
    chosen = np.flatnonzero(in_sample)[: 2 * tuning.validation.documents]
    sample = [documents.take(chosen)] if len(chosen) else []
    return TermCounts(
        fields, len(documents), int(is_copy.sum()), [int(training.sum())], sample, embedded
    )


@kernel
def _column_sums(
    indptr: Offsets, indices: Indices, weights: Floats, training: NDArray[np.bool_], terms: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    documents, frequency = np.zeros(terms), np.zeros(terms)
    for r in range(len(training)):
        for e in range(indptr[r], indptr[r + 1]):
            documents[indices[e]] += 1
            frequency[indices[e]] += weights[e] * training[r]
    return documents, frequency
