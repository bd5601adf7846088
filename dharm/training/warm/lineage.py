"""Which topic of one model is which of another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm import tuning
from dharm.facts import Facts
from dharm.kernels.rows import offsets
from dharm.model import sparse
from dharm.model.sparse import Sparse
from dharm.model.trained import TopicModel
from dharm.training.warm.state_map import successors

PROFILE_WORDS = 200  # By which topics are matched,
LEAST_SCORE = 0.01  # if they have this much of the length of those words' scores.


def best_words(model: TopicModel) -> list[list[str]]:
    """For each id. An id that edits have left without a topic has none.

    A topic has no more than its fair share of a small vocabulary, where the rest would be noise.
    """
    terms, content = model.content_terms(), model.layout.content_rows()
    count = min(tuning.lineage.words, max(len(terms) // model.topics, 3))
    words: list[list[str]] = [[] for _ in model.grouping.owners]
    for k, best in zip(model.ids, np.searchsorted(content, model.best_rows(count)), strict=True):
        words[k] = terms.take(best).to_pylist()
    return words


def kept_share(old: list[str], new: list[str]) -> float:
    return len(set(old) & set(new)) / max(min(len(old), len(new)), 1)


def renumbered(model: TopicModel, parent: TopicModel, fixed: Sequence[int] = ()) -> TopicModel:
    """A model that was fitted afresh, with each topic at the id of its likeness in `parent`.

    Its first topics get the `fixed` ids, whatever they are like.
    """
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    topics, parent = model.topics, parent.ungrouped()
    rows = successors(parent, model.features, model.layout)
    shared = np.flatnonzero((rows >= 0) & (parent.layout.content_frequency() > 0))
    old, new = (_profiles(*pair) for pair in ((parent, shared), (model, rows[shared])))
    seniority = 1 + tuning.lineage.seniority * (1 - np.array(parent.born) / parent.version)
    likeness = sparse.rows_scaled(old, seniority)[:topics] @ new.T
    likeness.resize((topics, topics))
    forced = np.full(len(fixed), 2.0 * topics), (np.array(fixed, int), np.arange(len(fixed)))
    likeness = likeness + Sparse(forced, likeness.shape)
    # Each id may go to a spare column instead. Those that do share out the topics that are left.
    spare = scipy.sparse.eye_array(topics)
    graph = scipy.sparse.hstack([sparse.with_values(likeness, likeness.data + 1), spare], "csr")
    order = min_weight_full_bipartite_matching(graph, maximize=True)[1]
    order[order >= topics] = np.setdiff1d(np.arange(topics), order)
    return model.take(order)


def _profiles(model: TopicModel, rows: NDArray[np.integer]) -> Sparse:
    """(topics, rows) each topic's highest scores, at length 1."""
    scores = model.word_scores(1)[:, rows]
    columns, values = zip(*sparse.largest_by_row(scores, PROFILE_WORDS), strict=True)
    indptr = offsets(np.array([len(own) for own in columns]))
    best = Sparse((np.concatenate(values), np.concatenate(columns), indptr), scores.shape)
    lengths = np.sqrt(sparse.row_sums(best.maximum(0).power(2)))
    best = sparse.rows_scaled(best, 1 / np.maximum(lengths, 1e-20))
    return sparse.only(best, best.data > LEAST_SCORE)


def as_successor(
    model: TopicModel,
    parent: TopicModel,
    version: int,
    named_for: dict[str, list[str]] | None = None,
) -> TopicModel:
    """Numbered, with the age and the name of each topic that still means what it did.

    A topic means the words that it had when it was named, or else when it was born. Comparing with
    its parent alone would let it become anything by small steps.
    """
    fresh, now, born = set(model.record.get("fresh_topics", ())), best_words(model), parent.born
    first = parent.record.get("meanings") or best_words(parent)
    meant = [(named_for or {}).get(parent.topic_key(k), words) for k, words in enumerate(first)]
    kept = enumerate(map(kept_share, meant, now))
    same = {k for k, share in kept if k not in fresh and share >= tuning.lineage.same_meaning}
    lineage: Facts = {
        "born": [born[k] if k in same else version for k in range(len(now))],
        "meanings": [meant[k] if k in same else words for k, words in enumerate(now)],
    }
    lineage |= {key: value for key, value in parent.record.items() if key == "former_names"}
    names = model.names | {k: name for k, name in parent.names.items() if k in same}
    return replace(model, version=version, names=names, record=model.record | lineage)
