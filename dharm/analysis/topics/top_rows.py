"""The largest entries of tables of states by topics, and the words that they stand for."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats
from dharm.model import sparse
from dharm.model.sparse import Sparse
from dharm.model.trained import SHUNNED_WORDS, TopicModel

CHUNK_ENTRIES = 2**21  # 8 MB of float32.
LEAST_VALUE = 0.03  # For a topic to be listed beside a row's first; less where topics are many.

Scored = tuple[NDArray[np.intp], Floats]  # Some rows of the table, and their scores.


def row_chunks(rows: int, topics: int) -> Iterator[slice]:
    """Consecutive ranges of a (rows, topics) table, each of about CHUNK_ENTRIES entries."""
    height = max(CHUNK_ENTRIES // topics, 1)
    return (slice(start, min(start + height, rows)) for start in range(0, rows, height))


def scores_for(model: TopicModel, words: int) -> Sparse:
    """The model's `word_scores`, with enough for lists of so many words at either end."""
    return model.word_scores(max(SHUNNED_WORDS, 2 * words))


def best_and_worst(scores: Sparse, best: int, worst: int) -> Iterator[tuple[Scored, Scored]]:
    """For each topic, its highest scores, and its lowest that are negative and not among those."""
    ends = sparse.largest_by_row(scores, best), sparse.largest_by_row(-scores, worst)
    for highest, (rows, negated) in zip(*ends, strict=True):
        opposed = (negated > 0) & (rows[:, None] != highest[0][highest[1] < 0]).all(axis=1)
        yield highest, (rows[opposed], -negated[opposed])


def speller(model: TopicModel) -> Callable[[NDArray[np.intp]], list[str]]:
    """From rows of the table to their words."""
    terms, content = model.content_terms(), model.layout.content_rows()
    return lambda rows: terms.take(np.searchsorted(content, rows)).to_pylist()


def leading_topics(values: Sparse, count: int) -> list[tuple[int, ...]]:
    """For each row, (topic, thousandths, topic, thousandths, …), largest first.

    A row's first topic need only be positive, and the others must reach `LEAST_VALUE`.
    """
    least = min(LEAST_VALUE, 1.5 / values.shape[1])
    floors = np.clip(sparse.row_maxima(values), 1e-30, least)
    best = sparse.leading(
        sparse.only(values, values.data >= sparse.by_entry(values, floors)), count
    )
    pairs = np.column_stack([best.indices, np.rint(1000 * best.data).astype(np.int64)])
    # So many lists would set off the garbage collector, which lets tuples of numbers be.
    listed = tuple(pairs.ravel().tolist())
    return [listed[start:stop] for start, stop in pairwise((2 * best.indptr).tolist())]


def commonest(frequency: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The positions of the `count` largest frequencies, largest first."""
    return np.argsort(-frequency, kind="stable")[:count]
