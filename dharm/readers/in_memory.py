"""Counts that are already in Python: SciPy, NumPy, pydata `sparse`, or Dask arrays of those."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy  # It loads `sparse` when that is first used.

from dharm.errors import InputError
from dharm.readers.matrices import Matrix, RowBlock, check_type, cut_rows, windows

_DENSE_CELLS = 1 << 22  # converted at a time
NAME = "the count matrix"


def open_array(array: Any) -> Matrix:
    if isinstance(array, Matrix):
        return array
    array = array if hasattr(array, "dtype") else np.asarray(array)
    lazy = array if is_dask_array(array) else None
    if lazy is not None and array.ndim == 2 and np.isnan(array.shape[1]):
        raise InputError(f"{NAME} has an unknown width; call its compute_chunk_sizes() first")
    check_type(NAME, array.dtype)
    return Matrix(NAME, array.shape, lambda: _blocks(array), dask_array=lazy)


def whole(matrix: Matrix) -> Any:
    """As SciPy CSR in memory."""
    parts = [scipy.sparse.csr_array((0, matrix.columns))]
    for indptr, entries in matrix.blocks():
        indices, data = entries()
        shape = len(indptr) - 1, matrix.columns
        parts.append(scipy.sparse.csr_array((data, indices, indptr), shape))
    return scipy.sparse.vstack(parts, format="csr")


def is_dask_array(array: Any) -> bool:
    return hasattr(array, "to_delayed") and hasattr(array, "numblocks")


def _blocks(array: Any) -> Iterator[RowBlock]:
    for window in windows((part, part.shape[0]) for part in _row_parts(array)):
        joined = scipy.sparse.vstack([part[rows] for part, rows in window], format="csr")
        yield from cut_rows(joined.indptr, joined.indices, joined.data)


def _row_parts(array: Any) -> Iterator[Any]:
    """Runs of whole rows as SciPy CSR. A Dask array is computed one row of chunks at a time."""
    if is_dask_array(array):
        import dask

        yield from (side_by_side(dask.compute(*chunks)) for chunks in array.to_delayed())
    elif isinstance(array, np.ndarray):
        step = max(1, _DENSE_CELLS // max(1, array.shape[1]))
        yield from (_as_csr(array[at : at + step]) for at in range(0, len(array), step))
    else:
        yield _as_csr(array)


def side_by_side(chunks: Sequence[Any]) -> Any:
    """One row of a Dask array's chunks as SciPy CSR."""
    return scipy.sparse.hstack([_as_csr(chunk) for chunk in chunks], format="csr")


def _as_csr(array: Any) -> Any:
    if hasattr(array, "to_scipy_sparse"):
        if array.fill_value != 0:
            raise InputError(f"{NAME} has the fill value {array.fill_value}; it must be 0")
        array = array.to_scipy_sparse()
    if not scipy.sparse.issparse(array):
        return scipy.sparse.csr_array(np.asarray(array, np.float64))
    # Conversion sums repeated entries, which would wrap around in a narrow type.
    return scipy.sparse.csr_array(array if array.format == "csr" else array.astype(np.float64))
