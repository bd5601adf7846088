"""Sum a task over rounds of chunks, on whatever workers the cluster has at the time.

In each round a worker gets just the rows that it asked for, and returns its sum over them. Workers
hold nothing that changes, so when one comes or goes the round is dealt out and done again.
"""

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DharmError
from dharm.model.rows import Floats, Indices, RowIndex
from dharm.model.sums import RowSum, Task, combine
from dharm.parallel.cluster import POLL_SECONDS, Cluster
from dharm.parallel.links import WorkerLost
from dharm.parallel.tree import Branches, deal
from dharm.parallel.worker import Chunk, ChunkSource, Share

log = logging.getLogger("dharm")

MOST_ATTEMPTS = 8

Read = Callable[[Indices], Floats]


class Total(NamedTuple):
    """A round's result."""

    sum: RowSum | None
    notes: list[NDArray[np.floating]]  # One for each chunk, in their order.


class Crew:
    """The driver's handle on the workers of one job. Close it to free what they hold."""

    def __init__(self, cluster: Cluster, source: ChunkSource) -> None:
        self._cluster = cluster
        self._source = source
        self._index = RowIndex(source.states)
        self._addresses: list[str] = []
        self._branches = Branches([])
        self._rows_due = False  # Whether the workers still owe the rows of their next round.
        self._checked = 0.0

    def close(self) -> None:
        if self._branches.links:
            self._cluster.loop.call_soon_threadsafe(self._branches.close)
        self._branches, self._addresses, self._rows_due = Branches([]), [], False

    def sums(self, task: Task, rounds: Iterable[Sequence[Chunk]], read: Read) -> Iterator[Total]:
        """Each round's total. `read` gives rows of the table, which may change between rounds."""
        begun = False
        for chunks, following in itertools.pairwise(itertools.chain(rounds, [()])):
            for attempt in itertools.count(1):
                try:
                    if self._muster() or not begun:
                        self._cluster.run(self._begin(task, chunks))
                        begun = True
                    total = self._round(following, read)
                    break
                except WorkerLost as lost:
                    self._dismiss(lost, attempt)
            yield total

    async def _begin(self, task: Task, chunks: Sequence[Chunk]) -> None:
        if self._rows_due:
            await self._branches.receive()
        dealt = deal(chunks, self._branches.sizes)
        await self._branches.send([("begin", task, own) for own in dealt])
        self._rows_due = True

    def _round(self, following: Sequence[Chunk], read: Read) -> Total:
        wanted, shares = self._cluster.run(self._exchange(following, read))
        sums = [
            RowSum(rows, share.fixed)
            for rows, share in zip(wanted, shares, strict=True)
            if share.fixed is not None
        ]
        notes = [note for share in shares for note in share.notes]
        return Total(combine(sums, self._index) if sums else None, notes)

    async def _exchange(
        self, following: Sequence[Chunk], read: Read
    ) -> tuple[list[Indices], list[Share]]:
        wanted = []
        dealt = deal(following, self._branches.sizes)
        # One branch at a time, so that the first computes while the rows of the next are read.
        for link, chunks in zip(self._branches.links, dealt, strict=True):
            wanted.append(await link.receive())
            await link.send(("advance", read(wanted[-1]), chunks))
        return wanted, await self._branches.receive()

    def _muster(self) -> bool:
        """Now and then, match the tree to the cluster's workers. Says whether it changed."""
        if self._addresses and time.monotonic() < self._checked + POLL_SECONDS:
            return False
        addresses = self._cluster.workers()
        self._checked = time.monotonic()
        if addresses == self._addresses:
            return False
        self.close()
        self._branches, self._addresses = Branches(addresses), addresses
        self._cluster.run(self._branches.open(self._source, self._cluster.client.connection_args))
        return True

    def _dismiss(self, lost: WorkerLost, attempt: int) -> None:
        address, reason = lost.args
        self.close()
        if attempt >= MOST_ATTEMPTS:
            raise DharmError(
                f"one step lost a worker {attempt} times, last {address} ({reason}); "
                "the workers may be short of memory"
            ) from lost
        log.warning(f"lost the worker at {address} ({reason}); doing the step again")
        self._cluster.shun(address)
