"""Combine a query's scores into one, and find exactly the documents where that is highest."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis.conditions import Mask
from dharm.kernels.rows import Floats
from dharm.kernels.simd import kernel
from dharm.model.vectors import largest

_BLOCK = 512  # Documents whose highest score by words is noted, so that most can be passed over.
_WORTH_GATHERING = 0.2  # For a larger share of the rows, a pass over all of them is quicker.
_LEADERS = 5  # For each hit, so many are scored in full, to learn what it takes to be one.
_ROUNDING = 1e-4


class Hit(TypedDict, total=False):
    """A result of search: a document, or a `word` and its `score`."""

    id: str
    word: str
    score: float  # At most 1. By topics alone, the cosine of the codes.
    snippet: str
    words: list[str]  # Those of the query that it has, the most telling first.
    topic: int | None  # The id of the topic that it most shares with the query, if any.
    label: str | None  # That topic's name, or else its label.


class DocumentVectors(NamedTuple):
    """A vector for each document."""

    vectors: Floats  # (documents, dimensions)
    scales: Floats  # (documents,) one over its length, or 0 where it has none and is near nothing


class Cosine(NamedTuple):
    """One of the scores: the cosine of each document's vector with a query of length 1."""

    rows: DocumentVectors
    query: Floats
    weight: float = 1

    def at(self, chosen: NDArray[np.intp]) -> Floats:
        vectors, scales = self.rows
        if len(chosen) > _WORTH_GATHERING * len(vectors):
            return (vectors @ self.query * scales)[chosen]
        return np.einsum("ij,j->i", vectors[chosen], self.query) * scales[chosen]


class WordScores:
    """One of the scores: that by words, which is 0 for a document that has none or is left out."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self._peaks = np.maximum.reduceat(values, np.arange(0, len(values), _BLOCK))
        self.highest = float(self._peaks.max(initial=0))

    def shares(self) -> Floats:
        """The values as shares of the highest."""
        return self.values / np.float32(self.highest or 1)

    def above(self, least: float) -> NDArray[np.intp]:
        """The documents with more than this, in order."""
        return _above(self.values, self._peaks, least, _BLOCK)

    def leading(self, count: int) -> NDArray[np.intp]:
        """The best documents that have any word, best first."""
        least = np.sort(self._peaks)[-count] if count <= len(self._peaks) else 0
        rows = self.above(float(least) * (1 - _ROUNDING))  # So many blocks reach it.
        return rows[np.argsort(-self.values[rows], kind="stable")[:count]]


def rank(
    words: WordScores | None,
    cosines: Sequence[Cosine],
    allowed: Mask | None,
    top: int,
    words_first: bool = False,
) -> tuple[NDArray[np.intp], list[float]]:
    """The best documents and their scores. Those that tie come in their own order.

    A score is the weighted mean of the cosines and of `words` as a share of its highest, which has
    the weight 1. `words` must be 0 where a document is not `allowed`. With `words_first`, having a
    word at all is one more score, which outweighs any difference in the cosines.
    """
    leaders = np.zeros(0, np.intp) if words is None else words.leading(_LEADERS * top)
    reach = sum(cosine.weight for cosine in cosines)
    bonus = 2 * reach if words_first else 0

    def total(rows: NDArray[np.intp]) -> Floats:
        scores = np.zeros(len(rows), np.float32)
        if words is not None and len(leaders):
            scores += words.values[rows] / words.highest + bonus * (words.values[rows] > 0)
        for cosine in cosines:
            scores += cosine.weight * cosine.at(rows)
        return scores

    # No cosine exceeds 1, so it takes a high enough score by words to overtake the leaders.
    least = np.sort(total(leaders))[-top] - reach - _ROUNDING if len(leaders) >= top else 0
    if words is not None and (least > 0 or not cosines):
        rows = words.above(float(max(least - bonus, 0)) * words.highest)
    else:
        found = np.logical_or.reduce([cosine.rows.scales > 0 for cosine in cosines])
        found = found if words is None else found | (words.values > 0)
        rows = np.flatnonzero(found if allowed is None else found & allowed)
    if not len(rows):
        return rows, []
    scores = total(rows)
    best, most = largest(scores, top), reach + (1 + bonus if len(leaders) else 0)
    return rows[best], np.clip(scores[best] / most, -1, 1).tolist()


@kernel
def _above(values: Floats, peaks: Floats, least: float, size: int) -> NDArray[np.intp]:
    blocks = np.flatnonzero(peaks > least)
    found, count = np.empty(len(blocks) * size + 1, np.intp), 0
    for block in blocks:
        start = int(block) * size
        for row in range(start, min(start + size, len(values))):
            found[count] = row
            count += values[row] > least
    return found[:count]


def inverse_lengths(vectors: Floats | NDArray[np.int8]) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
