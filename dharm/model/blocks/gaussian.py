"""Real values, such as an embedding: x | y ~ Normal(θ + W y, I). It is the model's *wing*.

The block adds −|x|²/2 to the harmonium's exponent. Only the direction u of a document's vector
counts, and its visible units are

    x = σ (u − mean u) / (the root mean square length of u − mean u)

So σ² is the wing's precision. It is in proportion to `worth`, the number of words that a vector
counts as, which also joins the document's scale n. The wing is then that large a part of the
hidden mean, and W Wᵀ stays below n I, without which the distribution would have no normaliser.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, RowIndex, SparseRows, no_rows, offsets
from dharm.model.blocks.base import Block, Given, LogLikelihood, Prepare, Redraw
from dharm.model.vectors import unit

LEAST_SPREAD = 1e-3  # Vectors that differ by less differ by rounding.


def directions(vectors: Floats) -> Floats:
    """u for each row. Dividing by the largest value first keeps the squares within float32."""
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    return unit(np.divide(vectors, largest, out=np.zeros_like(vectors), where=largest > 0))


@dataclass(frozen=True, eq=False)
class Gaussian(Block):
    """A state is a dimension. Its `frequency` sums 1 + u, so that it is positive like any other."""

    kind = "gaussian"
    field_kinds: ClassVar[tuple[str, ...]] = ("vectors",)
    adds_to_scale = True
    is_real = True

    worth: float = 0.0  # With none, every document has the block unobserved.

    @property
    def precision(self) -> float:
        """σ², the mean of |x|²."""
        return self.worth * tuning.wing.hidden_square

    @cached_property
    def _mean(self) -> Floats:
        return (self.frequency / self.observed - 1).astype(np.float32)

    def visible(self, vectors: Floats) -> SparseRows:
        """x, from (documents, states). A row of zeros is unobserved."""
        if not self.worth:
            return no_rows(len(vectors))
        observed = vectors.any(axis=1)
        spread = math.sqrt(max(1 - float(self._mean @ self._mean), LEAST_SPREAD**2))
        values = directions(vectors[observed]) - self._mean
        values *= np.float32(math.sqrt(self.precision) / spread)
        return SparseRows(
            offsets(np.where(observed, self.states, 0)),
            np.tile(self._rows, len(values)),
            values.ravel(),
        )

    def dense(self, rows: SparseRows) -> Floats:
        """(the documents that have the block, states) x."""
        return rows.data.reshape(-1, self.states)

    @property
    def _rows(self) -> Indices:
        return np.arange(self.start, self.span.stop, dtype=np.int32)

    def amounts(self, rows: SparseRows) -> Floats:
        return (rows.lengths() > 0) * np.float32(self.worth)

    def mean_amount(self) -> float:
        return self.worth

    def mean_square(self) -> float:
        return self.precision

    def fitted_potentials(self) -> NDArray[np.float64]:
        return np.zeros(self.states)

    def constant_potentials(self) -> NDArray[np.float64]:
        return np.zeros(self.states)

    def predictor(self, candidates: int) -> Prepare[LogLikelihood]:
        def prepare(rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> LogLikelihood:
            return partial(self._log_likelihood, rows, index.local(self._rows))

        return prepare

    def _log_likelihood(
        self,
        observed: SparseRows,
        states: Indices,
        hidden: Floats,
        table: Floats,
        gradient: Floats | None,
        weight: float,
    ) -> tuple[float, Floats]:
        """Without the constant, −log(2π)/2 for each value."""
        seen, pull = np.flatnonzero(observed.lengths()), aligned_zeros(*hidden.shape)
        residuals = self.dense(observed) - hidden[seen] @ table[states].T
        total = -float(np.einsum("ij,ij->", residuals, residuals)) / 2
        if gradient is not None:
            residuals *= np.float32(weight)
            pull[seen] = residuals @ table[states]
            gradient[states] += residuals.T @ hidden[seen]
        return total, pull

    def sampler(self, candidates: int, moves: int) -> Prepare[Redraw]:
        def prepare(rows: SparseRows, rng: np.random.Generator, index: RowIndex) -> Redraw:
            return partial(_redraw, index.local(self._rows), rng)

        return prepare

    def baseline_likelihood(self, observed: SparseRows) -> float:
        return -float(observed.data @ observed.data) / 2

    def description(self) -> dict[str, Any]:
        return super().description() | {"worth": self.worth}

    @classmethod
    def described(cls, stored: dict[str, Any], frequency: NDArray[np.float64]) -> Self:
        return replace(super().described(stored, frequency), worth=stored["worth"])


def _redraw(
    states: Indices, rng: np.random.Generator, rows: SparseRows, given: Given
) -> SparseRows:
    means = given.hidden[rows.lengths() > 0] @ given.table[states].T
    return rows._replace(data=(means + rng.standard_normal(means.shape, np.float32)).ravel())
