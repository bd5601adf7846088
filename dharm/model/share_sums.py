"""All that trends need to know of some documents: sums of their shares, and of the squares.

A *point* is a period, or a value of another field. A *stratum* holds the documents that agree in
the fields whose mix is held fixed. A *cell* holds those of one point and one stratum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm.kernels.rows import SparseRows
from dharm.model import sparse
from dharm.model.grouping import Grouping

Doubles = NDArray[np.float64]


class Cells(NamedTuple):
    """A row for each cell that has documents. While they are gathered, the sums may be sparse."""

    point: NDArray[np.int64]  # (cells,) a position in a list of points
    stratum: NDArray[np.uint64]  # (cells,) a hash of its values
    documents: Doubles  # (cells,)
    sums: Doubles  # (cells, topics)
    squares: Doubles  # (cells, topics)

    @classmethod
    def added(cls, parts: Sequence["Cells"]) -> "Cells":
        """With the rows of each cell added up, in the order of points and then strata."""
        point, stratum, *amounts = map(_stacked, zip(*parts, strict=True))
        order = np.lexsort((stratum, point))
        point, stratum, is_first = point[order], stratum[order], np.ones(len(order), np.bool_)
        is_first[1:] = (point[1:] != point[:-1]) | (stratum[1:] != stratum[:-1])
        starts = np.flatnonzero(is_first)
        runs = SparseRows(
            np.append(starts, len(order)), order.astype(np.int32), np.ones(len(order), np.float32)
        )
        adding = sparse.as_matrix(runs, len(order))
        cells = cls(point[starts], stratum[starts], *(adding @ amount for amount in amounts))
        return cells.take(cells.documents > 0)

    def take(self, rows: NDArray[np.bool_]) -> "Cells":
        return Cells._make(column[rows] for column in self)

    def negated(self) -> "Cells":
        """Adding these takes the documents away."""
        return Cells(self.point, self.stratum, -self.documents, -self.sums, -self.squares)

    def as_one_point(self) -> "Cells":
        return Cells.added([self._replace(point=np.zeros_like(self.point))])

    def as_one_stratum(self) -> "Cells":
        return Cells.added([self._replace(stratum=np.zeros_like(self.stratum))])

    def regrouped(self, grouping: Grouping) -> "Cells":
        """The sums are exact. The squares are an upper bound, by Minkowski's inequality."""
        sums = grouping.shares(self.sums)
        squares = grouping.shares(np.sqrt(self.squares)) ** 2
        return self._replace(sums=sums, squares=np.minimum(squares, sums))


def _stacked(parts: Sequence[Any]) -> Any:
    is_sparse = scipy.sparse.issparse(parts[0])
    return scipy.sparse.vstack(parts, format="csr") if is_sparse else np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class ShareSums:
    """The cells of some documents, with a column for each topic of the model that coded them."""

    by: str  # the field that gives the points
    unit: str | None  # of its periods, if it is a time
    points: list[str]  # Periods are in order of time.
    adjusted: list[str]  # the fields that give the strata
    cells: Cells
    totals: Cells  # As one point, in which a document counts once however many it belongs to.
    changed: int = 0  # Documents that came or went since one model last coded them all.

    def regrouped(self, old: Grouping, new: Grouping) -> "ShareSums":
        """After topics have been merged or hidden."""
        owners = new.owners[old.ids]
        grouping = Grouping(owners, new.edited[old.ids], old.shares(old.sizes))
        return replace(
            self, cells=self.cells.regrouped(grouping), totals=self.totals.regrouped(grouping)
        )
