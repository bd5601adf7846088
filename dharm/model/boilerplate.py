"""Find blocks of text that recur: signatures, footers, templates and markup.

Their words occur in nearly the same documents. That makes them the most exclusive to any topic that
has them, so unchecked they make clusters of their own and head word lists.

A word's *boilerplate* is Σ r⁶ over the words whose presence has a correlation r > 0.6 with
its own: about the number of words that always come with it. A name's other half gives at most 1, a
signature 3 or more, and most words have none. The words of a narrow subject come together too, but
a document repeats those, so a word counts less the more it is repeated.

Correlations are cosines of sketches: each document adds one random vector to all of its words.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, SparseRows, widen
from dharm.model.layout import Layout, restricted, summed
from dharm.model.sums import ChunkSum, Compute

SLAB = 128  # Words whose cosines are in memory at once.


def examined_rows(layout: Layout) -> Indices:
    rows = layout.commonest(tuning.boilerplate.words)
    return rows[layout.frequency()[rows] >= tuning.boilerplate.least_documents]


@dataclass(frozen=True, eq=False)
class Sketching:
    """A task: for each of `rows`, its documents, its weight, and their summed random vectors."""

    rows: Indices

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        parts = list(map(index.localise, restricted(batch, self.rows)))
        return partial(self._compute, parts, rng)

    def _compute(
        self, parts: list[SparseRows], rng: np.random.Generator, table: Floats
    ) -> ChunkSum:
        shape = parts[0].size, tuning.boilerplate.sketch
        signs = 2 * rng.integers(0, 2, shape, np.bool_).astype(np.float32)
        signs -= signs.mean(axis=0)  # Two common words are then not alike by chance.
        signs[:, :2] = 1, 0
        sketches = aligned_zeros(len(table), tuning.boilerplate.sketch)
        for rows in parts:
            rows._replace(data=np.ones_like(rows.data)).add_transposed(signs, sketches)
            sketches[:, 1] += np.bincount(rows.indices, rows.data, len(table))
        return ChunkSum(sketches)


def from_sketches(layout: Layout, rows: Indices, sketches: Floats) -> tuple[Indices, Floats]:
    """The rows seen often enough, and their boilerplate, from the sums of `Sketching`."""
    enough = sketches[:, 0] >= tuning.boilerplate.least_documents
    seen = sketches[enough]
    passing = np.interp(seen[:, 1] / seen[:, 0], tuning.boilerplate.said_once, (1, 0))
    vectors = seen[:, 2:] / np.maximum(np.linalg.norm(seen[:, 2:], axis=1, keepdims=True), 1)
    found = np.zeros(len(rows))
    found[enough] = passing * _companions(vectors, seen[:, 0], passing)
    # In long documents over a small vocabulary, all the words of a topic come together.
    weights = layout.content_frequency()[rows]
    usual = np.quantile(found, tuning.boilerplate.usual, weights=weights, method="inverted_cdf")
    return rows[enough], (np.maximum(found[enough] - usual, 0) / (1 + usual)).astype(np.float32)


def _companions(
    directions: Floats, documents: Floats, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Two words' correlation is at most the root of the ratio of their numbers of documents, so
    each is compared only with those that are about as common.
    """
    tuned, order = tuning.boilerplate, np.argsort(documents, kind="stable")
    directions, documents = directions[order], documents[order]
    reach = np.searchsorted(documents, documents / tuned.least_correlation**2, "right")
    total = np.zeros(len(order))
    for first in range(0, len(order), SLAB):
        own = slice(first, first + SLAB)
        cosines = directions[own] @ directions[first : reach[own][-1]].T
        one, other = np.divmod(np.flatnonzero(cosines > tuned.least_correlation), cosines.shape[1])
        powers = cosines[one, other] ** tuned.correlation_power * (one < other)
        one, other = order[first + one], order[first + other]
        for word, companion in ((one, other), (other, one)):
            total += np.bincount(word, powers * weights[companion], len(total))
    return total


def weight_of(amounts: Floats) -> Floats:
    """(documents,) how much each counts towards a topic's words, from its summed boilerplate."""
    return (1 / (1 + amounts / tuning.boilerplate.halving)).astype(np.float32)


def amounts_in(content: Minibatch, boilerplate: Floats) -> Floats:
    """(documents, 1) each one's summed boilerplate, given that of the rows that they index."""
    return summed(content, widen(boilerplate[:, None]), range(len(content)))[:, :1]
