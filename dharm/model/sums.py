"""A sum over documents, declared once: what one chunk gives, and how chunks combine.

Every pass over a corpus (a gradient, a product for the spectral start, the topic readout) is a
`Task`. A chunk of documents gives float32 values for the rows of the table that it used, and
chunks are added in fixed point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex


class ChunkSum(NamedTuple):
    """What one chunk contributes."""

    values: Floats | None = None  # (rows used, width), to be summed over chunks
    note: Any = None  # Anything small, which reaches the driver as it is.


Compute = Callable[[Floats], ChunkSum]


class Task(Protocol):
    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        """Name every row that the work needs to `index`; return the work, given those rows."""


AddGradient = Callable[[Floats, Floats], None]  # Given the table's rows, adds to their gradient.


class Term(Protocol):
    def prepare_term(
        self, batch: Minibatch, rng: np.random.Generator, index: RowIndex
    ) -> AddGradient:
        """As `Task.prepare`."""


@dataclass(frozen=True, eq=False)
class Objective:
    """A task: the summed gradient of some terms. Each is given every so many documents."""

    terms: tuple[tuple[Term, int], ...]

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        adders = [term.prepare_term(_every(n, batch), rng, index) for term, n in self.terms]

        def compute(table: Floats) -> ChunkSum:
            gradient = aligned_zeros(*table.shape)
            for add in adders:
                add(table, gradient)
            return ChunkSum(gradient)

        return compute


def _every(stride: int, batch: Minibatch) -> Minibatch:
    chosen = np.arange(0, batch[0].size, stride)
    return batch if stride == 1 else tuple(rows.take(chosen) for rows in batch)
