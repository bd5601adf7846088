"""Sums over all of a block's states, at a cost that does not grow with their number.

Such a sum is estimated without bias from two parts: the document's own states, exactly, and a set
of *candidates*, each divided by its probability of being in the set. Candidates are shared by a
group of documents, which makes their part three dense matrix products.

Groups are small, and each has other candidates. With one set for a whole step, a rare word would
go most of training without being a candidate, and so would only ever be pushed up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import matmul
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.rows import Floats, Indices, RowIndex, SparseRows, add_rows, take_rows
from dharm.kernels.sampling import systematic

GROUP_ROWS = 128  # Documents, or halves of them, that share a set of candidates.


class Candidates(NamedTuple):
    """Sets of distinct states that stand in for a whole block."""

    rows: Indices  # (sets, size)
    offsets: Floats  # (sets, size) −log of each state's probability of being in a set

    def localise(self, index: RowIndex) -> "Candidates":
        return self._replace(rows=index.local(self.rows))

    def set(self, number: int) -> tuple[Indices, Floats]:
        number %= len(self.rows)
        return self.rows[number], self.offsets[number]


class CandidateSampler:
    """Draws sets of `size` states, in which a commoner state is more likely to be."""

    def __init__(self, probability: NDArray[np.float64], start: int, size: int) -> None:
        """`probability` is each state's share of its block, whose first row is `start`."""
        self.start = start
        self.size = min(size, len(probability))
        self.complete = self.size == len(probability)
        mass = probability**tuning.steps.candidate_power
        self.inclusion = inclusion_probabilities(mass, self.size)
        self._edges = np.cumsum(self.inclusion)
        self._offsets = -np.log(self.inclusion).astype(np.float32)

    def draw(self, sets: int, rng: np.random.Generator) -> Candidates:
        """The sets are dealt from one systematic sample, so together they cover the most states."""
        if self.complete:
            states = np.arange(self.size, dtype=np.int32)[None]
        else:
            sample = systematic(self._edges, sets * self.size, rng.random())
            states = np.ascontiguousarray(sample.reshape(self.size, sets).T[rng.permutation(sets)])
        return Candidates(states + np.int32(self.start), self._offsets[states])

    def draw_for(self, rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> Candidates:
        """A set for each group of these rows, numbered by `index`."""
        return self.draw(max(-(-rows.size // GROUP_ROWS), 1), rng).localise(index)

    def offsets(self, rows: Indices) -> Floats:
        return self._offsets[rows - self.start]


def inclusion_probabilities(mass: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """min(1, c × mass), with c such that they sum to `size`."""
    certain = np.full(len(mass), size >= len(mass))
    while not certain.all():
        share = mass * ((size - certain.sum()) / mass[~certain].sum())
        if (share[~certain] <= 1).all():
            return np.where(certain, 1.0, share)
        certain |= share > 1
    return np.ones(len(mass))


def log_likelihood(
    residuals: Callable[..., float],
    observed: SparseRows,
    halved: bool,
    candidates: Candidates,
    hidden: Floats,
    table: Floats,
    gradient: Floats | None,
    weight: float,
) -> tuple[float, Floats]:
    """A `blocks.base.LogLikelihood`, once its first four arguments are bound.

    `residuals` is the distribution's kernel, from `kernels.likelihood`. If `halved`, rows 2d and
    2d + 1 of `observed` are the halves of one document.
    """
    pull = aligned_zeros(*hidden.shape)
    slots = np.full(len(table), -1, np.int32)
    own_gradient = table[:0] if gradient is None else gradient
    size = candidates.rows.shape[1]
    all_logits, pushes = aligned_empty(GROUP_ROWS, size), aligned_empty(size, table.shape[1])
    total = 0.0
    for group, first in enumerate(range(0, len(hidden), GROUP_ROWS)):
        rows, offsets = candidates.set(group)
        if group < len(candidates.rows):
            vectors = take_rows(table, rows)
        span = slice(first, first + GROUP_ROWS)
        logits = matmul(hidden[span], vectors.T, out=all_logits[: len(hidden) - first])
        # This turns the candidates' logits into the derivatives with respect to them.
        total += residuals(
            *observed, halved, first, hidden, table, logits, rows, offsets, slots,
            np.float32(0 if gradient is None else weight), own_gradient, pull,
        )  # fmt: skip
        if gradient is not None:
            pull[span] += matmul(logits, vectors)
            add_rows(gradient, rows, matmul(logits.T, hidden[span], out=pushes))
    return total, pull
