"""Sum a task step by step, on whatever workers the cluster has at the time.

In each step a worker is sent just the rows of the table that its documents use, and returns its
sum over them. Workers hold nothing that changes, so when one comes or goes the step is dealt out
and done again.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from dharm.errors import DharmError
from dharm.kernels.buffers import Recycler
from dharm.kernels.rows import Floats, Indices, RowIndex
from dharm.model.sums import Task
from dharm.parallel.cluster import Cluster
from dharm.parallel.links import MOST_ATTEMPTS, POLL_SECONDS, Unreachable, WorkerLost
from dharm.parallel.tree import Branches, deal
from dharm.parallel.worker import Chunk, ChunkSource, Merger, WorkerSum

log = logging.getLogger("dharm")


class Weights(Protocol):
    def read(self, rows: Indices) -> Floats:
        """(rows, width) these rows of the table, as they stand now."""


class StepSum(NamedTuple):
    """A task's sum over the documents of one step."""

    documents: int
    rows: Indices  # of the table, that they used
    values: Floats  # (rows, width), with a width of 0 if the task gives only notes
    notes: list[Any]  # One for each chunk, in their order.


@dataclass
class Meter:
    """What the steps so far have cost the driver, beyond computing."""

    traffic: float = 0.0  # Seconds in which no worker was computing or loading.
    storage: float = 0.0  # Seconds in which a worker waited for its shards.
    bytes: int = 0  # Through the driver, both ways.


class WorkerGroup:
    """The driver's handle on the workers of one job. Close it to free what they hold."""

    def __init__(self, cluster: Cluster, source: ChunkSource) -> None:
        self.meter = Meter()
        self._cluster = cluster
        self._source = source
        self._index = RowIndex(source.states)
        self._addresses: list[str] = []
        self._branches = Branches([])
        self._rows_due = False  # Whether the workers still owe the rows of their next step.
        self._checked = 0.0
        self._task: Task
        self._steps: Iterator[Sequence[Chunk]] = iter(())
        self._chunks: Sequence[Chunk] = ()  # Those of the next step.
        self._begun = False  # Whether the present workers know the task.
        self._recycler = Recycler()

    @property
    def size(self) -> int:
        return len(self._addresses)

    def close(self) -> None:
        """Once this returns, nothing reads the table any more, even after an interrupt."""

        async def hang_up(branches: Branches) -> None:
            branches.close()

        if self._branches.links:
            self._cluster.run(hang_up(self._branches))
        self._branches, self._addresses, self._rows_due = Branches([]), [], False

    @property
    def has_steps(self) -> bool:
        return bool(self._chunks)

    def assign(self, task: Task, steps: Iterable[Sequence[Chunk]]) -> None:
        """Say what to sum, and over which documents. Workers prepare each step ahead of time."""
        self._task, self._steps, self._begun = task, iter(steps), False
        self._recycler = Recycler()
        self._chunks = next(self._steps, ())

    def sum_step(self, weights: Weights) -> StepSum:
        """Broadcast the weights that the next step needs, and add up the workers' sums."""
        following = next(self._steps, ())
        losses: list[WorkerLost] = []
        while True:
            started = time.perf_counter()
            try:
                if self._reconnect() or not self._begun:
                    self._cluster.run(self._begin())
                total = self._cluster.run(self._step(following, weights))
                break
            except WorkerLost as lost:
                self.meter.traffic += time.perf_counter() - started
                losses.append(lost)
                self._dismiss(losses)
        self._chunks = following
        if not following:
            self._recycler = Recycler()  # Frees the memory that the steps have shared.
        return total

    async def _begin(self) -> None:
        if self._rows_due:
            await self._branches.receive()
        dealt = deal(self._chunks, self._branches.sizes)
        await self._branches.send([("begin", self._task, own) for own in dealt])
        self._rows_due = self._begun = True

    async def _step(self, following: Sequence[Chunk], weights: Weights) -> StepSum:
        started, reading, wanted = time.perf_counter(), 0.0, []
        dealt = deal(following, self._branches.sizes)
        # One branch at a time, so that the first computes while the rows of the next are read.
        for link, chunks in zip(self._branches.links, dealt, strict=True):
            wanted.append(await link.receive())
            before = time.perf_counter()
            with self._recycler.in_use():
                values = weights.read(wanted[-1])
            reading += time.perf_counter() - before
            self.meter.bytes += wanted[-1].nbytes + values.nbytes
            await link.send(("advance", values, chunks))
        rows, positions = self._index.union(wanted)
        merger, arrived = Merger(positions, len(rows)), started

        def take(branch: int, part: WorkerSum) -> None:
            nonlocal arrived
            arrived = time.perf_counter()
            self.meter.bytes += part.sum.nbytes if part.sum else 0
            with self._recycler.in_use():
                merger.add(branch, part)

        await self._branches.receive_each(take)
        total = merger.result()
        self._account(total, arrived - started - reading)
        documents = sum(chunk.stop - chunk.start for chunk in self._chunks)
        sums = total.sum.into_floats() if total.sum else np.zeros((len(rows), 0), np.float32)
        return StepSum(documents, rows, sums, total.notes)

    def _account(self, total: WorkerSum, waited: float) -> None:
        loading = min(total.loading, waited)
        self.meter.storage += loading
        self.meter.traffic += max(waited - loading - total.computing, 0)

    def _reconnect(self) -> bool:
        """Now and then, match the tree to the cluster's workers. Says whether it changed."""
        if self._addresses and time.monotonic() < self._checked + POLL_SECONDS:
            return False
        self._checked = time.monotonic()
        addresses = self._cluster.workers()
        if addresses == self._addresses:
            return False
        self.close()
        self._branches, self._addresses = Branches(addresses), addresses
        self._cluster.run(self._branches.open(self._source, self._cluster.connection_args))
        return True

    def _dismiss(self, losses: list[WorkerLost]) -> None:
        """Leave out the last of a step's losses. A host that is cut off may hold many workers."""
        address, reason = losses[-1].args
        self.close()
        cut_off = {lost.args[0] for lost in losses if isinstance(lost, Unreachable)}
        if len(losses) - len(cut_off) >= MOST_ATTEMPTS:
            cause = "be behind a firewall" if address in cut_off else "be short of memory"
            raise DharmError(
                f"one step lost a worker {len(losses)} times, last {address} ({reason}); "
                f"the workers may {cause}"
            ) from losses[-1]
        log.warning(f"lost the worker at {address} ({reason}); doing the step again")
        self._cluster.exclude(address)
