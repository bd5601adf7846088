"""The probability of each state of an attribute, given a document's other blocks."""

import numpy as np

from dharm.kernels.rows import Floats, Minibatch
from dharm.model.layout import Layout


def probabilities(layout: Layout, table: Floats, batch: Minibatch, target: int) -> Floats:
    """(documents, states). The batch's own block `target` plays no part."""
    rest = [b for b in range(len(layout.blocks)) if b != target]
    hidden = layout.hidden_mean(batch, table, rest)
    hidden[:, layout.units] = 1
    block = layout.blocks[target]
    logits = hidden @ table[block.span].T
    if block.has_square_term:
        weights = table[block.span, : layout.units]
        logits += np.einsum("ij,ij->i", weights, weights) / (2 * layout.scale(batch, rest))[:, None]
    return block.probabilities(logits)


def likeliest(
    layout: Layout, table: Floats, batch: Minibatch, target: int, count: int
) -> tuple[np.ndarray, Floats]:
    """Each document's `count` likeliest states, best first, and their probabilities."""
    states = layout.blocks[target].states
    count, size = min(count, states), batch[0].size
    best, chances = np.zeros((size, count), np.int64), np.zeros((size, count), np.float32)
    stride = max(2**22 // states, 1)  # Keeps the dense probabilities small.
    for first in range(0, size, stride):
        chosen = np.arange(first, min(first + stride, size))
        dense = probabilities(layout, table, tuple(rows.take(chosen) for rows in batch), target)
        top = np.sort(np.argpartition(-dense, count - 1, axis=1)[:, :count], axis=1)
        order = np.argsort(-np.take_along_axis(dense, top, axis=1), axis=1, kind="stable")
        best[chosen] = np.take_along_axis(top, order, axis=1)
        chances[chosen] = np.take_along_axis(dense, best[chosen], axis=1)
    return best, chances
