"""Matching: part of a document must pick out an overlapping part, and its neighbours, from others.

Each document's words, and its vector's values, are dealt into quarters. View a is all but the first
quarter, and view b all but the last. In one chunk, with h the hidden mean of a view,

    p(j | i) = softmax_j(cos(h_a(i), h_b(j)) / τ)

and likewise with a and b exchanged. The objective is Σ_ij t_ij log p(j | i), both ways. Part of the
target t_i is on i itself, which teaches what tells documents apart. The rest is on its
*neighbours*, by a sharp softmax of the whole documents' cosines, which teaches what holds a subject
together. Without that, a short text's one telling word loses to the accidents of its wording. No
gradient goes through t.

This is a predictive conditional too, but the cosine departs from the harmonium's own, which
multiplies hidden means. It needs no sum over the vocabulary, and chunks stay independent.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy import matmul

from dharm import tuning
from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.matching import pull_quarters, residuals, unit_views
from dharm.kernels.rows import Floats, Minibatch, RowIndex, take_rows
from dharm.model.layout import Layout, summed
from dharm.model.sums import AddGradient
from dharm.model.vectors import unit


@dataclass(frozen=True, eq=False)
class MatchingGradient:
    """A term of an objective: `weight` times the sum above, over the content and the wing."""

    layout: Layout
    weight: float

    def prepare_term(
        self, batch: Minibatch, rng: np.random.Generator, index: RowIndex
    ) -> AddGradient:
        quarters = (batch[b].dealt(4, rng) for b in self.layout.coded)
        return partial(self._add, tuple(map(index.localise, quarters)))

    def _add(self, quarters: Minibatch, table: Floats, gradient: Floats) -> None:
        sums = summed(quarters, table, range(len(quarters)))
        sums[:, self.layout.units :] = 0
        pull = _gradient(sums, self.weight)
        for rows in quarters:
            rows.add_transposed(pull, gradient)


class HeldOutMatching:
    """How well one half of a document finds its other half among those of a fixed sample.

    The halves share no word, so nothing but their subject leads from one to the other.
    """

    def __init__(self, layout: Layout, sample: Minibatch, rng: np.random.Generator) -> None:
        index, self._units = RowIndex(layout.states), layout.units
        self._halves = tuple(index.localise(sample[b].halves(rng)) for b in layout.content)
        self.rows = index.finish()

    def score(self, values: Floats) -> float | None:
        """The mean log p(i | i), in nats above chance. `values` are the table's `self.rows`."""
        halves = unit(summed(self._halves, values, range(len(self._halves)))[:, : self._units])
        usable = halves[0::2].any(axis=1) & halves[1::2].any(axis=1)
        if usable.sum() < tuning.matching.least_held_out:
            return None
        a, b = halves[0::2][usable], halves[1::2][usable]
        powers = np.exp(a @ (b.T / np.float32(tuning.matching.temperature)))
        return float(np.log(powers.diagonal() / powers.mean(axis=1)).mean())


def _gradient(quarters: Floats, weight: float) -> Floats:
    """The objective's gradient for `quarters`, (4 × documents, width): each one's Wᵀx."""
    tuned, documents = tuning.matching, len(quarters) // 4
    views = [aligned_empty(documents, quarters.shape[1]) for _ in range(3)]
    lengths, pull = np.empty((documents, 2), np.float32), aligned_zeros(*quarters.shape)
    usable = unit_views(quarters, *views, lengths)
    groups = -(-len(usable) // tuned.group_documents) if len(usable) > 1 else 0
    for group in (usable[k::groups].astype(np.int32) for k in range(groups)):
        a, b, whole = (take_rows(view, group) for view in views)
        matches, likeness = _cosines(a, b), _cosines(whole, whole)
        sharpness = 1 / tuned.temperature
        residuals(
            matches, likeness, sharpness, 1 / tuned.neighbour_temperature, tuned.neighbour_share
        )
        for_a, for_b = matmul(matches, b), matmul(matches.T, a)
        pull_quarters(group, a, b, for_a, for_b, lengths, weight * sharpness, pull)
    return pull


def _cosines(left: Floats, right: Floats) -> Floats:
    return matmul(left, right.T, out=aligned_empty(len(left), len(right)))
