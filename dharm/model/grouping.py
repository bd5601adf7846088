"""The topics of an edited model, as groups of its clusters.

The readout finds clusters of documents, and at first each is a topic whose id is its position.
Merging and hiding leave the clusters as they are, and only say which topic each belongs to. So they
need no documents, a merged topic's share is exactly the sum of its parts', and later training can
go on with the clusters. A topic has the id of one of its clusters, so ids may have gaps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats

HIDDEN = -1

Values = NDArray[np.floating[Any]]  # (…, clusters) as an argument, and (…, topics) as a result


@dataclass(frozen=True, eq=False)
class Grouping:
    """Turns values for each cluster into values for each topic, in the order of their ids."""

    owners: NDArray[np.int64]  # (clusters,) the id of each one's topic, or HIDDEN
    edited: NDArray[np.bool_]  # (clusters,) those that the user has merged, split or hidden
    sizes: NDArray[np.float64]  # (clusters,) the summed shares of all documents

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return np.unique(self.owners[~self.hidden])

    @cached_property
    def hidden(self) -> NDArray[np.bool_]:
        return np.equal(self.owners, HIDDEN)

    def reduced(self, operation: np.ufunc, values: Values) -> Any:
        """Over each topic's clusters. Hidden ones are left out."""
        order = np.argsort(self.owners, kind="stable")
        starts = np.searchsorted(self.owners[order], self.ids)
        return operation.reduceat(values.take(order, -1), starts, axis=-1)

    def summed(self, values: Values) -> Any:
        return self.reduced(np.add, values)

    def shares(self, values: Values) -> Any:
        """Sums, where the hidden clusters' part goes to all topics in proportion to their sizes.

        Shares then still sum to 1, and their means are still the topics' sizes.
        """
        sizes = np.maximum(self.summed(self.sizes), 1e-9)
        spread = (sizes / sizes.sum()).astype(values.dtype)
        return self.summed(values) + values[..., self.hidden].sum(axis=-1, keepdims=True) * spread

    def codes(self, values: Floats) -> Floats:
        """Sums over √parts, which keeps the cosines between codes where the parts are alike."""
        return self.summed(values) / np.sqrt(self.summed(np.ones(len(self.owners), np.float32)))

    def means(self, values: Floats) -> Floats:
        """Weighted by the clusters' sizes."""
        weights = np.maximum(self.sizes, 1e-9).astype(np.float32)
        return self.summed(values * weights) / self.summed(weights)


class Clusters(NamedTuple):
    """The fields of an edited `TopicModel` as they are before its `grouping`."""

    grouping: Grouping
    occurrence: Floats
    members: NDArray[np.float64]
    stability: Floats | None
