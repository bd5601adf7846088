"""Dask arrays in, and codes out, without a count passing through the client.

Shards must not depend on how an array was chunked. So the client learns the length of each row,
cuts the same blocks as for any matrix, and has the workers put each block together.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.parallel.cluster import Cluster
from dharm.readers.in_memory import NAME, LazyCounts, blocks_of, row_parts, side_by_side
from dharm.readers.matrices import MOST_DOCUMENTS, Block, Cells, cut_window

ROWS_PER_WORKER = 2  # Rows of chunks that are computed together.


class _Run(NamedTuple):
    """Rows of one row of chunks."""

    part: Any  # The whole row of chunks, held on a worker.
    indptr: NDArray[np.int64]  # (rows + 1,) where these rows' entries lie in it


def on_workers(array: Any) -> LazyCounts:
    """The array's chunks are computed by the cluster that reads it, if there is one."""
    if array.ndim == 2 and np.isnan(array.shape[1]):
        raise InputError(f"{NAME} has an unknown width; call its compute_chunk_sizes() first")
    return LazyCounts(array.shape, array.dtype, partial(_blocks, array))


def map_rows(array: Any, function: Callable[[Any], Floats], columns: int) -> Any:
    """A lazy array of `function` of each row of chunks, which it gets as SciPy CSR."""
    import dask.array

    shared = dask.delayed(_Boxed(function), traverse=False)  # It is large, and travels once.
    meta = np.empty((0, 0), np.float32)
    return dask.array.blockwise(
        _apply, "ik", array, "ij", shared, None, new_axes={"k": columns}, meta=meta
    )


class _Boxed:
    """Keeps Dask from taking a function for a task."""

    def __init__(self, function: Callable[[Any], Floats]) -> None:
        self.function = function


def _apply(chunks: list[Any], boxed: _Boxed) -> Floats:
    return boxed.function(side_by_side(chunks))


def _blocks(array: Any, cluster: Any) -> Iterator[Block]:
    if cluster is not None:
        from dharm.parallel import held

        if held.can_compute(cluster, array):
            for window in _windows(_runs(array, cluster)):
                lengths = np.concatenate([[0], *(np.diff(run.indptr) for run in window)])
                yield from cut_window(np.cumsum(lengths), partial(_entries, cluster, window))
            return
    yield from blocks_of(row_parts(array))


def _runs(array: Any, cluster: Cluster) -> Iterator[_Run]:
    from dharm.parallel import held

    rows = (dask.delayed(side_by_side)(list(chunks)) for chunks in array.to_delayed())
    while some := list(itertools.islice(rows, ROWS_PER_WORKER * len(cluster.workers()))):
        parts = held.compute(cluster, some)
        bounds = [held.derive(cluster, _indptr, [part]) for part in parts]
        for part, indptr in zip(parts, bounds, strict=True):
            yield _Run(part, held.fetch(cluster, indptr))


def _indptr(parts: list[Any]) -> NDArray[np.int64]:
    return parts[0].indptr.astype(np.int64)


def _windows(runs: Iterator[_Run]) -> Iterator[list[_Run]]:
    """MOST_DOCUMENTS rows at a time."""
    window, room = [], MOST_DOCUMENTS
    for part, indptr in runs:
        while taken := min(room, len(indptr) - 1):
            window.append(_Run(part, indptr[: taken + 1]))
            indptr, room = indptr[taken:], room - taken
            if not room:
                yield window
                window, room = [], MOST_DOCUMENTS
    if window:
        yield window


def _entries(cluster: Cluster, window: list[_Run], start: int, stop: int) -> Callable[[], Cells]:
    """The window's entries from `start` to `stop`, as a worker will fetch them."""
    from dharm.parallel import held

    parts, spans, before = [], [], 0
    for part, indptr in window:
        size = int(indptr[-1] - indptr[0])
        first, last = max(start - before, 0), min(stop - before, size)
        if first < last:
            parts.append(part)
            spans.append((indptr[0] + first, indptr[0] + last))
        before += size
    return held.derive(cluster, _cells, parts, np.array(spans))


def _cells(parts: list[Any], spans: NDArray[np.int64]) -> Cells:
    cuts = [(part, slice(*span)) for part, span in zip(parts, spans, strict=True)]
    if not cuts:
        return np.empty(0, np.int32), np.empty(0)
    return (
        np.concatenate([part.indices[span] for part, span in cuts]),
        np.concatenate([part.data[span] for part, span in cuts]),
    )
