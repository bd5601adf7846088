"""Move what a model holds for each state to the states of its successor, matched by term."""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, SparseRows, offsets, widen
from dharm.model.layout import Layout
from dharm.model.trained import TopicModel
from dharm.text.features import Features


def successors(model: TopicModel, features: Features, layout: Layout) -> NDArray[np.int64]:
    """(the model's states,) each one's row in the other layout, or −1."""
    rows = []
    for old, new, block in zip(
        model.features.lexicons, features.lexicons, layout.blocks, strict=True
    ):
        states = new.states(old.samples()).astype(np.int64)
        rows.append(np.where(states >= 0, states + block.start, -1))
    return np.concatenate(rows)


class StateMap:
    """From a model's rows to its successor's.

    Several old states may become one, as when days give way to weeks.
    """

    def __init__(self, model: TopicModel, features: Features, layout: Layout) -> None:
        rows = successors(model, features, layout)
        old = np.flatnonzero(rows >= 0)
        old = old[np.argsort(rows[old], kind="stable")]
        weights = np.maximum(model.layout.frequency()[old], 1e-20)
        totals = np.bincount(rows[old], weights, layout.states)
        indptr = offsets(np.bincount(rows[old], minlength=layout.states))
        shares = (weights / totals[rows[old]]).astype(np.float32)
        self._mean = SparseRows(indptr, old.astype(np.int32), shares)
        self.known: NDArray[np.bool_] = totals > 1e-10  # Whether the model has seen each new state.

    def mean(self, values: Floats) -> Floats:
        """(new states, width) from a table of the model's; zeros for a state that it lacks."""
        return self._mean.times(values)

    def total(self, values: Floats) -> Floats:
        """(new states, columns) from (old states, columns)."""
        ones = self._mean._replace(data=np.ones_like(self._mean.data))
        return ones.times(widen(values))[:, : values.shape[1]]
