"""Where training begins: small random weights, or a rough correspondence analysis.

The spectral start takes the leading singular vectors of D_doc^-½ X D_word^-½, past the trivial
first, by subspace iteration. Each iteration is one pass of `Covariance` over some documents.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex, widen
from dharm.model.layout import Layout, slabs, summed
from dharm.model.sums import ChunkSum, Compute

# Sums `Covariance` over some documents, and gives its product and its total.
Product = Callable[[Floats], tuple[Floats, float]]

NOISE_ROWS = 4096  # Random rows repeat after so many. The first gradient tells their words apart.


def add_noise(table: Floats, columns: int, deviation: float, rng: np.random.Generator) -> None:
    noise = rng.standard_normal((min(len(table), NOISE_ROWS), columns), np.float32)
    noise = widen(noise * np.float32(deviation), table.shape[1])
    for rows in slabs(len(table), NOISE_ROWS):
        table[rows] += noise[: rows.stop - rows.start]


def set_potentials(layout: Layout, table: Floats, fitted: bool) -> None:
    for block in layout.blocks:
        potentials = block.fitted_potentials if fitted else block.constant_potentials
        table[block.span, layout.units] = potentials()


def random_table(
    layout: Layout, deviation: float, fitted_potentials: bool, rng: np.random.Generator
) -> Floats:
    """(states, width)"""
    table = aligned_zeros(layout.states, layout.width)
    add_noise(table, layout.units, deviation, rng)
    set_potentials(layout, table, fitted_potentials)
    return table


@dataclass(frozen=True)
class Covariance:
    """A task: Xᵀ D_doc⁻¹ X · table, over the content blocks. Its note is X's total."""

    content: tuple[int, ...]

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        return partial(self._compute, tuple(index.localise(batch[b]) for b in self.content))

    def _compute(self, batch: Minibatch, table: Floats) -> ChunkSum:
        lengths = np.sum([rows.totals() for rows in batch], axis=0)
        means = summed(batch, table, range(len(batch))) / np.maximum(lengths, 1)[:, None]
        product = aligned_zeros(*table.shape)
        for rows in batch:
            rows.add_transposed(means, product)
        return ChunkSum(product, float(lengths.sum()))


def spectral_weights(
    layout: Layout, covariances: Iterable[Product], rng: np.random.Generator
) -> Floats:
    """(states, width) with zeros beyond the units, after an iteration for each of `covariances`.

    All work on the table is done in place, so no more than two are ever in memory.
    """
    frequency = layout.content_frequency()
    share = (frequency / frequency.sum()).astype(np.float32)
    used = share > 0
    scaling = (used / np.sqrt(share + tuning.start.smoothing / used.sum(dtype=np.float32)))[:, None]
    table = aligned_zeros(layout.states, layout.width)
    add_noise(table, layout.width, 1, rng)
    scales = used[:, None].astype(np.float32)  # The iterate is scales × table.
    for covariance in covariances:
        sizes, directions = _spectrum(table, scales)
        _transform(table, scales * scaling, directions / sizes)
        table -= share @ table  # Removes the trivial direction, the constant.
        table, total = covariance(table)
        scales = scaling / np.float32(max(total, 1))
    # `sizes` are now squared singular values; a word's weights are vector × value / √p(word).
    sizes, directions = _spectrum(table, scales)
    directions[:, layout.units :] = 0
    _transform(table, scales * scaling, directions / np.sqrt(sizes))
    norms = np.sqrt(np.einsum("ij,ij->i", table, table))
    limit = tuning.start.longest_row * np.median(norms[used])
    table *= np.minimum(1, limit / np.maximum(norms, 1e-20))[:, None]
    return table


def _spectrum(table: Floats, scales: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of scales × table: singular values, largest first and none vanishing, and right singular
    vectors as columns.
    """
    gram = np.zeros((table.shape[1],) * 2)
    for rows in slabs(len(table)):
        scaled = table[rows] * scales[rows]
        gram += scaled.T @ scaled
    squares, vectors = np.linalg.eigh(gram)
    floor = max(squares[-1] * 1e-6, 1e-12)
    return np.sqrt(np.maximum(squares[::-1], floor)), vectors[:, ::-1]


def _transform(table: Floats, scales: Floats, matrix: NDArray[np.float64]) -> None:
    """table ← scales × table · matrix"""
    single = matrix.astype(np.float32)
    for rows in slabs(len(table)):
        np.multiply(table[rows] @ single, scales[rows], out=table[rows])
