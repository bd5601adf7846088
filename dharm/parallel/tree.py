"""Workers in a tree, so that the driver's link carries the same load however many there are.

Every node speaks one protocol with its parent:

    parent: begin, task, chunks          node: the rows that these chunks need
    parent: advance, rows' values, next  node: its sum; then the rows that the next chunks need

A node prepares its next chunks while its parent is busy with the sum. An inner node computes a
part itself, passes the rest down, and adds up what comes back.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from dharm.kernels.rows import Floats, Indices, RowIndex, take_rows
from dharm.model.sums import Task
from dharm.parallel.links import Link, WorkerLost
from dharm.parallel.threads import spare_threads
from dharm.parallel.worker import Chunk, ChunkSource, Merger, ShardWorker

FAN_OUT = 4
Item = TypeVar("Item")


def deal(items: Sequence[Item], hands: Sequence[int]) -> list[Sequence[Item]]:
    """Runs of neighbours, in proportion to `hands`. Neighbouring chunks come from one pool."""
    edges = [-(-len(items) * end // sum(hands)) for end in itertools.accumulate(hands, initial=0)]
    return [items[start:stop] for start, stop in itertools.pairwise(edges)]


class Branches:
    """The links from one node, or from the driver, to the subtrees below it."""

    def __init__(self, addresses: Sequence[str]) -> None:
        hands = [1] * min(FAN_OUT, len(addresses))
        self._subtrees = deal(addresses, hands) if hands else []
        self.sizes = [len(subtree) for subtree in self._subtrees]
        self.links: list[Link] = []

    async def open(self, source: ChunkSource, security: dict[str, Any]) -> None:
        for root, *below in self._subtrees:
            self.links.append(await Link.open(root, security))
            await self.links[-1].send((source, below))

    async def send(self, messages: Sequence[Any]) -> None:
        for link, message in zip(self.links, messages, strict=True):
            await link.send(message)

    async def receive(self) -> list[Any]:
        return [await link.receive() for link in self.links]

    async def receive_each(self, take: Callable[[int, Any], None]) -> None:
        """Give `take` each branch's number and message as it comes, while others are at work."""

        async def receive(branch: int) -> None:
            take(branch, await self.links[branch].receive())

        tasks = [asyncio.create_task(receive(branch)) for branch in range(len(self.links))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    def close(self) -> None:
        for link in self.links:
            link.close()


class _Node:
    def __init__(self, parent: Link, source: ChunkSource, below: Branches) -> None:
        self._parent = parent
        self._below = below
        self._worker = ShardWorker(source, spare_threads() if parent.in_process else 1)
        self._index = RowIndex(source.states if below.sizes else 0)
        self._positions: list[Indices] = []  # Of its own rows and each branch's, in their union.
        self._thread = ThreadPoolExecutor(1, "dharm")

    async def serve(self) -> None:
        try:
            while True:
                verb, first, chunks = await self._parent.receive(wait_forever=True)
                own, *dealt = deal(chunks, [1, *self._below.sizes])
                await (self._begin if verb == "begin" else self._advance)(first, dealt)
                del first
                await self._announce_rows(await self._off_loop(self._worker.prepare, own))
        finally:
            self._thread.shutdown(wait=False)

    async def _begin(self, task: Task, dealt: list[Sequence[Chunk]]) -> None:
        self._worker.begin(task)
        await self._below.send([("begin", task, chunks) for chunks in dealt])

    async def _advance(self, table: Floats, dealt: list[Sequence[Chunk]]) -> None:
        if not dealt:
            await self._parent.send(await self._off_loop(self._worker.compute, table))
            return
        table = np.require(table, requirements=("C", "W"))
        own, *tables = (take_rows(table, positions) for positions in self._positions)
        await self._below.send([("advance", *pair) for pair in zip(tables, dealt, strict=True)])
        merger = Merger(self._positions, len(table))
        await self._off_loop(lambda: merger.add(0, self._worker.compute(own)))
        await self._below.receive_each(lambda branch, part: merger.add(1 + branch, part))
        await self._parent.send(merger.result())

    async def _announce_rows(self, own: Indices) -> None:
        if self._below.links:
            own, self._positions = self._index.union([own, *await self._below.receive()])
        await self._parent.send(own)

    async def _off_loop(self, function: Callable[..., Item], *arguments: Any) -> Item:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)


async def serve(parent: Link, security: dict[str, Any]) -> None:
    """Be a node for as long as the parent's link is open. An error goes up it, and ends it."""
    heartbeat = asyncio.create_task(parent.heartbeat())
    below = Branches([])
    try:
        source, addresses = await parent.receive()
        below = Branches(addresses)
        await below.open(source, security)
        await _Node(parent, source, below).serve()
    except Exception as error:
        below.close()
        with contextlib.suppress(WorkerLost):
            await parent.send(error)
            # Closing with unread messages would reset the connection, and the error with it.
            while True:
                await parent.receive()
    finally:
        heartbeat.cancel()
        below.close()
        parent.close()
