"""Predictive likelihood, with each conditional computed directly from a hidden mean.

A predicted block gets the logits θ + W h, where h is the hidden mean of the blocks given. Content
(words) is cut into two random halves, each predicted from the other and from the blocks given.
Putting h in place of an integral over y approximates the true conditional.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex
from dharm.model.blocks.base import LogLikelihood, Prepare
from dharm.model.layout import Conditional, Layout
from dharm.model.sums import ChunkSum, Compute


@dataclass(frozen=True)
class _Term:
    """One block of one conditional."""

    block: int
    conditional: Conditional
    log_likelihood: LogLikelihood


@dataclass(frozen=True, eq=False)
class PredictiveGradient:
    """A task that gives the gradient or, unless it is to `differentiate`, only a note.

    The note is (terms, 2): each predicted block's log-likelihood and total weight.
    """

    layout: Layout
    conditionals: tuple[Conditional, ...]
    candidates: int
    differentiate: bool = True

    @cached_property
    def _predictors(self) -> list[Prepare[LogLikelihood]]:
        return [block.predictor(self.candidates) for block in self.layout.blocks]

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        blocks = self.layout.blocks
        batch = tuple(
            index.localise(rows.halves(rng) if block.content else rows)
            for block, rows in zip(blocks, batch, strict=True)
        )
        terms = [
            _Term(b, conditional, self._predictors[b](batch[b], rng, index))
            for conditional in self.conditionals
            for b in conditional.targets
        ]
        return partial(self._compute, batch, terms)

    def _compute(self, batch: Minibatch, terms: list[_Term], table: Floats) -> ChunkSum:
        layout, topics = self.layout, self.layout.topics
        gradient = aligned_zeros(*table.shape) if self.differentiate else None
        sums = [rows.times(table) for rows in batch]
        pulls = [aligned_zeros(*block_sums.shape) for block_sums in sums]
        squares = any(layout.blocks[term.block].has_square_term for term in terms)
        if squares:
            table[:, topics + 1] = np.einsum("ij,ij->i", table[:, :topics], table[:, :topics])
        note = np.zeros((len(terms), 2))
        for k, term in enumerate(terms):
            note[k, 0] = self._add_term(term, batch, sums, table, gradient, pulls)
            note[k, 1] = batch[term.block].data.sum()
        if gradient is None:
            return ChunkSum(note=note)
        for rows, pull in zip(batch, pulls, strict=True):
            rows.add_transposed(pull, gradient)
        if squares:  # The chain rule, through |w|².
            gradient[:, :topics] += 2 * gradient[:, [topics + 1]] * table[:, :topics]
            gradient[:, topics + 1] = 0
        return ChunkSum(gradient)

    def _add_term(
        self,
        term: _Term,
        batch: Minibatch,
        sums: list[Floats],
        table: Floats,
        gradient: Floats | None,
        pulls: list[Floats],
    ) -> float:
        layout, topics = self.layout, self.layout.topics
        views = self._views(term)
        hidden = aligned_zeros(batch[term.block].size, layout.width)
        scale = np.zeros((len(hidden), 1), np.float32)
        for b, view in views.items():
            hidden += view.forward(sums[b])
            if layout.counts_in_scale(b):
                scale += view.forward(batch[b].totals()[:, None])
        scale = np.maximum(scale, 1)
        hidden /= scale
        hidden[:, topics] = 1
        hidden[:, [topics + 1]] = 0.5 / scale if layout.blocks[term.block].has_square_term else 0

        total, pull = term.log_likelihood(hidden, table, gradient, term.conditional.weight)
        pull /= scale
        pull[:, topics:] = 0
        for b, view in views.items():
            pulls[b] += view.backward(pull)
        return total

    def _views(self, term: _Term) -> dict[int, "_View"]:
        """How each block that the term is given enters its hidden means."""
        views, halved = {}, self.layout.blocks[term.block].content
        for b, block in enumerate(self.layout.blocks):
            predicted = b in term.conditional.targets
            if not predicted or (block.content and halved):
                views[b] = _View(block.content, halved, crossed=predicted)
        return views


@dataclass(frozen=True)
class _View:
    """A linear map from a block's rows to a target's rows; either may be halves of documents."""

    from_halves: bool
    to_halves: bool
    crossed: bool  # Each half sees only the other.

    def forward(self, values: Floats) -> Floats:
        if self.crossed:
            return values[np.arange(len(values)) ^ 1]
        whole = values[0::2] + values[1::2] if self.from_halves else values
        return np.repeat(whole, 2, axis=0) if self.to_halves else whole

    def backward(self, values: Floats) -> Floats:
        """The transpose of `forward`."""
        return _View(self.to_halves, self.from_halves, self.crossed).forward(values)
