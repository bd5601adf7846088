"""Words and topics of a model of any size: each topic's words, each word's topics, alike topics.

A *row* is a row of the model's table.
"""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis.topics.labels import CANDIDATES
from dharm.analysis.topics.top_rows import best_and_worst, commonest, leading_topics, speller
from dharm.kernels.rows import Floats, widen
from dharm.model import sparse
from dharm.model.sparse import Sparse
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit

Rows = NDArray[np.intp]

WORDS = CANDIDATES  # So that the page has the same labels as `dharm topics`.
NEGATIVE_WORDS = 5
SEARCHED_WORDS = 50_000
TOPICS_PER_WORD = 4
DIRECTIONS = 128  # In which topics are compared. No more topics than this lose nothing by it.


class ScoredWords(TypedDict):
    """A topic's words with the highest and with the lowest scores, as (word, score)."""

    words: list[tuple[str, float]]
    negative: list[tuple[str, float]]


class SearchedWords(TypedDict):
    """Some of a model's words, in three lists of one length."""

    total: int  # The model's words, listed or not.
    prefixes: list[str]  # What precedes a word to name its field, if there are several fields.
    words: list[str]
    documents: list[int]
    topics: list[tuple[int, ...]]  # As `leading_topics` gives them.


def commonest_rows(model: TopicModel) -> Rows:
    """The rows of the SEARCHED_WORDS commonest words."""
    rows = model.layout.content_rows()
    return rows[commonest(model.layout.frequency()[rows], SEARCHED_WORDS)]


def signed_words(model: TopicModel, scores: Sparse) -> tuple[list[ScoredWords], Rows]:
    """Each topic's words, and the rows of all those words."""
    lists, spell, rows = list[ScoredWords](), speller(model), []
    for best, worst in best_and_worst(scores, WORDS, NEGATIVE_WORDS):
        words, negative = (_scored(spell(own), values) for own, values in (best, worst))
        lists.append({"words": words, "negative": negative})
        rows += [best[0], worst[0]]
    return lists, np.concatenate(rows)


def _scored(words: list[str], scores: Floats) -> list[tuple[str, float]]:
    return [(word, float(f"{score:.4g}")) for word, score in zip(words, scores, strict=True)]


def word_index(model: TopicModel, rows: Rows) -> SearchedWords:
    """These words, commonest first, each with its number of documents and its leading topics.

    A topic's value is its share of the word's documents, or the raw weight if those are the topics.
    """
    frequency = model.layout.content_frequency()
    rows = rows[np.argsort(-frequency[rows], kind="stable")]
    blocks = [model.layout.blocks[b] for b in model.layout.content]
    documents = np.rint(sparse.row_sums(model.ungrouped().occurrence)[rows]).astype(np.int64)
    if model.axes is None:
        values = sparse.in_full(model.topic_weights(rows))
    else:
        values = sparse.rows_summing_to(model.occurrence[rows])
    return {
        "total": sum(block.states for block in blocks),
        "prefixes": [f"{block.name}:" for block in blocks if len(blocks) > 1],
        "words": speller(model)(rows),
        "documents": documents.tolist(),
        "topics": leading_topics(values, TOPICS_PER_WORD),
    }


def departures_of(model: TopicModel) -> Floats:
    """(topics, few) the directions in which topics depart from the corpus's words, at length 1.

    A departure is √q − √q₀, with q a word's rate in the topic's documents and q₀ in all. The root
    keeps a few common words from deciding. Departures are given in a basis that spans DIRECTIONS
    random mixtures of them, as in a randomised SVD.
    """
    counts = model.occurrence[commonest_rows(model)]
    sizes = np.maximum(model.members, 1e-9).astype(np.float32)
    overall = np.sqrt(sparse.row_sums(counts) / sizes.sum())
    roots = sparse.as_rows(sparse.with_values(counts, np.sqrt(counts.data / sizes[counts.indices])))
    shape = model.topics, min(model.topics, DIRECTIONS)
    mixing = widen(np.linalg.qr(np.random.default_rng(0).standard_normal(shape))[0])
    mixtures = roots.times(mixing) - np.outer(overall, mixing.sum(axis=0))
    products = widen(np.broadcast_to(-overall @ mixtures, mixing.shape))
    roots.add_transposed(widen(mixtures), products)
    # The mixtures' own products give their orthonormal basis.
    squares, axes = np.linalg.eigh((mixing.T @ products).astype(np.float64))
    kept = squares >= 1e-6 * squares[-1]
    basis = axes[:, kept] / np.sqrt(np.maximum(squares[kept], 1e-20))
    return unit(widen(products @ basis))
