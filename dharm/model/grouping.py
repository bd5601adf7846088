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
from dharm.model import sparse
from dharm.model.sparse import Sparse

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

    @cached_property
    def matrix(self) -> Sparse:
        """(clusters, topics) with a 1 for each cluster's topic. It sums sparse values."""
        shown = np.flatnonzero(~self.hidden).astype(np.int32)
        places = shown, np.searchsorted(self.ids, self.owners[shown]).astype(np.int32)
        return Sparse((np.ones(len(shown), np.float32), places), (len(self.owners), len(self.ids)))

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """(topics,) the part of the hidden clusters' share that goes to each."""
        sizes: NDArray[np.float64] = np.maximum(self.summed(self.sizes), 1e-9)
        return sizes / sizes.sum()

    def summed(self, values: Values) -> Any:
        """Over each topic's clusters. Hidden ones are left out."""
        return np.ascontiguousarray(values @ self.matrix)

    def maxima(self, values: Sparse, entries: Sparse) -> Floats:
        """For the sorted `entries`, (rows, topics), their clusters' largest positive value."""
        values = sparse.only(values, (values.data > 0) & ~self.hidden[values.indices])
        firsts = np.arange(values.shape[0]) * len(self.ids)
        topics = np.searchsorted(self.ids, self.owners)[values.indices]
        keys = sparse.by_entry(entries, firsts) + entries.indices
        places = np.searchsorted(keys, sparse.by_entry(values, firsts) + topics)
        found = np.zeros(entries.nnz, np.float32)
        np.maximum.at(found, places, values.data)
        return found

    def shares(self, values: Values) -> Any:
        """Sums, where the hidden clusters' part goes to all topics in proportion to their sizes.

        Shares then still sum to 1, and their means are still the topics' sizes.
        """
        spread = self.spread.astype(values.dtype)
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
    occurrence: Sparse
    members: NDArray[np.float64]
    stability: Floats | None
