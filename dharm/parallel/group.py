"""Sum a task over rounds of chunks, on whatever workers the cluster has at the time.

In each round a worker gets just the rows that it asked for, and returns its sum over them. Workers
hold nothing that changes, so when one comes or goes the round is dealt out and done again.
"""

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DharmError
from dharm.kernels.buffers import Recycler
from dharm.kernels.rows import Floats, Indices, RowIndex
from dharm.model.sums import Task
from dharm.parallel.cluster import Cluster
from dharm.parallel.links import MOST_ATTEMPTS, POLL_SECONDS, Unreachable, WorkerLost
from dharm.parallel.tree import Branches, deal
from dharm.parallel.worker import Chunk, ChunkSource, Merger, WorkerSum

log = logging.getLogger("dharm")

Read = Callable[[Indices], Floats]


class Total(NamedTuple):
    """A round's result."""

    rows: Indices
    values: Floats | None  # (rows, width)
    notes: list[NDArray[np.floating]]  # One for each chunk, in their order.


@dataclass
class Meter:
    """What the rounds so far have cost the driver, beyond computing."""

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
        self._rows_due = False  # Whether the workers still owe the rows of their next round.
        self._checked = 0.0

    @property
    def workers(self) -> int:
        return len(self._addresses)

    def close(self) -> None:
        """Once this returns, nothing reads the table any more, even after an interrupt."""

        async def hang_up(branches: Branches) -> None:
            branches.close()

        if self._branches.links:
            self._cluster.run(hang_up(self._branches))
        self._branches, self._addresses, self._rows_due = Branches([]), [], False

    def sums(self, task: Task, rounds: Iterable[Sequence[Chunk]], read: Read) -> Iterator[Total]:
        """Each round's total. `read` gives rows of the table, which may change between rounds."""
        begun, recycler = False, Recycler()
        for chunks, following in itertools.pairwise(itertools.chain(rounds, [()])):
            losses: list[WorkerLost] = []
            while True:
                started = time.perf_counter()
                try:
                    if self._muster() or not begun:
                        self._cluster.run(self._begin(task, chunks))
                        begun = True
                    total = self._cluster.run(self._round(following, read, recycler))
                    break
                except WorkerLost as lost:
                    self.meter.traffic += time.perf_counter() - started
                    losses.append(lost)
                    self._dismiss(losses)
            yield total

    async def _begin(self, task: Task, chunks: Sequence[Chunk]) -> None:
        if self._rows_due:
            await self._branches.receive()
        dealt = deal(chunks, self._branches.sizes)
        await self._branches.send([("begin", task, own) for own in dealt])
        self._rows_due = True

    async def _round(self, following: Sequence[Chunk], read: Read, recycler: Recycler) -> Total:
        started, reading, wanted = time.perf_counter(), 0.0, []
        dealt = deal(following, self._branches.sizes)
        # One branch at a time, so that the first computes while the rows of the next are read.
        for link, chunks in zip(self._branches.links, dealt, strict=True):
            wanted.append(await link.receive())
            before = time.perf_counter()
            with recycler.in_use():
                values = read(wanted[-1])
            reading += time.perf_counter() - before
            self.meter.bytes += wanted[-1].nbytes + values.nbytes
            await link.send(("advance", values, chunks))
        rows, positions = self._index.union(wanted)
        merger, arrived = Merger(positions, len(rows)), started

        def take(branch: int, share: WorkerSum) -> None:
            nonlocal arrived
            arrived = time.perf_counter()
            self.meter.bytes += share.sum.nbytes if share.sum else 0
            with recycler.in_use():
                merger.add(branch, share)

        await self._branches.receive_each(take)
        total = merger.result()
        self._account(total, arrived - started - reading)
        return Total(rows, total.sum.into_floats() if total.sum else None, total.notes)

    def _account(self, total: WorkerSum, waited: float) -> None:
        loading = min(total.loading, waited)
        self.meter.storage += loading
        self.meter.traffic += max(waited - loading - total.computing, 0)

    def _muster(self) -> bool:
        """Now and then, match the tree to the cluster's workers. Says whether it changed."""
        if self._addresses and time.monotonic() < self._checked + POLL_SECONDS:
            return False
        self._checked = time.monotonic()
        addresses = self._cluster.workers()
        if addresses == self._addresses:
            return False
        self.close()
        self._branches, self._addresses = Branches(addresses), addresses
        self._cluster.run(self._branches.open(self._source, self._cluster.client.connection_args))
        return True

    def _dismiss(self, losses: list[WorkerLost]) -> None:
        """Leave out the last of a round's losses. A host that is cut off may hold many workers."""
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
        self._cluster.shun(address)
