"""Search by the documents' own vectors, where the model has a wing.

A document's score is first a weighted mean of three: its words', its vector's and its topics'. Each
of the best then leans towards its nearest neighbours among them, as relevant documents tend to be
alike and chance hits do not.

Vectors are centred as the wing centres them, so unrelated texts have a cosine near 0 with any
embedder. They are read from the shards and stored nowhere else.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.conditions import Mask
from dharm.analysis.search.ranking import Cosine, inverse_lengths
from dharm.kernels.rows import Floats
from dharm.kernels.simd import kernel
from dharm.model.vectors import largest

Bytes = NDArray[np.int8]


def as_bytes(vectors: Floats) -> Bytes:
    """The same directions in a quarter of the memory. A cosine changes by about 0.001."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    return np.rint(vectors * (127 / np.maximum(peaks, np.float32(1e-20)))).astype(np.int8)


class EmbeddedDocuments:
    """The documents' vectors, ready for queries.

    `languages` numbers each document's language, where that is known. `lead` is `Layout.lead`.
    """

    def __init__(self, vectors: Bytes, languages: NDArray[np.int32] | None, lead: float) -> None:
        self._vectors, self._languages = vectors, languages
        self._scales = inverse_lengths(vectors)
        self._trust = min(lead / tuning.search.trusted_lead, 1)

    def of(self, rows: NDArray[np.intp]) -> Floats:
        """(rows, dimensions) of length 1, or zeros."""
        return self._vectors[rows] * self._scales[rows, None]

    def rank(
        self,
        vector: Floats,
        words: Floats,
        topics: Sequence[Cosine],
        allowed: Mask | None,
        top: int,
    ) -> tuple[NDArray[np.intp], list[float]]:
        """As `ranking.rank`. `words` are from 0 to 1, also for documents that are not `allowed`."""
        found = (self._scales > 0) | (words > 0)
        rows = np.flatnonzero(found if allowed is None else found & allowed)
        if not len(rows):
            return rows, []
        tuned, cosines = tuning.search, _products(self._vectors, vector) * self._scales
        weight = tuned.vectors * self._trust
        scores = (self._across_languages(words, cosines) + weight * cosines)[rows]
        for cosine in topics:
            scores += cosine.weight * cosine.at(rows)
        scores /= words.any() + weight + sum(cosine.weight for cosine in topics)
        best = largest(scores, max(top, tuned.smoothed_documents))
        rows, scores = rows[best], scores[best]
        some = slice(tuned.smoothed_documents)
        scores[some] = self._smoothed(rows[some], scores[some])
        order = largest(scores, top)
        return rows[order], np.clip(scores[order], -1, 1).tolist()

    def _across_languages(self, words: Floats, cosines: Floats) -> Floats:
        """A translation cannot have the query's words, and must not lose by that.

        It is credited with what documents as near get in the language of the best hit by words.
        """
        if self._languages is None or not words.any():
            return words
        is_own = self._languages == self._languages[words.argmax()]
        own = np.flatnonzero(is_own)
        near = own[largest(cosines[own], tuning.search.neighbours)]
        slope = max(float(words[near] @ cosines[near]), 0) / (cosines[near] @ cosines[near] + 1e-9)
        return np.where(is_own, words, np.clip(slope * cosines, words, 1))

    def _smoothed(self, rows: NDArray[np.intp], scores: Floats) -> Floats:
        """Draw each score, given best first, towards those of the document's nearest neighbours.

        The best keeps its score, so an exact match that stands alone still leads.
        """
        vectors, tuned = self.of(rows), tuning.search
        alike = np.maximum(vectors @ vectors.T, 0)
        np.fill_diagonal(alike, 0)
        alike[alike < np.sort(alike)[:, -min(tuned.neighbours, len(rows)), None]] = 0
        pulls = alike @ scores - alike.sum(axis=1) * scores
        pulls /= np.maximum(alike.sum(axis=1), 1)
        pulls[0] = 0
        return np.clip(scores + tuned.smoothing * self._trust * pulls, scores[-1], scores[0])


@kernel
def _products(vectors: Bytes, query: Floats) -> Floats:
    products = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        total = np.float32(0)
        for k in range(len(query)):
            total += np.float32(vectors[row, k]) * query[k]
        products[row] = total
    return products
