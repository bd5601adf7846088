"""Counts of words: each token is drawn from softmax(θ + W y)."""

from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.likelihood import softmax_residuals
from dharm.kernels.rows import Floats, Indices, RowIndex, SparseRows
from dharm.kernels.sampling import draw_from_softmax, metropolis, systematic
from dharm.model.blocks.base import (
    Block,
    CountBlock,
    Given,
    LogLikelihood,
    LogLoss,
    Prepare,
    Redraw,
)
from dharm.model.candidates import CandidateSampler, log_likelihood
from dharm.model.vectors import softmax


class Multinomial(CountBlock):
    kind = "multinomial"
    field_kinds: ClassVar[tuple[str, ...]] = ("words",)
    adds_to_scale = True

    def fitted_potentials(self) -> NDArray[np.float64]:
        return np.log(self.probability)

    def constant_potentials(self) -> NDArray[np.float64]:
        return np.full(self.states, -np.log(max(self.states - 1, 1)))

    def redundant_rows(self) -> tuple[int, ...]:
        return (self.span.stop - 1,)  # Adding one vector to every row leaves a softmax as it is.

    def predictor(self, candidates: int) -> Prepare[LogLikelihood]:
        sampler = CandidateSampler(self.probability, self.start, candidates)

        def prepare(rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> LogLikelihood:
            drawn = sampler.draw_for(rows, rng, index)
            return partial(log_likelihood, softmax_residuals, rows, self.content, drawn)

        return prepare

    def sampler(self, candidates: int, moves: int) -> Prepare[Redraw]:
        """A small block is drawn exactly. In a large one, each token takes Metropolis moves."""
        # An exact draw shares its cost among a document's tokens, so long ones can afford more.
        tokens = self.frequency.sum() / max(self.observed, 1)
        if self.states <= candidates * max(tokens / tuning.steps.exact_draw_tokens, 1):
            return partial(_prepare_exact_draw, np.r_[self.span].astype(np.int32))
        return MetropolisHastings(self, moves).prepare

    def probabilities(self, logits: Floats) -> Floats:
        return softmax(logits)

    def logits(self, probabilities: Floats) -> Floats:
        return np.log(probabilities)

    def log_loss(self, logits: Floats, truth: Floats, counts: Floats | float = 1.0) -> LogLoss:
        shifted = logits - logits.max(axis=1, keepdims=True)
        powers = np.exp(np.maximum(shifted, -60)) * counts
        sums, tokens = np.einsum("ij->i", powers), np.einsum("ij->i", truth)
        losses = tokens * np.log(sums) - np.einsum("ij,ij->i", truth, shifted)
        powers *= (tokens / sums)[:, None]
        return LogLoss(losses[:, None], 1.0, np.subtract(powers, truth, out=powers))

    def curvatures(self, probabilities: Floats) -> Floats:
        # Only differences of logits matter. The factor gives those their true variance where there
        # are two states, or equally likely ones.
        return probabilities * (1 - probabilities) * (self.states / max(self.states - 1, 1))

    def baseline_likelihood(self, observed: SparseRows) -> float:
        return float(observed.data @ self.fitted_potentials()[observed.indices - self.start])


def _prepare_exact_draw(
    every_row: Indices, observed: SparseRows, rng: np.random.Generator, index: RowIndex
) -> Redraw:
    states = index.local(every_row)

    def redraw(rows: SparseRows, given: Given) -> SparseRows:
        logits = given.hidden @ given.table[states].T
        uniforms = rng.random(len(rows.data))
        drawn = draw_from_softmax(rows.indptr, logits, logits.max(axis=1), uniforms)
        return rows._replace(indices=states[drawn])

    return redraw


class MetropolisHastings:
    """Moves each token from where it stands, at a cost that does not depend on the vocabulary.

    Proposals follow the block's frequencies, after Dahl, Adams and Larochelle (2012).
    """

    def __init__(self, block: Block, moves: int) -> None:
        self._start, self._moves = block.start, moves
        self._edges = np.cumsum(block.probability)
        self._log_probability = np.log(block.probability).astype(np.float32)

    def proposals(self, size: int, rng: np.random.Generator) -> Indices:
        """(moves, size) rows of the table. In each move, a token picks one of its line."""
        states = np.stack([systematic(self._edges, size, u) for u in rng.random(self._moves)])
        return states + np.int32(self._start)

    def prepare(self, observed: SparseRows, rng: np.random.Generator, index: RowIndex) -> Redraw:
        # There are as many proposals as tokens, which bounds the rows used. A word is then offered
        # to a handful of tokens: too few for it to reinforce itself.
        size = max(len(observed.data) // self._moves, tuning.steps.least_proposals)
        return partial(self._redraw, index.local(self.proposals(size, rng)), rng)

    def _redraw(
        self, proposals: Indices, rng: np.random.Generator, rows: SparseRows, given: Given
    ) -> SparseRows:
        indices = rows.indices.copy()
        current = self._log_probability[given.used[indices] - self._start]
        offered = self._log_probability[given.used[proposals] - self._start]
        seed = rng.integers(2**64, dtype=np.uint64)
        metropolis(
            rows.indptr, indices, current, given.hidden, given.table, proposals, offered, seed
        )
        return rows._replace(indices=indices)
