"""A set of tags, such as authors: each is on with the probability σ(θ + w·y)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.likelihood import bernoulli_residuals
from dharm.kernels.rows import Floats, RowIndex, SparseRows, stack
from dharm.kernels.sampling import flip_states
from dharm.model.blocks.base import (
    UNSEEN_COUNT,
    CountBlock,
    Given,
    LogLikelihood,
    LogLoss,
    Prepare,
    Redraw,
)
from dharm.model.candidates import GROUP_ROWS, Candidates, CandidateSampler, log_likelihood


class Bernoulli(CountBlock):
    kind = "bernoulli"
    field_kinds = ("tags",)

    def fitted_potentials(self) -> NDArray[np.float64]:
        present = self.frequency + UNSEEN_COUNT
        return np.log(present / (self.observed - self.frequency + UNSEEN_COUNT))

    def constant_potentials(self) -> NDArray[np.float64]:
        return np.zeros(self.states)

    def unfitted_variance(self) -> float:
        return self.states / 4  # With θ = 0, each state is a fair coin.

    def predictor(self, candidates: int) -> Prepare[LogLikelihood]:
        sampler = CandidateSampler(self.probability, self.start, candidates)

        def prepare(rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> LogLikelihood:
            drawn = sampler.draw_for(rows, rng, index)
            return partial(log_likelihood, bernoulli_residuals, rows, self.content, drawn)

        return prepare

    def sampler(self, candidates: int, moves: int) -> Prepare[Redraw]:
        sampler = CandidateSampler(self.probability, self.start, candidates)

        def prepare(rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> Redraw:
            drawn = sampler.draw_for(rows, rng, index)
            return partial(_flip, sampler, drawn, rows.lengths() > 0, rng)

        return prepare

    def probabilities(self, logits: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(logits, -60, 60)))

    def logits(self, probabilities: Floats) -> Floats:
        return np.log(probabilities / np.maximum(1 - probabilities, 1e-7))

    def log_loss(self, logits: Floats, truth: Floats, counts: Floats | float = 1.0) -> LogLoss:
        # The loss is log(1 + e^z) − truth × z. These arrays are large, so each is used again.
        slopes = self.probabilities(logits)
        spare = np.maximum(slopes, 1 - slopes)
        losses = np.maximum(logits, 0)
        losses -= np.log(spare, out=spare)
        losses -= np.multiply(truth, logits, out=spare)
        slopes -= truth
        slopes *= counts
        return LogLoss(losses, counts, slopes)

    def curvatures(self, probabilities: Floats) -> Floats:
        return probabilities * (1 - probabilities)

    def baseline_likelihood(self, observed: SparseRows) -> float:
        # A half has half the odds, and leaves out the states of the other half.
        halves, states = 2 if self.content else 1, observed.indices - self.start
        logits = self.fitted_potentials() - np.log(halves)
        absent = np.logaddexp(0, logits)
        present = logits[states].sum() + (halves - 1) * absent[states].sum()
        return float(present - halves * np.count_nonzero(observed.lengths()) * absent.sum())


def _flip(
    sampler: CandidateSampler,
    candidates: Candidates,
    observed: NDArray[np.bool_],
    rng: np.random.Generator,
    rows: SparseRows,
    given: Given,
) -> SparseRows:
    """Redraw the Bernoulli states that are on or are candidates, with the odds e^logit / π.

    A state that is on is always redrawn, and one that is off only with its probability π of being
    a candidate. Dividing the odds by π restores the balance. With π = 1 this is a Gibbs draw.
    """
    own_offsets = sampler.offsets(given.used[rows.indices])
    slots = np.full(len(given.table), -1, np.int32)
    groups = []
    for group, first in enumerate(range(0, rows.size, GROUP_ROWS)):
        states, state_offsets = candidates.set(group)
        logits = given.hidden[first : first + GROUP_ROWS] @ given.table[states].T + state_offsets
        indptr, indices = flip_states(
            rows.indptr, rows.indices, own_offsets, observed, first, given.hidden, given.table,
            logits, states, slots, rng.integers(2**64, dtype=np.uint64),
        )  # fmt: skip
        groups.append(SparseRows(indptr, indices, np.ones(len(indices), np.float32)))
    return stack(groups)
