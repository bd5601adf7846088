"""Find a document's nearest topics without comparing it with all of them.

Many centres are sorted into *cells* of alike ones, as in an inverted-file index. A document is
compared with the cells' means, and then with the centres of the few nearest cells.
"""

from typing import NamedTuple

import numpy as np

from dharm import tuning
from dharm.kernels.clusters import keep_best
from dharm.kernels.rows import Floats, Indices, Offsets, offsets
from dharm.model.vectors import unit

PRODUCTS_AT_ONCE = 1 << 17  # They stay in the cache.
VECTORS_AT_ONCE = 1 << 14


class Nearest(NamedTuple):
    """For each vector, some centres, nearest first."""

    places: Indices  # (vectors, count)
    products: Floats  # (vectors, count)

    @classmethod
    def none(cls, vectors: int, count: int) -> "Nearest":
        shape = (vectors, count)
        return cls(np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32))

    def offer(self, vectors: Floats, rows: Offsets, centres: Floats, labels: Indices) -> None:
        """Compare these `rows` of the vectors with the centres, and keep what is nearer."""
        height = max(PRODUCTS_AT_ONCE // len(centres), 64)
        for start in range(0, len(rows), height):
            some = rows[start : start + height]
            keep_best(vectors.take(some, 0) @ centres.T, some, labels, *self)


class CentreIndex(NamedTuple):
    """Centres of one length, by cell. Few make a single cell, and the search is then exact."""

    centres: Floats  # (centres, width) one cell after another
    labels: Indices  # (centres,) their original positions
    starts: Offsets  # (cells + 1,)
    means: Floats  # (cells, width)

    @classmethod
    def of(cls, centres: Floats) -> "CentreIndex":
        tuned, centres = tuning.nearest, np.ascontiguousarray(centres, np.float32)
        means, cells = centres[:1], np.zeros(len(centres), np.intp)
        if len(centres) > tuned.exact_centres:
            means = centres[:: tuned.cell_centres]
            for _ in range(tuned.rounds):
                nearest = _among_all(centres, means, 1).places[:, 0]
                cells = np.unique(nearest, return_inverse=True)[1]
                members = centres[np.argsort(cells, kind="stable")]
                means = unit(np.add.reduceat(members, offsets(np.bincount(cells))[:-1]))
        labels = np.argsort(cells, kind="stable").astype(np.int32)
        return cls(centres[labels], labels, offsets(np.bincount(cells)), means)

    def nearest(self, vectors: Floats, count: int) -> Nearest:
        """`count` is at most the number of centres, and of the cells that are searched."""
        if len(self.means) == 1:
            return _among_all(vectors, self.centres, count)
        found, probes = Nearest.none(len(vectors), count), tuning.nearest.cells
        for first in range(0, len(vectors), VECTORS_AT_ONCE):
            some = vectors[first : first + VECTORS_AT_ONCE]
            cells = _among_all(some, self.means, min(probes, len(self.means))).places
            rows = first + np.argsort(cells.ravel().astype(np.int16), kind="stable") // len(cells.T)
            ends = offsets(np.bincount(cells.ravel()))
            for cell in np.flatnonzero(np.diff(ends)).tolist():
                own = slice(self.starts[cell], self.starts[cell + 1])
                visitors = rows[ends[cell] : ends[cell + 1]]
                found.offer(vectors, visitors, self.centres[own], self.labels[own])
        return found


def _among_all(vectors: Floats, centres: Floats, count: int) -> Nearest:
    found = Nearest.none(len(vectors), count)
    found.offer(vectors, np.arange(len(vectors)), centres, np.arange(len(centres), dtype=np.int32))
    return found
