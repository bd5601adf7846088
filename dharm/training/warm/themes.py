"""Find themes among new documents that the live model has no words for.

A word *bursts* if it is many times as common in the new documents as it was. A theme is a group of
such words that occur together, and that make up a good part of each of enough documents.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dharm import tuning
from dharm.corpus.views import sample
from dharm.kernels.rows import Indices
from dharm.model.blocks import Block
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.text.documents import Documents
from dharm.text.features import Features, Lexicon, weighted
from dharm.training.term_counts import TermCounts
from dharm.training.warm.lockstep import find_pasted_texts

MOST_DOCUMENTS = 50_000  # that are searched
TRIES = 10  # words that a group is grown from


class Theme(NamedTuple):
    words: list[str]  # the most telling first
    share: float  # of a member's weight, on average

    def weight(self, overall: float) -> float:
        """A start for its words' weight w on a hidden unit, if they are this share of all words.

        A member's hidden mean is share × w, so its words' logits rise by share × w².
        """
        within, overall = np.clip([self.share, overall], 1e-9, 0.9)
        rise = np.log(within / (1 - within)) - np.log(overall / (1 - overall))
        return float(np.sqrt(max(rise, 0.1) / self.share))


def word_rows(words: list[str], field: Lexicon, block: Block) -> Indices:
    """The rows of a model's table for those of the words that this field of it has."""
    states = field.states(pa.array(words, pa.string()))
    return block.start + states[states >= 0]


def find_themes(
    added: Corpus, field: Lexicon, known: TermCounts, new: TermCounts, cluster: Cluster
) -> list[Theme]:
    """`field` is the live model's main one. `new` are the counts of `added`."""
    words = bursting(field.name, known, new)
    if len(words) < tuning.themes.least_words:
        return []
    import scipy.sparse

    some = sample(added, MOST_DOCUMENTS, np.random.default_rng(0))
    read = partial(_shares_in_shard, Lexicon(field.name, field.kind, words), some.location)
    shares = scipy.sparse.vstack(list(cluster.map(read, some.shards)), format="csr")
    pasted = np.concatenate([[], *(text.columns for text in find_pasted_texts(shares))])
    shares.data[np.isin(shares.indices, pasted)] = 0  # A signature or a footer is no theme.
    least = max(tuning.themes.least_members, tuning.themes.least_member_share * some.documents)
    groups = list(word_groups(shares, least))[: tuning.themes.most]
    return [Theme(words.take(group.columns).to_pylist(), group.share) for group in groups]


def bursting(field: str, known: TermCounts, new: TermCounts) -> pa.Array:
    """The words that are many times as common in the `new` documents as in the `known` ones."""
    if field not in new.fields:
        return pa.array([], pa.string())
    old, now = known.fields[field], new.fields[field]
    now = now.take(np.flatnonzero(now.documents >= tuning.themes.burst_documents))
    places = Lexicon(field, "words", now.terms).states(old.terms)
    before = np.bincount(places[places >= 0], old.documents[places >= 0], len(now.terms))
    # One more document than were seen: a short history says little of a rare word.
    expected = (before + 1) * new.documents / known.documents
    return now.terms.filter(now.documents >= tuning.themes.burst * expected)


def _shares_in_shard(words: Lexicon, location: str, shard: ShardInfo) -> Any:
    documents = read_shard(location, shard, [words.name], ids=False)
    return word_matrix(documents.distinct(), words, "log")[1]


def word_matrix(documents: Documents, words: Lexicon, weighting: str) -> tuple[Any, Any]:
    """Two CSR arrays of (documents, words): the weights, and their shares of a document's all."""
    import scipy.sparse

    counts, (rows,) = documents.fields[words.name], Features((words,), weighting).batch(documents)
    running = np.concatenate([[0], np.cumsum(weighted(counts.data, weighting), dtype=np.float64)])
    shares = rows.data / np.repeat(np.diff(running[counts.indptr]), rows.lengths())
    weights, shares = (
        scipy.sparse.csr_array((data, rows.indices, rows.indptr), (rows.size, len(words.terms)))
        for data in (rows.data, shares)
    )
    return weights, shares


class WordGroup(NamedTuple):
    columns: np.ndarray  # the most telling first
    rows: np.ndarray  # its members
    share: float  # of a member's weight, on average


def word_groups(shares: Any, least: float) -> Iterator[WordGroup]:
    """Grow a group from the commonest word that is left, until its words and members agree."""
    rows = np.flatnonzero(shares.sum(axis=1) >= tuning.themes.member_share)
    shares = shares[rows]
    for _ in range(TRIES):
        if shares.shape[0] < least:
            return
        present = (shares > 0).astype(np.float32)
        everywhere = present.sum(axis=0)
        members = present[:, [everywhere.argmax()]].toarray()[:, 0] > 0
        tried = members.copy()
        for _ in range(10):
            among = members.astype(np.float32) @ present
            own = (among >= 3) & (among / max(members.sum(), 1) >= everywhere / len(members) / 2)
            held = shares @ own.astype(np.float32)
            members = held >= tuning.themes.member_share
        if members.sum() >= least and own.sum() >= tuning.themes.least_words:
            columns = np.argsort(-among * own, kind="stable")[: own.sum()]
            yield WordGroup(columns, rows[members], float(held[members].mean()))
        shares, rows = shares[~(members | tried)], rows[~(members | tried)]
