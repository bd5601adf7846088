"""Sum a task step by step, on whatever workers the cluster has at the time.

In each step a worker is sent just the rows of the table that its documents use, and returns its
sum over them. Workers hold nothing that changes, so when one comes or goes the step is dealt out
and done again.
"""

import itertools
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from dharm.errors import DharmError
from dharm.kernels.buffers import Recycler, aligned_empty
from dharm.kernels.half import to_halves
from dharm.kernels.rows import Floats, Indices, RowIndex
from dharm.model.sums import Task
from dharm.parallel.cluster import Cluster
from dharm.parallel.links import MOST_ATTEMPTS, POLL_SECONDS, Unreachable, WorkerLost
from dharm.parallel.tree import Advance, Begin, Branches, Slice, StepRows, deal, taken
from dharm.parallel.worker import Chunk, ChunkSource, Report

log = logging.getLogger("dharm")

# Each slice costs a message on every link, and each level of the tree waits for a whole one.
SLICE_ROWS = 4096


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
        self._checked = 0.0
        self._task: Task
        self._units = 0
        self._steps: Iterator[Sequence[Chunk]] = iter(())
        self._coming: list[Sequence[Chunk]] = [(), ()]  # The chunks of the next two steps.
        self._rows: StepRows  # Those of the next step, once the workers have begun.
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
        self._branches, self._addresses = Branches([]), []

    @property
    def has_steps(self) -> bool:
        return bool(self._coming[0])

    def assign(self, task: Task, steps: Iterable[Sequence[Chunk]], units: int = 0) -> None:
        """Say what to sum, and over which documents.

        For a gradient, `units` is how many of a row's columns are weights. Weights then travel in
        16 bits, and each chunk's sum is rounded as `FixedSum.add_floats` says.
        """
        self._task, self._units, self._begun = task, units, False
        self._recycler = Recycler()
        self._steps = itertools.chain(steps, itertools.repeat(()))
        self._coming = [next(self._steps), next(self._steps)]

    def sum_step(self, weights: Weights) -> StepSum:
        """Broadcast the weights that the next step needs, and add up the workers' sums."""
        later = next(self._steps)
        losses: list[WorkerLost] = []
        while True:
            started = time.perf_counter()
            try:
                if self._reconnect():
                    self._begun = False
                total = self._cluster.run(self._step(later, weights))
                break
            except WorkerLost as lost:
                self.meter.traffic += time.perf_counter() - started
                losses.append(lost)
                self._dismiss(losses)
        self._coming = [self._coming[1], later]
        if not self.has_steps:
            self._recycler = Recycler()  # Frees the memory that the steps have shared.
        return total

    async def _step(self, later: Sequence[Chunk], weights: Weights) -> StepSum:
        started, branches = time.perf_counter(), self._branches
        if not self._begun:
            dealt = zip(*(deal(chunks, branches.sizes) for chunks in self._coming), strict=True)
            await branches.send([Begin(self._task, self._units, list(steps)) for steps in dealt])
            await self._receive_rows()
            self._begun = True
        rows = self._rows.rows
        edges = rows[:0] if self._cluster.in_process else rows[SLICE_ROWS::SLICE_ROWS].copy()
        slices = self._rows.slices(edges)
        await branches.send([Advance(edges, chunks) for chunks in deal(later, branches.sizes)])
        own_seconds = await self._send_values(rows, slices, weights)
        await self._receive_rows()
        sums = await self._receive_sums(len(rows), slices)
        report = Report.joined(await branches.receive())
        self._account(report, time.perf_counter() - started - own_seconds)
        documents = sum(chunk.stop - chunk.start for chunk in self._coming[0])
        return StepSum(documents, rows, sums, report.notes)

    async def _receive_rows(self) -> None:
        wanted = await self._branches.receive()
        self.meter.bytes += sum(rows.nbytes for rows in wanted)
        self._rows = StepRows(self._index, wanted)

    async def _send_values(self, rows: Indices, slices: list[Slice], weights: Weights) -> float:
        """Returns the seconds that reading them took."""
        reading = 0.0
        for piece in slices:
            before = time.perf_counter()
            with self._recycler.in_use():
                read = weights.read(rows[piece.span])
                values = to_halves(read) if self._units else read
            reading += time.perf_counter() - before
            parts = [taken(values, positions) for positions in piece.positions]
            self.meter.bytes += sum(part.nbytes for part in parts)
            await self._branches.send(parts)
        return reading

    async def _receive_sums(self, rows: int, slices: list[Slice]) -> Floats:
        sums = aligned_empty(rows, 0)
        for piece in slices:
            parts = await self._branches.receive()
            self.meter.bytes += sum(part.nbytes for part in parts)
            with self._recycler.in_use():
                total = piece.added(parts)
                sums = sums if sums.shape[1] else aligned_empty(rows, total.width)
            total.write_floats(sums[piece.span])
        return sums

    def _account(self, report: Report, waited: float) -> None:
        loading = min(report.loading, waited)
        self.meter.storage += loading
        self.meter.traffic += max(waited - loading - report.computing, 0)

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
        self._cluster.run(self._branches.open(self._source, self._cluster.dialer))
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
