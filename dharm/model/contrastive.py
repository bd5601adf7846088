"""Contrastive divergence: the gradient of any conditional, or of all blocks together, by sampling.

A chain starts at the document x and alternates y ~ Normal(Wᵀx / n, I / n) with a redraw of the
conditional's targets, ending at x̂. With h = Wᵀx / n, every block's update, clamped or not, is

    δW = x hᵀ − x̂ ĥᵀ          δθ = x − x̂

Multi-conditional learning leaves out each token's term with itself:

    δW = 2 (x hᵀ − x̂ ĥᵀ) + diag(x̂ − x) W / n
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, SparseRows, offsets
from dharm.model.blocks.base import Given, Prepare, Redraw
from dharm.model.layout import Conditional, Layout, summed
from dharm.model.sums import ChunkSum, Compute


@dataclass(frozen=True)
class _Chain:
    weight: float
    sweeps: list[dict[int, Redraw]]  # For each sweep, the redraw of each target block.


@dataclass(frozen=True, eq=False)
class ContrastiveGradient:
    """A task: CD-`sweeps` with `samples` chains a document."""

    layout: Layout
    conditionals: tuple[Conditional, ...]
    candidates: int
    sweeps: int = 1
    samples: int = 1
    moves: int = tuning.steps.metropolis_moves
    multi_conditional: bool = False
    # Raw counts are redrawn token by token. Any other weight is redrawn whole and keeps its size,
    # which approximates the multinomial.
    raw_counts: bool = False

    @cached_property
    def _samplers(self) -> list[Prepare[Redraw]]:
        return [block.sampler(self.candidates, self.moves) for block in self.layout.blocks]

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        batch = tuple(
            index.localise(single_tokens(rows) if self.raw_counts and not block.is_real else rows)
            for block, rows in zip(self.layout.blocks, batch, strict=True)
        )
        chains = [
            _Chain(
                conditional.weight / self.samples,
                [
                    {b: self._samplers[b](batch[b], rng, index) for b in conditional.targets}
                    for _ in range(self.sweeps)
                ],
            )
            for conditional in self.conditionals
            for _ in range(self.samples)
        ]
        return partial(self._compute, batch, chains, rng, index.used())

    def _compute(
        self,
        batch: Minibatch,
        chains: list[_Chain],
        rng: np.random.Generator,
        used: Indices,
        table: Floats,
    ) -> ChunkSum:
        units = self.layout.units
        scale = self.layout.scale(batch, range(len(batch)))[:, None]
        gradient = aligned_zeros(*table.shape)
        start = self._hidden_mean(batch, table, scale)
        for chain in chains:
            drawn, mean = list(batch), start
            for redraws in chain.sweeps:
                hidden = mean.copy()
                noise = rng.standard_normal((len(mean), units), np.float32)
                hidden[:, :units] += noise / np.sqrt(scale)
                for b, redraw in redraws.items():
                    drawn[b] = redraw(drawn[b], Given(hidden, table, used))
                mean = self._hidden_mean(tuple(drawn), table, scale)
            self._add_statistics(tuple(drawn), mean, scale, -chain.weight, table, gradient)
        weight = sum(chain.weight for chain in chains)
        self._add_statistics(batch, start, scale, weight, table, gradient)
        return ChunkSum(gradient)

    def _hidden_mean(self, batch: Minibatch, table: Floats, scale: Floats) -> Floats:
        """(documents, width) h, with a 1 in θ's column. n stays that of the observed document."""
        mean = summed(batch, table, range(len(batch))) / scale
        mean[:, self.layout.units] = 1
        return mean

    def _add_statistics(
        self,
        batch: Minibatch,
        mean: Floats,
        scale: Floats,
        weight: float,
        table: Floats,
        gradient: Floats,
    ) -> None:
        units = self.layout.units
        weighted = mean * np.float32(2 * weight if self.multi_conditional else weight)
        for rows in batch:
            rows.add_transposed(weighted, gradient)
            if self.multi_conditional:
                own = rows.data**2 / np.repeat(scale[:, 0], rows.lengths())
                totals = weight * np.bincount(rows.indices, own, len(table))
                gradient[:, :units] -= totals.astype(np.float32)[:, None] * table[:, :units]


def single_tokens(rows: SparseRows) -> SparseRows:
    """An entry with the count c becomes ⌈c⌉ entries that share it, each to be redrawn alone."""
    copies = np.ceil(rows.data).astype(np.int64)
    weights = (rows.data / copies).astype(np.float32)
    indptr = offsets(copies)[rows.indptr]
    return SparseRows(indptr, np.repeat(rows.indices, copies), np.repeat(weights, copies))
