"""Words and topics of a model of any size: each topic's words, each word's topics, alike topics.

A *row* is a row of the model's table. The table is read in chunks, so memory does not grow with it.
"""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis.topics.labels import CANDIDATES
from dharm.analysis.topics.top_rows import (
    TopRows,
    as_shares,
    commonest,
    leading_topics,
    row_chunks,
    scored_chunks,
    speller,
)
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit

Rows = NDArray[np.intp]

WORDS = CANDIDATES  # So that the page has the same labels as `dharm topics`.
NEGATIVE_WORDS = 5
SEARCHED_WORDS = 50_000
TOPICS_PER_WORD = 4
LEAST_VALUE = 0.03  # Of a word's documents or of weight, for a topic to be listed beside its first.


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


def signed_words(model: TopicModel) -> tuple[list[ScoredWords], Rows]:
    """Each topic's words, and the rows of all those words."""
    topics = model.topics
    best, worst = TopRows(topics, WORDS), TopRows(topics, NEGATIVE_WORDS)
    for start, scores in scored_chunks(model):
        best.add(start, scores)
        worst.add(start, -scores)
    lists, spell = list[ScoredWords](), speller(model)
    for k in range(topics):
        opposed = (worst.scores[k] > 0) & ~np.isin(worst.rows[k], best.rows[k])
        negative = _scored(spell(worst.rows[k][opposed]), -worst.scores[k][opposed])
        lists.append({"words": _scored(spell(best.rows[k]), best.scores[k]), "negative": negative})
    return lists, np.concatenate([*best.rows, *worst.rows])


def _scored(words: list[str], scores: Floats) -> list[tuple[str, float]]:
    return [(word, float(f"{score:.4g}")) for word, score in zip(words, scores, strict=True)]


def word_index(model: TopicModel, rows: Rows) -> SearchedWords:
    """These words, commonest first, each with its number of documents and its leading topics.

    A topic's value is its share of the word's documents, or the raw weight if those are the topics.
    """
    topics, frequency = model.topics, model.layout.content_frequency()
    rows = rows[np.argsort(-frequency[rows], kind="stable")]
    blocks = [model.layout.blocks[b] for b in model.layout.content]
    documents, leading, everywhere = [], [], model.ungrouped().occurrence
    for chunk in row_chunks(len(rows), topics):
        counts = model.occurrence[rows[chunk]]
        values = model.topic_weights(rows[chunk]) if model.axes is None else as_shares(counts)
        documents += np.rint(everywhere[rows[chunk]].sum(axis=1)).astype(np.int64).tolist()
        leading += leading_topics(values, TOPICS_PER_WORD, LEAST_VALUE)
    return {
        "total": sum(block.states for block in blocks),
        "prefixes": [f"{block.name}:" for block in blocks if len(blocks) > 1],
        "words": speller(model)(rows),
        "documents": documents,
        "topics": leading,
    }


def departures_of(model: TopicModel, rows: Rows) -> Floats:
    """(topics, rows) the directions in which topics depart from the corpus's words, at length 1.

    A departure is √q − √q₀, with q a word's rate in the topic's documents and q₀ in all. The root
    keeps a few common words from deciding.
    """
    topics = model.topics
    sizes = np.maximum(model.members, 1e-9).astype(np.float32)
    departures = np.zeros((topics, len(rows)), np.float32)
    for chunk in row_chunks(len(rows), topics):
        counts = np.maximum(model.occurrence[rows[chunk]], 0)
        overall = counts.sum(axis=1, keepdims=True) / sizes.sum()
        departures[:, chunk] = (np.sqrt(counts / sizes) - np.sqrt(overall)).T
    return unit(departures)


def similarities(model: TopicModel, rows: Rows) -> Floats:
    """(topics, topics) the cosines of their `departures_of`."""
    directions = departures_of(model, rows)
    return directions @ directions.T
