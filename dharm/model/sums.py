"""A sum over documents, declared once: what one chunk gives, and how chunks combine.

Every pass over a corpus (a gradient, a product for the spectral start, the topic readout) is a
`Task`. A chunk of documents gives float32 values for the rows of the table that it used, and
chunks are added in fixed point.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from dharm.kernels.rows import Floats, Minibatch, RowIndex


class ChunkSum(NamedTuple):
    """What one chunk contributes."""

    values: Floats | None = None  # (rows used, width), to be summed over chunks
    note: Any = None  # Anything small, which reaches the driver as it is.


Compute = Callable[[Floats], ChunkSum]


class Task(Protocol):
    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        """Name every row that the work needs to `index`; return the work, given those rows."""
