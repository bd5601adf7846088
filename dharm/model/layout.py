"""A harmonium's visible blocks, and where their parameters lie in one table.

    p(x, y) ∝ exp(θᵀx + yᵀWᵀx − n|y|²/2)

x are a document's visible blocks, y its H hidden units, and n its scale. Given x, the hidden units
are Gaussian around the *hidden mean* h = Wᵀx / n.

The table has a row for each state of each block (a word, an author, a label). Columns 0 … H−1 hold
W. Column H holds θ, so that a state's natural parameter θ + w·y is one dot product with (y, 1).
Column H+1 is scratch space for |w|², and the rest is padding; both are zero at rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Minibatch, SparseRows, padded_width
from dharm.model.blocks import Block, Gaussian
from dharm.model.vectors import largest

SLAB_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Layout:
    """The shape of a model. If `scaled`, n is a document's weight in words; if not, 1."""

    blocks: tuple[Block, ...]
    units: int
    scaled: bool = True

    @property
    def states(self) -> int:
        return sum(block.states for block in self.blocks)

    @property
    def width(self) -> int:
        return padded_width(self.units + 2)

    @property
    def content(self) -> tuple[int, ...]:
        return tuple(b for b, block in enumerate(self.blocks) if block.content)

    @property
    def real(self) -> tuple[int, ...]:
        """The block of real values, of which there is one at most."""
        return tuple(b for b, block in enumerate(self.blocks) if block.is_real)

    @property
    def wing(self) -> Gaussian | None:
        """The `real` block, unless it is given no weight."""
        blocks = (cast(Gaussian, self.blocks[b]) for b in self.real)
        return next((block for block in blocks if block.worth), None)

    @property
    def lead(self) -> float:
        """How many times as much as a typical document's words its vector counts."""
        return self.wing.worth / self.length if self.wing else 0.0

    @property
    def coded(self) -> tuple[int, ...]:
        """The blocks that codes are made of: the content and the wing."""
        return (*self.content, *self.real) if self.wing else self.content

    @property
    def attributes(self) -> tuple[int, ...]:
        blocks = enumerate(self.blocks)
        return tuple(b for b, block in blocks if not block.content and not block.is_real)

    @property
    def length(self) -> float:
        """The mean weight of a training document's content."""
        content = [self.blocks[b] for b in self.content]
        return float(sum(block.frequency.sum() / block.observed for block in content))

    def frequency(self) -> NDArray[np.float64]:
        """(states,) over all blocks."""
        return np.concatenate([block.frequency for block in self.blocks])

    def content_frequency(self) -> NDArray[np.float64]:
        """(states,) over all blocks, and zero outside the content."""
        return np.concatenate([block.frequency * block.content for block in self.blocks])

    def content_rows(self) -> NDArray[np.intp]:
        return np.concatenate([np.r_[self.blocks[b].span] for b in self.content])

    def commonest(self, count: int) -> Indices:
        """The rows of at most so many states of the content that occur, ascending."""
        frequency = self.content_frequency().astype(np.float32)
        rows = np.sort(largest(frequency, count)).astype(np.int32)
        return rows[frequency[rows] > 0]

    def counts_in_scale(self, b: int) -> bool:
        return self.scaled and self.blocks[b].adds_to_scale

    def scale(self, batch: Minibatch, given: Sequence[int]) -> Floats:
        """(documents,) n, for documents of which only the blocks `given` are seen."""
        total = np.zeros(batch[0].size, np.float32)
        for b in filter(self.counts_in_scale, given):
            total += self.blocks[b].amounts(batch[b])
        return np.maximum(total, 1)

    def hidden_mean(self, batch: Minibatch, table: Floats, given: Sequence[int]) -> Floats:
        """(documents, width) Wᵀx / n, with zeros beyond the units."""
        hidden = summed(batch, table, given)
        hidden /= self.scale(batch, given)[:, None]
        hidden[:, self.units :] = 0
        return hidden


def summed(batch: Minibatch, table: Floats, given: Sequence[int]) -> Floats:
    """(documents, width) the product of the blocks `given` with a table."""
    if not given:
        return np.zeros((batch[0].size, table.shape[1]), np.float32)
    total = batch[given[0]].times(table)
    for b in given[1:]:
        total += batch[b].times(table)
    return total


def restricted(batch: Minibatch, rows: Indices) -> Minibatch:
    """With only the entries in these ascending rows of the table."""
    wanted = np.zeros(rows[-1] + 2, np.bool_)
    wanted[rows] = True

    def within(part: SparseRows) -> SparseRows:
        if (is_kept := wanted.take(part.indices, mode="clip")).all():
            return part
        kept = np.flatnonzero(is_kept)
        return SparseRows(np.searchsorted(kept, part.indptr), part.indices[kept], part.data[kept])

    return tuple(map(within, batch))


def slabs(rows: int, size: int = SLAB_ROWS) -> Iterator[slice]:
    """Runs of rows. Work done on one at a time stays in the cache, and copies no table."""
    return (slice(first, min(first + size, rows)) for first in range(0, rows, size))


@dataclass(frozen=True)
class Conditional:
    """One term of an objective: weight × log p(the blocks `targets` | the other blocks)."""

    targets: tuple[int, ...]
    weight: float = 1.0
