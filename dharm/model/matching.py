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

from dharm import tuning
from dharm.kernels.rows import Floats, Minibatch, RowIndex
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
        quarters = (batch[b].halves(rng).halves(rng) for b in self.layout.coded)
        return partial(self._add, tuple(map(index.localise, quarters)))

    def _add(self, quarters: Minibatch, table: Floats, gradient: Floats) -> None:
        sums = summed(quarters, table, range(len(quarters)))
        sums[:, self.layout.units :] = 0
        pull = _gradient(sums.reshape(-1, 4, sums.shape[1]), self.weight).reshape(sums.shape)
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
        powers = _exp_cosines(a, b, tuning.matching.temperature)
        return float(np.log(powers.diagonal() / powers.mean(axis=1)).mean())


def _gradient(quarters: Floats, weight: float) -> Floats:
    """The objective's gradient for `quarters`, (documents, 4, width): each one's Wᵀx."""
    whole = quarters.sum(axis=1)
    first, second = whole - quarters[:, 0], whole - quarters[:, 3]
    lengths = np.linalg.norm(np.stack([first, second, whole]), axis=2, keepdims=True)
    # A view without a word has no direction. What is left of it is rounding.
    usable = np.flatnonzero((lengths[:2, :, 0] > 1e-3 * lengths[2, :, 0]).all(axis=0))
    gradient, scale = np.zeros_like(quarters), np.float32(weight / tuning.matching.temperature)
    groups = -(-len(usable) // tuning.matching.group_documents)
    for group in (usable[k::groups] for k in range(groups if len(usable) > 1 else 0)):
        a, b = first[group] / lengths[0, group], second[group] / lengths[1, group]
        residuals = _residuals(a, b, neighbours(unit(whole[group])))
        for_a = _across(residuals @ b, a) * (scale / lengths[0, group])
        for_b = _across(residuals.T @ a, b) * (scale / lengths[1, group])
        both = for_a + for_b
        gradient[group] = np.stack([for_b, both, both, for_a], axis=1)
    return gradient


def neighbours(directions: Floats) -> Floats:
    """(documents, documents) row i is how like i each other document is, and sums to 1."""
    powers = _exp_cosines(directions, directions, tuning.matching.neighbour_temperature)
    np.fill_diagonal(powers, 0)
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def _residuals(a: Floats, b: Floats, near: Floats) -> Floats:
    """The derivatives for the logits, t − p, summed over both ways."""
    share = np.float32(tuning.matching.neighbour_share)
    powers = _exp_cosines(a, b, tuning.matching.temperature)
    powers *= 1 / powers.sum(axis=1, keepdims=True) + 1 / powers.sum(axis=0)
    near *= share
    residuals = np.subtract(near, powers, out=powers)
    residuals += near.T
    residuals[np.diag_indices(len(a))] += 2 * (1 - share)
    return residuals


def _exp_cosines(left: Floats, right: Floats, temperature: float) -> Floats:
    scores = left @ (right.T / np.float32(temperature))
    return np.exp(scores, out=scores)


def _across(pull: Floats, directions: Floats) -> Floats:
    """The part of each row that turns its direction. The rest would change no cosine."""
    return pull - directions * np.einsum("ij,ij->i", pull, directions)[:, None]
