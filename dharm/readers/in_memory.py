"""Counts that are already in Python: SciPy, NumPy, pydata `sparse`, or Dask arrays of those."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # It loads `sparse` when that is first used.

from dharm.errors import InputError
from dharm.readers.matrices import (
    MOST_DOCUMENTS,
    Matrix,
    RowBlock,
    check_shape,
    check_type,
    cut_rows,
)

_DENSE_CELLS = 1 << 22  # converted at a time
NAME = "the count matrix"


@dataclass(frozen=True)
class LazyCounts:
    """A matrix that is read in runs of rows, and passes for an array until then."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    blocks: Callable[[], Iterator[RowBlock]]
    dask_array: Any = None  # that it is computed from, if any

    def whole(self) -> Any:
        """As SciPy CSR in memory."""
        parts = [scipy.sparse.csr_array((0, self.shape[1]), dtype=self.dtype)]
        for indptr, entries in self.blocks():
            indices, data = entries()
            parts.append(
                scipy.sparse.csr_array((data, indices, indptr), (len(indptr) - 1, self.shape[1]))
            )
        return scipy.sparse.vstack(parts, format="csr")


def open_array(array: Any) -> Matrix:
    array = array if hasattr(array, "dtype") else np.asarray(array)
    check_shape(NAME, array.shape)
    check_type(NAME, array.dtype)
    if isinstance(array, LazyCounts):
        return Matrix(NAME, array.shape[1], array.blocks)
    return Matrix(NAME, array.shape[1], lambda: blocks_of(row_parts(array)))


def is_dask_array(array: Any) -> bool:
    return hasattr(array, "to_delayed") and hasattr(array, "numblocks")


def row_parts(array: Any) -> Iterator[Any]:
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


def blocks_of(parts: Iterable[Any]) -> Iterator[RowBlock]:
    for window in _windows(parts):
        yield from cut_rows(window.indptr, window.indices, window.data)


def _windows(parts: Iterable[Any]) -> Iterator[Any]:
    """Runs of MOST_DOCUMENTS rows, so that shards do not depend on how the array was chunked."""
    held, room = [], MOST_DOCUMENTS
    for part in parts:
        start = 0
        while start < part.shape[0]:
            held.append(part[start : start + room])
            start, room = start + room, room - held[-1].shape[0]
            if not room:
                yield scipy.sparse.vstack(held, format="csr")
                held, room = [], MOST_DOCUMENTS
    if held:
        yield scipy.sparse.vstack(held, format="csr")
