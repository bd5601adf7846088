"""Predictive likelihood, with each conditional computed directly from a hidden mean.

A predicted block gets the logits θ + W h, where h is the hidden mean of the blocks given. Content
(words) is cut into two random halves, each predicted from the other and from the blocks given.
Putting h in place of an integral over y approximates the true conditional.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex
from dharm.model.blocks.base import LogLikelihood, Prepare
from dharm.model.layout import Conditional, Layout


@dataclass(frozen=True)
class _Target:
    """One block of one conditional."""

    block: int
    conditional: Conditional
    log_likelihood: LogLikelihood


@dataclass(frozen=True, eq=False)
class PredictiveGradient:
    """A term of an objective: the weighted sum of some conditionals."""

    layout: Layout
    conditionals: tuple[Conditional, ...]
    candidates: int

    @cached_property
    def _predictors(self) -> list[Prepare[LogLikelihood]]:
        return [block.predictor(self.candidates) for block in self.layout.blocks]

    def prepare_term(
        self, batch: Minibatch, rng: np.random.Generator, index: RowIndex
    ) -> Callable[[Floats, Floats | None], Any]:
        """Called without a gradient, the result gives the log-likelihoods themselves.

        They are (predicted blocks, 2): each one's log-likelihood and total weight.
        """
        blocks = self.layout.blocks
        batch = tuple(
            index.localise(rows.halves(rng) if block.content else rows)
            for block, rows in zip(blocks, batch, strict=True)
        )
        targets = [
            _Target(b, conditional, self._predictors[b](batch[b], rng, index))
            for conditional in self.conditionals
            for b in conditional.targets
        ]
        return partial(self._compute, batch, targets)

    def _compute(
        self, batch: Minibatch, targets: list[_Target], table: Floats, gradient: Floats | None
    ) -> NDArray[np.float64]:
        layout, units = self.layout, self.layout.units
        sums = [rows.times(table) for rows in batch]
        pulls = [aligned_zeros(*block_sums.shape) for block_sums in sums]
        squares = any(layout.blocks[target.block].has_square_term for target in targets)
        if squares:
            table[:, units + 1] = np.einsum("ij,ij->i", table[:, :units], table[:, :units])
        totals = np.zeros((len(targets), 2))
        for k, target in enumerate(targets):
            totals[k, 0] = self._add_target(target, batch, sums, table, gradient, pulls)
            totals[k, 1] = batch[target.block].data.sum()
        if gradient is None:
            return totals
        for rows, pull in zip(batch, pulls, strict=True):
            rows.add_transposed(pull, gradient)
        if squares:  # The chain rule, through |w|².
            gradient[:, :units] += 2 * gradient[:, [units + 1]] * table[:, :units]
            gradient[:, units + 1] = 0
        return totals

    def _add_target(
        self,
        target: _Target,
        batch: Minibatch,
        sums: list[Floats],
        table: Floats,
        gradient: Floats | None,
        pulls: list[Floats],
    ) -> float:
        layout, units = self.layout, self.layout.units
        views = self._views(target)
        hidden = aligned_zeros(batch[target.block].size, layout.width)
        scale = np.zeros((len(hidden), 1), np.float32)
        for b, view in views.items():
            hidden += view.forward(sums[b])
            if layout.counts_in_scale(b):
                scale += view.forward(layout.blocks[b].amounts(batch[b])[:, None])
        scale = np.maximum(scale, 1)
        hidden /= scale
        hidden[:, units] = 1
        hidden[:, [units + 1]] = 0.5 / scale if layout.blocks[target.block].has_square_term else 0

        total, pull = target.log_likelihood(hidden, table, gradient, target.conditional.weight)
        pull /= scale
        pull[:, units:] = 0
        for b, view in views.items():
            pulls[b] += view.backward(pull)
        return total

    def _views(self, target: _Target) -> dict[int, "_View"]:
        """How each block that the target is given enters its hidden means."""
        views, halved = {}, self.layout.blocks[target.block].content
        for b, block in enumerate(self.layout.blocks):
            predicted = b in target.conditional.targets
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
