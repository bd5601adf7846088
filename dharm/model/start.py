"""Where training begins: small random weights, or a rough correspondence analysis.

The spectral start takes the leading singular vectors of D_doc^-½ X D_word^-½, past the trivial
first, by subspace iteration. Each iteration is one pass of `Covariance` over some documents.
Only the commonest words take part, so its cost does not grow with the vocabulary.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, take_rows, widen
from dharm.model.layout import Layout, restricted, slabs, summed
from dharm.model.sums import ChunkSum, Compute

# Sums the task over some documents with a table, and gives its product and its total.
Product = Callable[["Covariance", Floats], tuple[Floats, float]]

MOST_STATES = 50_000  # A rarer word is in only a document or two of the sample.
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


@dataclass(frozen=True)
class Covariance:
    """A task: Xᵀ D_doc⁻¹ X · table, where X has the states `rows`. Its note is X's total."""

    rows: Indices

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        return partial(self._compute, tuple(map(index.localise, restricted(batch, self.rows))))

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
    """(states, width) with zeros beyond the units, after an iteration for each of `covariances`."""
    rows, table = layout.commonest(MOST_STATES), aligned_zeros(layout.states, layout.width)
    frequency = layout.frequency()[rows]
    share = (frequency / frequency.sum()).astype(np.float32)
    scaling = 1 / np.sqrt(share + np.float32(tuning.start.smoothing / len(rows)))[:, None]
    image = np.zeros((len(rows), layout.width), np.float32)
    add_noise(image, layout.width, 1, rng)
    for covariance in covariances:
        sizes, directions = _spectrum(image)
        probe = image @ (directions / sizes).astype(np.float32)
        probe *= scaling
        probe -= share @ probe  # Removes the trivial direction, the constant.
        table[rows] = probe
        image, total = covariance(Covariance(rows), table)
        image = take_rows(image, rows)
        image *= scaling / np.float32(max(total, 1))
    # `sizes` are now squared singular values; a word's weights are vector × value / √p(word).
    sizes, directions = _spectrum(image)
    directions[:, layout.units :] = 0
    weights = image @ (directions / np.sqrt(sizes)).astype(np.float32)
    norms = np.sqrt(np.einsum("ij,ij->i", weights, weights))[:, None] * scaling
    limit = tuning.start.longest_row * np.median(norms[norms > 0] if norms.any() else norms)
    weights *= scaling * np.minimum(1, limit / np.maximum(norms, 1e-20))
    table[rows] = weights
    return table


def _spectrum(matrix: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Singular values, largest first and none vanishing, and right singular vectors as columns."""
    squares, vectors = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    floor = max(squares[-1] * 1e-6, 1e-12)
    return np.sqrt(np.maximum(squares[::-1], floor)), vectors[:, ::-1]
