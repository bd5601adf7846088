"""Which topic of one model is which of another, and what has changed between them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm import tuning
from dharm.facts import Facts
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.model.vectors import largest, unit
from dharm.training.warm.state_map import successors

SHOWN_WORDS = 8
LISTED_WORDS = 30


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


def _kept(old: list[str], new: list[str]) -> float:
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
    pairs = enumerate(zip(meant, now, strict=False))
    same = {
        k for k, pair in pairs if k not in fresh and _kept(*pair) >= tuning.lineage.same_meaning
    }
    lineage: Facts = {
        "born": [born[k] if k in same else version for k in range(len(now))],
        "meanings": [meant[k] if k in same else words for k, words in enumerate(now)],
    }
    lineage |= {key: value for key, value in parent.record.items() if key == "former_names"}
    names = model.names | {k: name for k, name in parent.names.items() if k in same}
    return replace(model, version=version, names=names, record=model.record | lineage)


def changes(old: TopicModel, new: TopicModel, recent: Floats | None = None) -> Facts:
    """`recent`, (documents, topics), are the shares of some added documents under `new`.

    Without them, topics rise and fall by their shares of all documents.
    """
    before, now = best_words(old), best_words(new)
    shares, noise = new.shares, np.zeros(new.topics)
    if recent is not None and len(recent):
        shares = recent.mean(axis=0, dtype=np.float64)
        noise = tuning.lineage.standard_errors * np.sqrt(
            np.maximum(shares, new.shares) / len(recent)
        )
    found: Facts = {key: [] for key in ("rose", "fell", "appeared", "drifted")}
    meant, kept_shares = old.record.get("meanings") or before, []
    earlier, old_born, new_born = dict(zip(old.ids, old.shares, strict=True)), old.born, new.born
    for k, share, chance in zip(new.ids, shares.tolist(), noise, strict=True):
        words = now[k]
        topic = _topic(new, k, words)
        if k not in earlier or old_born[k] != new_born[k]:
            replaces = meant[k][:SHOWN_WORDS] if k in earlier else None
            found["appeared"].append({**topic, "now": share, "replaces": replaces})
            continue
        low, high = sorted([float(earlier[k]), share])
        if high >= tuning.lineage.moved * low and high - low > chance:
            moved = {**topic, "before": float(earlier[k]), "now": share}
            found["rose" if share == high else "fell"].append(moved)
        kept_shares.append(kept := _kept(before[k], words))
        if kept < tuning.lineage.drifted:
            gained, lost = _only_in(words, before[k]), _only_in(before[k], words)
            found["drifted"].append({**topic, "kept": kept, "gained": gained, "lost": lost})
    for key in ("rose", "fell"):
        found[key].sort(key=lambda topic: -abs(topic["now"] - topic["before"]))
    return {
        "version": new.version,
        "previous": old.version,
        "drift": round(1 - sum(kept_shares) / new.topics, 4),  # the share of best words that is new
        **found,
        "vanished": [_topic(old, k, before[k]) for k in sorted(earlier.keys() - new.ids)],
        "new_words": _words_only_in(new, old),
        "retired_words": _words_only_in(old, new),
    }


def _topic(model: TopicModel, k: int, words: list[str]) -> Facts:
    name = {"name": model.names[k]} if k in model.names else {}
    return {"id": k, **name, "words": words[:SHOWN_WORDS]}


def _only_in(words: list[str], others: list[str]) -> list[str]:
    return [word for word in words if word not in others]


def _words_only_in(model: TopicModel, other: TopicModel) -> Facts:
    terms: pa.Array = model.content_terms()
    own = np.flatnonzero(~pc.is_in(terms, other.content_terms()).to_numpy(zero_copy_only=False))
    frequency = np.concatenate([model.layout.blocks[b].frequency for b in model.layout.content])
    commonest = own[np.argsort(-frequency[own], kind="stable")[:LISTED_WORDS]]
    return {"count": len(own), "words": terms.take(commonest).to_pylist()}
