"""A topic's best words in each of its languages."""

import re
from typing import NamedTuple

import numpy as np

from dharm import tuning
from dharm.analysis.topics.top_rows import speller
from dharm.kernels.rows import Floats
from dharm.model import sparse
from dharm.model.sparse import Sparse
from dharm.model.trained import TopicModel

LEAST_SHARE = 0.02  # Of a topic, for a language to be listed; less where languages are many.
LEAST_DOCUMENTS = 2  # Of a word in a language. One may be a quotation, or a document misjudged.
NEARLY = 0.9  # English is the main language if it has this share of the commonest's documents.
_ENGLISH = re.compile(r"(en|eng|english)($|[\W_])", re.IGNORECASE)


class Wording(NamedTuple):
    """A topic in one language."""

    language: str
    share: float  # of the topic's documents
    words: list[str]  # best first


def wordings(model: TopicModel, scores: Sparse, count: int) -> list[list[Wording]]:
    """For each topic: in the corpus's main language first, and then in the commonest others.

    A word that several languages share has its `scores` in each by the part of its documents there.
    """
    counts, b = model.word_languages, model.schema.language_position
    if counts is None or b is None:
        return [[] for _ in model.ids]
    block, names = model.layout.blocks[b], model.features.lexicons[b].terms.to_pylist()
    shares = _as_shares(model.occurrence[block.span].toarray().T)[:, : counts.shape[1]]
    listed = shares >= min(LEAST_SHARE, 0.5 / counts.shape[1])
    order = [j for j in _main_first(names, block.frequency) if listed[:, j : j + 1].any()]
    parts = (_as_shares(counts) * (counts >= LEAST_DOCUMENTS)) ** tuning.readout.rate_power
    best = {}
    for j in order:
        own = sparse.with_values(scores, scores.data * parts[scores.indices, j])
        best[j] = list(sparse.largest_by_row(sparse.only(own, own.data > 0), count))
    spell = speller(model)
    return [
        [
            Wording(names[j], float(shares[k, j]), words)
            for j, top in best.items()
            if listed[k, j] and (words := spell(top[k][0]))
        ]
        for k in range(model.topics)
    ]


def _as_shares(counts: Floats) -> Floats:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-20))


def _main_first(names: list[str], documents: np.ndarray) -> list[int]:
    """Among translations of one text, chance would otherwise choose the main language."""
    is_english = np.array([bool(_ENGLISH.match(name)) for name in names])
    ranks = np.where(is_english & (documents >= NEARLY * documents.max()), np.inf, documents)
    return list(np.argsort(-ranks, kind="stable").tolist())


def in_one_language(best: list[list[str]], worded: list[list[Wording]]) -> list[list[str]]:
    """Each topic's words in the first of its languages, or without any its `best` words."""
    return [own[0].words if own else words for words, own in zip(best, worded, strict=True)]
