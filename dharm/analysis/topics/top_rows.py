"""The largest entries of a table too tall to copy: for each topic, and for each row."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.model.vectors import largest

CHUNK_ENTRIES = 2**21  # 8 MB of float32.


def row_chunks(rows: int, topics: int) -> Iterator[slice]:
    """Consecutive ranges of a (rows, topics) table, each of about CHUNK_ENTRIES entries."""
    height = max(CHUNK_ENTRIES // topics, 1)
    return (slice(start, min(start + height, rows)) for start in range(0, rows, height))


def scored_chunks(model: TopicModel) -> Iterator[tuple[int, Floats]]:
    """The scores of all words, (rows, topics), a chunk at a time, each with its first row."""
    for b in model.layout.content:
        block = model.layout.blocks[b]
        for chunk in row_chunks(block.states, model.topics):
            part = replace(block, start=block.start + chunk.start, frequency=block.frequency[chunk])
            layout = replace(model.layout, blocks=(part,))
            yield part.start, replace(model, layout=layout).word_scores(0)


def speller(model: TopicModel) -> Callable[[NDArray[np.intp]], list[str]]:
    """From rows of the table to their words."""
    terms, content = model.content_terms(), model.layout.content_rows()
    return lambda rows: terms.take(np.searchsorted(content, rows)).to_pylist()


class TopRows:
    """Each topic's `count` best rows so far, best first. Of equal rows the earlier one wins."""

    def __init__(self, topics: int, count: int) -> None:
        self.rows = [np.zeros(0, np.intp)] * topics
        self.scores = [np.zeros(0, np.float32)] * topics
        self._count = count
        self._to_beat = np.full(topics, -np.inf, np.float32)

    def add(self, start: int, scores: Floats) -> None:
        """`scores`, (rows, topics), are those of the rows from `start` on."""
        for k in np.flatnonzero(scores.max(axis=0) > self._to_beat):
            column = scores[:, k].copy()
            better = np.flatnonzero(column > self._to_beat[k])
            pooled = np.concatenate([self.scores[k], column[better]])
            kept = largest(pooled, self._count)
            self.rows[k] = np.concatenate([self.rows[k], start + better])[kept]
            self.scores[k] = pooled[kept]
            if len(kept) == self._count:
                self._to_beat[k] = pooled[kept[-1]]


def leading_topics(values: Floats, count: int, least: float) -> list[tuple[int, ...]]:
    """For each row, (topic, thousandths, topic, thousandths, …), largest first.

    A row's first topic need only be positive, and the others must reach `least`.
    """
    count, left, rows = min(count, values.shape[1]), values.copy(), np.arange(len(values))
    topics = np.empty((len(values), count), np.int64)
    for rank in range(count):
        topics[:, rank] = left.argmax(axis=1)
        left[rows, topics[:, rank]] = -np.inf
    best = np.take_along_axis(values, topics, axis=1)
    lengths = 2 * np.maximum((best >= least).sum(axis=1), best[:, 0] > 0)
    pairs = np.stack([topics, np.rint(1000 * best).astype(np.int64)], axis=2)
    # So many lists would set off the garbage collector, which lets tuples of numbers be.
    listed = tuple(pairs.reshape(-1, 2 * count)[np.arange(2 * count) < lengths[:, None]].tolist())
    return [listed[start:stop] for start, stop in pairwise([0, *lengths.cumsum().tolist()])]


def as_shares(counts: Floats) -> Floats:
    """Rows that sum to 1. A row of zeros stays so."""
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-20))


def commonest(frequency: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The positions of the `count` largest frequencies, largest first."""
    return np.argsort(-frequency, kind="stable")[:count]
