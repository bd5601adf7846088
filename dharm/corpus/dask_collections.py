"""Dask arrays and data frames in, and codes out, without a document passing through the client.

Shards must not depend on how a collection was chunked. So the client learns the size of each row,
cuts the same pieces as for any other input, and has the workers put each piece together.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from dharm.corpus.pieces import Cursor, Run, Sizes
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.parallel.cluster import Cluster
from dharm.readers.formats import read
from dharm.readers.frames import Frame
from dharm.readers.in_memory import side_by_side
from dharm.readers.matrices import Cells, Matrix, RowBlock, cut_window, windows
from dharm.readers.records import Records
from dharm.readers.rows import Request

ROWS_PER_WORKER = 2  # Rows of chunks, or partitions, that are computed together.
_ROW = re.compile(r"(?<=^the data frame, row )\d+")  # in a message


class _HeldRows(NamedTuple):
    """Rows of one row of chunks."""

    part: Any  # The whole row of chunks, held on a worker.
    indptr: NDArray[np.int64]  # (rows + 1,) where these rows' entries lie in it


def map_rows(array: Any, function: Callable[[Any], Floats], columns: int) -> Any:
    """A lazy array of `function` of each row of chunks, which it gets as SciPy CSR."""
    import dask.array

    shared = dask.delayed(_Boxed(function), traverse=False)  # It is large, and travels once.
    meta = np.empty((0, 0), np.float32)
    return dask.array.blockwise(
        _apply, "ik", array, "ij", shared, None, new_axes={"k": columns}, meta=meta
    )


class _Boxed:
    """Keeps Dask from taking a value for a task, or from taking it apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _apply(chunks: list[Any], boxed: _Boxed) -> Floats:
    codes: Floats = boxed.value(side_by_side(chunks))
    return codes


def blocks_of_array(matrix: Matrix, cluster: Cluster) -> Iterator[RowBlock]:
    from dharm.parallel import held

    if not held.can_compute(cluster, matrix.dask_array):
        yield from matrix.blocks()
        return
    for cuts in windows((run, len(run.indptr) - 1) for run in _runs(matrix.dask_array, cluster)):
        window = [_HeldRows(run.part, run.indptr[at.start : at.stop + 1]) for run, at in cuts]
        lengths = np.concatenate([[0], *(np.diff(run.indptr) for run in window)])
        yield from cut_window(np.cumsum(lengths), partial(_entries, cluster, window))


def _runs(array: Any, cluster: Cluster) -> Iterator[_HeldRows]:
    from dharm.parallel import held

    rows = (dask.delayed(side_by_side)(list(chunks)) for chunks in array.to_delayed())
    while some := list(itertools.islice(rows, ROWS_PER_WORKER * len(cluster.workers()))):
        parts = held.compute(cluster, some)
        bounds = [held.derive(cluster, _indptr, [part]) for part in parts]
        for part, indptr in zip(parts, bounds, strict=True):
            yield _HeldRows(part, held.fetch(cluster, indptr))


def _indptr(parts: list[Any]) -> NDArray[np.int64]:
    return parts[0].indptr.astype(np.int64)


def _entries(
    cluster: Cluster, window: list[_HeldRows], start: int, stop: int
) -> Callable[[], Cells]:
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


@dataclass(frozen=True)
class _HeldRecords:
    """Records of one partition of a data frame, which a worker holds."""

    fetch: Callable[[], list[Records]]
    before: int  # the frame's rows before the partition
    rows: range  # within the partition
    cut: Callable[[range], Any] | None = None  # On the client: starts the task that selects some.

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "_HeldRecords":
        assert self.cut is not None
        return _HeldRecords(self.cut(self.rows[rows]), self.before, self.rows[rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return _HeldRecords, (self.fetch, self.before, self.rows)

    def read(self, request: Request, cursor: Cursor) -> list[Records]:
        return [replace(r, places=[n + self.before for n in r.places]) for r in self.fetch()]


def runs_of_frame(frame: Frame, request: Request, cluster: Cluster) -> Iterator[tuple[Run, Sizes]]:
    from dharm.parallel import held

    records_of = dask.delayed(_records_of)
    asked = dask.delayed(asked_for := _Boxed(request), traverse=False)
    tasks, before = (records_of(asked, part) for part in frame.data.to_delayed()), 0
    while some := list(itertools.islice(tasks, ROWS_PER_WORKER * len(cluster.workers()))):
        for part in held.compute(cluster, some):
            sizes = held.fetch(cluster, held.derive(cluster, _sizes, [part], asked_for))
            if isinstance(sizes, InputError):
                raise InputError(_ROW.sub(partial(_later_row, before), str(sizes), count=1))
            cut = partial(held.derive, cluster, _selected, [part])
            yield _HeldRecords(part, before, range(len(sizes)), cut), sizes
            before += len(sizes)


def _records_of(request: _Boxed, partition: Any) -> list[Records] | InputError:
    """An error is returned, not raised: Dask would log a user's mistake with a traceback."""
    try:
        return list(read(Frame(partition), request.value)) if len(partition) else []
    except InputError as error:
        return error


def _later_row(before: int, match: re.Match[str]) -> str:
    return str(int(match[0]) + before)


def _sizes(parts: list[Any], request: _Boxed) -> Sizes | InputError:
    if isinstance(parts[0], InputError):
        return parts[0]
    return np.concatenate(
        [np.empty(0, np.int32), *(r.sizes(request.value.schema) for r in parts[0])]
    )


def _selected(parts: list[list[Records]], rows: range) -> list[Records]:
    starts = (records.places[0] - 1 for records in parts[0])
    cuts = zip(parts[0], starts, strict=True)
    found = (r[max(0, rows.start - at) : max(0, rows.stop - at)] for r, at in cuts)
    return list(filter(len, found))
