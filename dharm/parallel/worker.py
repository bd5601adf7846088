"""What one worker does in a step: sum a task over its chunks. It runs with or without Dask."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from dharm.kernels.buffers import Recycler
from dharm.kernels.fixed import Accumulator, FixedSum
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, take_rows
from dharm.model.sums import ChunkSum, Compute, Task
from dharm.parallel.threads import single_threaded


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


class WorkerSum(NamedTuple):
    """One worker's part of a step's result, for the rows that it asked for."""

    sum: FixedSum | None
    notes: list[Any]
    computing: float  # seconds
    loading: float


class ShardWorker:
    """Holds only what can be rebuilt from the store: no weights and no optimiser state."""

    def __init__(self, source: ChunkSource, threads: int = 1) -> None:
        self._source = source
        self._threads = ThreadPoolExecutor(threads, "dharm") if threads > 1 else None
        self._index = RowIndex(source.states)
        self._task: Task
        self._recycler: Recycler
        self._prepared: list[tuple[Compute, Indices]] = []
        self._preparing = self._loading = 0.0

    def begin(self, task: Task) -> None:
        self._task, self._recycler = task, Recycler()

    def prepare(self, chunks: Sequence[Chunk]) -> Indices:
        """Get ready for these chunks. Returns the rows of the table that they need."""
        started, waited = time.perf_counter(), self._source.waited
        works = [self._prepare_one(chunk) for chunk in chunks]
        self._source.read_ahead(chunks)
        rows, positions = self._index.union([rows for _, rows in works])
        self._prepared = [(work[0], place) for work, place in zip(works, positions, strict=True)]
        self._loading = self._source.waited - waited
        self._preparing = time.perf_counter() - started - self._loading
        return rows

    def _prepare_one(self, chunk: Chunk) -> tuple[Compute, Indices]:
        rng = np.random.default_rng(chunk.key)
        return self._task.prepare(self._source.take(chunk), rng, self._index), self._index.finish()

    def compute(self, table: Floats) -> WorkerSum:
        """Sum the prepared chunks, given the rows that were asked for."""
        started, prepared, self._prepared = time.perf_counter(), self._prepared, []
        table = np.require(table, requirements=("C", "W", "A"))

        def work(chunk: tuple[Compute, Indices]) -> ChunkSum:
            compute, positions = chunk
            # An OpenMP build of BLAS has a limit for each thread. The sum reports what overflows.
            with single_threaded(), np.errstate(all="ignore"), self._recycler.in_use():
                return compute(table if len(prepared) == 1 else take_rows(table, positions))

        total, notes = None, []
        with single_threaded(), self._recycler.in_use():
            parts = self._threads.map if self._threads and len(prepared) > 1 else map
            for part, (_, positions) in zip(parts(work, prepared), prepared, strict=True):
                notes.append(part.note)
                if part.values is not None:
                    total = total or Accumulator(len(table), part.values.shape[1])
                    total.add_floats(part.values, positions)
        computing = self._preparing + time.perf_counter() - started
        return WorkerSum(total.result() if total else None, notes, computing, self._loading)


class Merger:
    """Adds up the sums of workers that run side by side, in whatever order they come."""

    def __init__(self, positions: Sequence[Indices], rows: int) -> None:
        """Each worker's rows have these positions among `rows`, as `RowIndex.union` gives them."""
        self._positions, self._rows = positions, rows
        self._parts: dict[int, WorkerSum] = {}
        self._total: Accumulator | None = None

    def add(self, worker: int, part: WorkerSum) -> None:
        if part.sum is not None and len(self._positions) > 1:
            self._total = self._total or Accumulator(self._rows, part.sum.narrow.shape[1])
            self._total.add_sum(part.sum, self._positions[worker])
            part = part._replace(sum=None)
        self._parts[worker] = part

    def result(self) -> WorkerSum:
        """With the notes in the workers' order, and the times of the slowest."""
        parts = [self._parts[worker] for worker in range(len(self._positions))]
        slowest = max(parts, key=lambda part: part.computing + part.loading)
        total = self._total.result() if self._total else parts[0].sum
        return slowest._replace(sum=total, notes=[note for part in parts for note in part.notes])
