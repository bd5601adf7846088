"""What one worker does in a step: sum a task over its chunks. It runs with or without Dask."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from dharm.kernels.buffers import Recycler
from dharm.kernels.fixed import FixedSum
from dharm.kernels.half import Halves, take_halves
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, take_rows
from dharm.model.sums import ChunkSum, Compute, Task
from dharm.parallel.threads import single_threaded

NO_ROWS = np.zeros(0, np.int32)


class Chunk(NamedTuple):
    """Some documents: a slice of one shuffle of one pool. `key` seeds all that is random."""

    pool: int
    shuffle: tuple[int, ...]
    start: int
    stop: int
    key: tuple[int, ...]
    upcoming: tuple[int, ...] = ()  # The pools that its worker is likely to need next.


class ChunkSource(Protocol):
    waited: float  # Seconds spent so far waiting for storage.

    @property
    def states(self) -> int: ...

    def take(self, chunk: Chunk) -> Minibatch: ...

    def read_ahead(self, chunks: Sequence[Chunk]) -> None: ...


class Prepared(NamedTuple):
    """A worker's chunks of one step, which lack only the weights."""

    rows: Indices  # of the table, ascending
    chunks: list[tuple[Compute, Indices]]  # Each with the positions of its rows among those.
    computing: float  # seconds
    loading: float


class Report(NamedTuple):
    """What workers return beside their sum."""

    notes: list[Any]  # One for each chunk.
    computing: float  # seconds
    loading: float

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        """The notes in order, and the times of the slowest."""
        slowest = max(reports, key=lambda report: report.computing + report.loading)
        return slowest._replace(notes=[note for report in reports for note in report.notes])


class ShardWorker:
    """Holds only what can be rebuilt from the store: no weights and no optimiser state."""

    def __init__(self, source: ChunkSource, threads: int = 1) -> None:
        self._source = source
        self._threads = ThreadPoolExecutor(threads, "dharm") if threads > 1 else None
        self._index = RowIndex(source.states)
        self._task: Task
        self._units = 0
        self._recycler: Recycler

    def begin(self, task: Task, units: int) -> None:
        """As `WorkerGroup.assign`."""
        self._task, self._units, self._recycler = task, units, Recycler()

    def prepare(self, chunks: Sequence[Chunk]) -> Prepared:
        started, waited = time.perf_counter(), self._source.waited
        works = [self._prepare_one(chunk) for chunk in chunks]
        self._source.read_ahead(chunks)
        # With no rows beside them, even those of a lone chunk are sorted.
        rows, (*positions, _) = self._index.union([*(rows for _, rows in works), NO_ROWS])
        placed = [(work[0], place) for work, place in zip(works, positions, strict=True)]
        loading = self._source.waited - waited
        return Prepared(rows, placed, time.perf_counter() - started - loading, loading)

    def _prepare_one(self, chunk: Chunk) -> tuple[Compute, Indices]:
        batch, rng = self._source.take(chunk), np.random.default_rng(chunk.key)
        return self._task.prepare(batch, rng, self._index), self._index.finish()

    def compute(self, prepared: Prepared, table: Floats | Halves) -> tuple[FixedSum, Report]:
        """The sum over `prepared.rows`, given their values. Without terms, it has no columns."""
        started, units = time.perf_counter(), self._units
        take: Callable[[Any, Indices], Floats] = take_halves if units else take_rows

        def work(chunk: tuple[Compute, Indices]) -> ChunkSum:
            compute, positions = chunk
            with np.errstate(all="ignore"):  # The sum reports what overflows.
                return compute(take(table, positions))

        def work_apart(chunk: tuple[Compute, Indices]) -> ChunkSum:
            # An OpenMP build of BLAS has a limit for each thread.
            with single_threaded(), self._recycler.in_use():
                return work(chunk)

        chunks, total, notes = prepared.chunks, FixedSum.zeros(len(table), 0), []
        with single_threaded(), self._recycler.in_use():
            threads = self._threads if len(chunks) > 1 else None
            parts = threads.map(work_apart, chunks) if threads else map(work, chunks)
            for part, (_, positions) in zip(parts, chunks, strict=True):
                notes.append(part.note)
                if part.values is not None:
                    if not total.width:
                        total = FixedSum.zeros(len(table), part.values.shape[1])
                    total.add_floats(part.values, positions, units)
        computing = prepared.computing + time.perf_counter() - started
        return total, Report(notes, computing, prepared.loading)
