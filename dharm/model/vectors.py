"""Small operations on dense vectors, which the model and its analyses share."""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats


def unit(rows: Floats) -> Floats:
    """Rows of length 1. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.maximum(lengths, np.float32(1e-20))[:, None]


def softmax(scores: Floats) -> Floats:
    powers = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
    return powers / powers.sum(axis=1, keepdims=True)


def largest(scores: Floats, count: int) -> NDArray[np.intp]:
    """The positions of the `count` largest scores, largest first. Of equal ones, the earliest."""
    count = min(count, len(scores))
    cut = np.partition(-scores, count - 1)[count - 1]
    chosen = np.flatnonzero(~(-scores > cut))
    return chosen[np.argsort(-scores[chosen], kind="stable")[:count]]
