"""Small operations on SciPy's sparse matrices, which hold words or documents by topics."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, SparseRows
from dharm.model.vectors import largest

Sparse: TypeAlias = scipy.sparse.csr_array


def as_matrix(rows: SparseRows, columns: int) -> Sparse:
    """It shares the rows' memory. With wide offsets, SciPy would widen the indices too."""
    indptr = rows.indptr.astype(scipy.sparse.get_index_dtype(maxval=rows.indptr[-1]))
    return Sparse((rows.data, rows.indices, indptr), (rows.size, columns))


def as_rows(matrix: Sparse) -> SparseRows:
    """For the kernels."""
    indices = matrix.indices.astype(np.int32, copy=False)
    return SparseRows(matrix.indptr.astype(np.int64), indices, matrix.data)


def of_pairs(places: NDArray[np.integer], values: NDArray[Any], columns: int) -> Sparse:
    """Each row has `values`, (rows, few), in the columns `places`. Zeros are stored too."""
    indptr = np.arange(len(values) + 1) * values.shape[1]
    return as_matrix(SparseRows(indptr, places.astype(np.int32).ravel(), values.ravel()), columns)


def in_full(dense: Floats) -> Sparse:
    """With every entry stored."""
    return of_pairs(np.broadcast_to(np.arange(dense.shape[1]), dense.shape), dense, dense.shape[1])


def with_values(matrix: Sparse, values: NDArray[Any]) -> Sparse:
    """Other values at the same entries, whose indices the two matrices share."""
    return Sparse((values, matrix.indices, matrix.indptr), matrix.shape)


def by_entry(matrix: Sparse, of_rows: NDArray[Any]) -> NDArray[Any]:
    """(entries,) each one's row's value."""
    return np.repeat(of_rows, np.diff(matrix.indptr))


def rows_scaled(matrix: Sparse, factors: NDArray[Any]) -> Sparse:
    return with_values(matrix, matrix.data * by_entry(matrix, factors.astype(matrix.dtype)))


def row_sums(matrix: Sparse) -> Floats:
    return _reduced(np.add, matrix)


def row_maxima(matrix: Sparse) -> Floats:
    """Of the stored entries, or 0."""
    return _reduced(np.maximum, matrix)


def _reduced(operation: np.ufunc, matrix: Sparse) -> Floats:
    found, filled = np.zeros(matrix.shape[0], matrix.dtype), np.flatnonzero(np.diff(matrix.indptr))
    found[filled] = operation.reduceat(matrix.data, matrix.indptr[filled])
    return found


def column_sums(matrix: Sparse) -> NDArray[np.float64]:
    sums: NDArray[np.float64] = np.ones(matrix.shape[0]) @ matrix
    return sums


def rows_summing_to(matrix: Sparse, totals: NDArray[Any] | float = 1) -> Sparse:
    """A row of zeros stays so."""
    return rows_scaled(matrix, totals / np.maximum(row_sums(matrix), np.float32(1e-20)))


def only(matrix: Sparse, kept: NDArray[np.bool_]) -> Sparse:
    """The entries that are `kept`."""
    places = np.flatnonzero(kept)
    indptr = np.searchsorted(places, matrix.indptr)
    rows = SparseRows(indptr, matrix.indices[places], matrix.data[places])
    return as_matrix(rows, matrix.shape[1])


def leading(matrix: Sparse, count: int) -> Sparse:
    """The `count` largest stored entries of each of many short rows, in that order."""
    matrix, rows = matrix.sorted_indices(), by_entry(matrix, np.arange(matrix.shape[0]))
    # Complex numbers sort by both parts at once, which is quick as the rows are in order already.
    order = np.argsort(rows - 1j * matrix.data, kind="stable")
    ranked = Sparse((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)
    return only(ranked, np.arange(len(rows)) - matrix.indptr[rows] < count)


def largest_by_row(matrix: Sparse, count: int) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """The columns and values of each long row's `count` largest stored entries, largest first."""
    for start, stop in zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True):
        best = start + largest(matrix.data[start:stop], count) if start < stop else slice(0)
        yield matrix.indices[best].astype(np.intp), matrix.data[best]
