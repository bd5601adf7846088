"""Exact search: one product with every code, and a partial sort."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats


class Hit(TypedDict, total=False):
    """A result of search: a document (`id`, `score`, `snippet`) or a word (`word`, `score`)."""

    id: str
    word: str
    score: float  # The cosine with the query.
    snippet: str


def nearest(
    codes: Floats, query: Floats, top: int, excluded: NDArray[np.integer]
) -> tuple[NDArray[np.intp], list[float]]:
    """The best rows of (rows, topics) unit codes for a unit query, and their cosines.

    Rows that tie come in their own order. Those that are `excluded` never come.
    """
    scores = codes @ query
    scores[excluded] = -np.inf
    last = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    ahead = np.flatnonzero(scores > last)
    rows = ahead[np.argsort(-scores[ahead], kind="stable")]
    if last > -np.inf:
        rows = np.concatenate([rows, np.flatnonzero(scores == last)[: top - len(rows)]])
    return rows, np.clip(scores[rows], -1, 1).tolist()


def zero_rows(codes: Floats) -> NDArray[np.intp]:
    """The rows that have no direction, and so are near nothing."""
    return np.flatnonzero(np.einsum("ij,ij->i", codes, codes) == 0)
