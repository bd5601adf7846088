"""Where training begins: small random weights, or a rough correspondence analysis.

The spectral start takes the leading singular vectors of D_doc^-½ X D_word^-½, past the trivial
first, by subspace iteration. Each iteration is one pass of `Covariance` over some documents.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex
from dharm.model.layout import Layout, summed
from dharm.model.sums import ChunkSum, Compute


def random_table(
    layout: Layout, deviation: float, fitted_potentials: bool, rng: np.random.Generator
) -> Floats:
    """(states, width)"""
    table = aligned_zeros(layout.states, layout.width)
    noise = rng.standard_normal((layout.states, layout.units), np.float32)
    np.multiply(noise, np.float32(deviation), out=table[:, : layout.units])
    for block in layout.blocks:
        potentials = block.fitted_potentials if fitted_potentials else block.constant_potentials
        table[block.span, layout.units] = potentials()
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
    layout: Layout,
    covariance: Callable[[Floats], tuple[Floats, float]],
    rng: np.random.Generator,
) -> Floats:
    """(states, units). `covariance` sums `Covariance` over documents: its product and total."""
    frequency = layout.content_frequency()
    share = (frequency / frequency.sum()).astype(np.float32)
    used = share > 0
    scaling = (used / np.sqrt(share + tuning.start.smoothing / used.sum(dtype=np.float32)))[:, None]
    image = rng.standard_normal((layout.states, layout.width), np.float32) * used[:, None]
    for _ in range(tuning.start.iterations):
        sizes, directions = _spectrum(image)
        probe = (image @ (directions / sizes).astype(np.float32)) * scaling
        probe -= share @ probe  # Removes the trivial direction, the constant.
        image, total = covariance(probe)
        image *= scaling / np.float32(max(total, 1))
    # `sizes` are now squared singular values; a word's weights are vector × value / √p(word).
    sizes, directions = _spectrum(image)
    leading = (directions / np.sqrt(sizes))[:, : layout.units]
    weights = (image @ leading.astype(np.float32)) * scaling
    norms = np.linalg.norm(weights, axis=1)
    limit = tuning.start.longest_row * np.median(norms[used])
    weights *= np.minimum(1, limit / np.maximum(norms, 1e-20))[:, None]
    return weights


def _spectrum(matrix: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Singular values, largest first and none vanishing, and right singular vectors as columns."""
    squares, vectors = np.linalg.eigh((matrix.T @ matrix).astype(np.float64))
    floor = max(squares[-1] * 1e-6, 1e-12)
    return np.sqrt(np.maximum(squares[::-1], floor)), vectors[:, ::-1]
