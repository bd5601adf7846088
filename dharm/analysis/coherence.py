"""How well a topic's best words go together, and how far topics differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm.kernels.mixture import values_at
from dharm.kernels.rows import Floats, SparseRows
from dharm.model import sparse

TOP_WORDS = 10


def cooccurrence(
    blocks: Sequence[SparseRows], best: NDArray[np.integer], states: int
) -> NDArray[np.int64]:
    """(topics, words, words) the documents that have both words, for `best`, (topics, words)."""
    present: Any = sum(
        scipy.sparse.csr_array(
            (np.ones(len(data), np.float32), rows, ends), (len(ends) - 1, states)
        )
        for ends, rows, data in blocks
    )
    words, inverse = np.unique(best, return_inverse=True)
    columns, places = present[:, words], inverse.reshape(best.shape).astype(np.int32)
    pairs = sparse.as_rows((columns.T @ columns).tocsr().sorted_indices())
    lists = sparse.as_rows(sparse.of_pairs(places, np.ones(best.shape, np.float32), len(words)))
    found = values_at(lists, pairs, len(words), places)
    return np.rint(found.T).astype(np.int64).reshape(*best.shape, -1)


def npmi(together: NDArray[np.int64], documents: int) -> float:
    """The mean over topics and pairs of log(p_ij / p_i p_j) / −log p_ij; −1 if never together."""
    joint = together / documents
    alone = np.diagonal(joint, axis1=1, axis2=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(joint / (alone[:, :, None] * alone[:, None, :])) / -np.log(joint)
    scores = np.where(joint == 0, -1.0, np.where(joint == 1, 1.0, scores))
    first, second = np.triu_indices(together.shape[1], 1)
    return float(scores[:, first, second].mean())


def diversity(best: NDArray[np.integer]) -> float:
    """The share of the topics' best words that are distinct."""
    return len(np.unique(best)) / best.size


def mean_cosine(weights: Floats) -> float | None:
    """The mean |cosine| between columns of (words, topics). A hidden unit's sign is arbitrary."""
    products = (weights.T @ weights).astype(np.float64)
    lengths = np.maximum(np.sqrt(products.diagonal()), 1e-30)
    pairs = np.abs(products / np.outer(lengths, lengths))[np.triu_indices(len(lengths), 1)]
    return float(pairs.mean()) if len(pairs) else None
