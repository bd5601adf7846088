"""Which topic of one model is which of another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.facts import Facts
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.model.vectors import largest, unit
from dharm.training.warm.state_map import successors


def best_words(model: TopicModel) -> list[list[str]]:
    """For each id. An id that edits have left without a topic has none.

    A topic has no more than its fair share of a small vocabulary, where the rest would be noise.
    """
    terms, scores = model.content_terms(), model.content_scores()
    count = min(tuning.lineage.words, max(len(terms) // model.topics, 3))
    words: list[list[str]] = [[] for _ in model.grouping.owners]
    for k, column in zip(model.ids, scores.T.copy(), strict=True):
        words[k] = terms.take(largest(column, count)).to_pylist()
    return words


def kept_share(old: list[str], new: list[str]) -> float:
    return len(set(old) & set(new)) / max(min(len(old), len(new)), 1)


def renumbered(model: TopicModel, parent: TopicModel, fixed: Sequence[int] = ()) -> TopicModel:
    """A model that was fitted afresh, with each topic at the id of its likeness in `parent`.

    Its first topics get the `fixed` ids, whatever they are like.
    """
    from scipy.optimize import linear_sum_assignment

    topics, parent = model.topics, parent.ungrouped()
    rows = successors(parent, model.features, model.layout)
    shared = np.flatnonzero((rows >= 0) & (parent.layout.content_frequency() > 0))
    old, new = (_profiles(*pair) for pair in ((parent, shared), (model, rows[shared])))
    likeness = np.zeros((topics, topics))
    seniority = 1 + tuning.lineage.seniority * (1 - np.array(parent.born) / parent.version)
    likeness[: len(old)] = (old * seniority[:, None])[:topics] @ new.T
    likeness[list(fixed), range(len(fixed))] = 2 * topics
    return model.take(linear_sum_assignment(likeness, maximize=True)[1])


def _profiles(model: TopicModel, rows: NDArray[np.integer]) -> Floats:
    scores = np.concatenate([model.word_scores(b) for b in range(len(model.layout.blocks))])
    return unit(np.maximum(scores[rows].T, 0))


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
