"""What one worker does in a round: sum a task over its chunks. It runs with or without Dask."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from dharm.model.rows import Batch, Floats, Indices, RowIndex, take_rows
from dharm.model.simd import aligned_zeros
from dharm.model.sums import Compute, Fixed, Task, add_rounded


class Chunk(NamedTuple):
    """Some documents: a slice of one shuffle of one pool. `key` seeds all that is random."""

    pool: int
    shuffle: tuple[int, ...]
    start: int
    stop: int
    key: tuple[int, ...]


class ChunkSource(Protocol):
    @property
    def states(self) -> int: ...

    def take(self, chunk: Chunk) -> Batch: ...


class Share(NamedTuple):
    """One worker's part of a round's result, for the rows that it asked for."""

    fixed: Fixed | None
    notes: list[NDArray[np.floating]]


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded() -> AbstractContextManager[Any]:
    """BLAS rounds differently on several threads, and workers already fill the cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


class ShardWorker:
    """Holds only what can be rebuilt from the store: no weights and no optimiser state."""

    def __init__(self, source: ChunkSource) -> None:
        self._source = source
        self._index = RowIndex(source.states)
        self.task: Task
        self._prepared: list[tuple[Compute, Indices]] = []

    def prepare(self, chunks: Sequence[Chunk]) -> Indices:
        """Get ready for these chunks. Returns the rows of the table that they need."""
        works = [self._prepare_one(chunk) for chunk in chunks]
        self._prepared = [(compute, self._index.local(rows)) for compute, rows in works]
        return self._index.finish()

    def _prepare_one(self, chunk: Chunk) -> tuple[Compute, Indices]:
        rng = np.random.default_rng(chunk.key)
        return self.task.prepare(self._source.take(chunk), rng, self._index), self._index.finish()

    def compute(self, table: Floats) -> Share:
        """Sum the prepared chunks, given the rows that were asked for."""
        prepared, self._prepared = self._prepared, []
        table = np.require(table, requirements=("C", "W", "A"))
        total, notes = None, []
        with single_threaded(), np.errstate(all="ignore"):  # add_rounded reports what overflows.
            for compute, positions in prepared:
                part = compute(table if len(prepared) == 1 else take_rows(table, positions))
                notes.append(part.note)
                if part.values is None:
                    continue
                if total is None:
                    total = aligned_zeros(len(table), part.values.shape[1], np.int64)
                add_rounded(part.values, positions, total)
        return Share(total, notes)
