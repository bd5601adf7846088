"""Workers in a binary tree, so that no link's load grows with their number.

Every node speaks one protocol with its parent. An inner node computes a part of each step itself,
passes the rest down, and adds up what comes back.

    parent: Begin                          node: the rows that the first step needs
    parent: Advance, then rows' values     node: the rows that the next step needs,
                                                 then its sum, then its Report

Values and sums travel in *slices* of rows, each passed on as it comes, so that all levels of the
tree send at once. Meanwhile a node prepares a later step, which takes no weights.
"""

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dharm.kernels.buffers import Recycler, aligned_empty
from dharm.kernels.fixed import FixedSum, PackedSum
from dharm.kernels.half import Halves
from dharm.kernels.rows import Floats, Indices, RowIndex
from dharm.model.sums import Task
from dharm.parallel.links import Caller, Link, WorkerLost
from dharm.parallel.worker import Chunk, ChunkSource, Prepared, Report, ShardWorker

FAN_OUT = 2  # A node sends nearly the same rows to each child, so more children take longer.
Item = TypeVar("Item")


class Begin(NamedTuple):
    task: Task
    units: int
    steps: list[Sequence[Chunk]]  # The first two.


class Advance(NamedTuple):
    edges: Indices  # The rows of the table at which one slice ends and the next begins.
    later: Sequence[Chunk]  # Those of the step after the next.


def deal(items: Sequence[Item], hands: Sequence[int]) -> list[Sequence[Item]]:
    """Runs of neighbours, in proportion to `hands`. Neighbouring chunks come from one pool."""
    edges = [-(-len(items) * end // sum(hands)) for end in itertools.accumulate(hands, initial=0)]
    return [items[start:stop] for start, stop in itertools.pairwise(edges)]


class Slice(NamedTuple):
    """A run of the rows that a node needs in a step."""

    span: slice
    positions: list[Indices]  # In the run, of the rows that each part of the step needs.

    def added(self, sums: Sequence[FixedSum | PackedSum]) -> FixedSum:
        """The total of the parts' sums over their rows."""
        if len(sums) == 1 and isinstance(sums[0], FixedSum):
            return sums[0]
        total = FixedSum.zeros(self.span.stop - self.span.start, max(one.width for one in sums))
        for one, positions in zip(sums, self.positions, strict=True):
            if one.width:
                total.add_packed(one.packed() if isinstance(one, FixedSum) else one, positions)
        return total


class StepRows:
    """The rows that a node needs in a step: the union of its parts' rows. All ascend."""

    def __init__(self, index: RowIndex, parts: Sequence[Indices]) -> None:
        self.rows, self._positions = index.union(parts)

    def slices(self, edges: Indices) -> list[Slice]:
        cuts = np.array([0, *self.rows.searchsorted(edges), len(self.rows)], np.int32)
        ends = [(part, part.searchsorted(cuts)) for part in self._positions]
        return [
            Slice(slice(start, stop), [part[end[k] : end[k + 1]] - start for part, end in ends])
            for k, (start, stop) in enumerate(itertools.pairwise(cuts))
        ]


def taken(values: Floats | Halves, positions: Indices) -> Any:
    """values[positions], for ascending positions."""
    return values if len(positions) == len(values) else values.take(positions, axis=0)


class Branches:
    """The links from one node, or from the driver, to the subtrees below it."""

    def __init__(self, addresses: Sequence[str]) -> None:
        hands = [1] * min(FAN_OUT, len(addresses))
        self._subtrees = deal(addresses, hands) if hands else []
        self.sizes = [len(subtree) for subtree in self._subtrees]
        self.links: list[Link] = []

    async def open(self, source: ChunkSource, dialer: Caller) -> None:
        for root, *below in self._subtrees:
            self.links.append(await dialer.link(root))
            await self.links[-1].send((source, below))

    async def send(self, messages: Sequence[Any]) -> None:
        for link, message in zip(self.links, messages, strict=True):
            await link.send(message)
        await asyncio.sleep(0)  # Only the event loop sends what a socket has not taken at once.

    async def receive(self) -> list[Any]:
        return [await link.receive() for link in self.links]

    def close(self) -> None:
        for link in self.links:
            link.close()


class _Node:
    def __init__(self, parent: Link, source: ChunkSource, below: Branches, threads: int) -> None:
        self._parent = parent
        self._below = below
        self._hands = [1, *below.sizes]  # Its own part of a step comes first.
        self._worker = ShardWorker(source, threads)
        self._index = RowIndex(source.states)
        self._recycler = Recycler()
        self._thread = ThreadPoolExecutor(1, "dharm")  # It works in the order in which it is asked.
        self._coming: deque[Future[Prepared]] = deque()
        self._prepared: Prepared  # Of the next step, like the rows.
        self._rows: StepRows

    async def serve(self) -> None:
        try:
            while True:
                order = await self._parent.receive(wait_forever=True)
                await (self._begin(order) if isinstance(order, Begin) else self._advance(order))
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)

    async def _begin(self, order: Begin) -> None:
        own, *dealt = zip(*(deal(chunks, self._hands) for chunks in order.steps), strict=True)
        await self._below.send([order._replace(steps=list(steps)) for steps in dealt])
        self._recycler = Recycler()
        self._thread.submit(self._worker.begin, order.task, order.units)
        self._coming = deque(self._thread.submit(self._worker.prepare, chunks) for chunks in own)
        await self._announce_rows()

    async def _advance(self, order: Advance) -> None:
        later, *dealt = deal(order.later, self._hands)
        await self._below.send([order._replace(later=chunks) for chunks in dealt])
        slices = self._rows.slices(order.edges)
        table = await self._pass_down(slices)
        computing = self._thread.submit(self._worker.compute, self._prepared, table)
        del table
        self._coming.append(self._thread.submit(self._worker.prepare, later))
        await self._announce_rows()
        await self._pass_up(slices, *await asyncio.wrap_future(computing))

    async def _pass_down(self, slices: list[Slice]) -> Any:
        """Returns the values that the node needs itself."""
        for piece, span in zip(slices, _own_spans(slices), strict=True):
            values = await self._parent.receive(wait_forever=True)
            await self._below.send([taken(values, part) for part in piece.positions[1:]])
            own = taken(values, piece.positions[0])
            if len(slices) == 1:
                return np.require(own, requirements=("C", "W", "A"))
            if piece is slices[0]:
                with self._recycler.in_use():
                    table = aligned_empty(len(self._prepared.rows), own.shape[1], own.dtype)
            table[span] = own
        return table

    async def _announce_rows(self) -> None:
        self._prepared = await asyncio.wrap_future(self._coming.popleft())
        self._rows = StepRows(self._index, [self._prepared.rows, *await self._below.receive()])
        await self._parent.send(self._rows.rows)

    async def _pass_up(self, slices: list[Slice], own: FixedSum, report: Report) -> None:
        for piece, span in zip(slices, _own_spans(slices), strict=True):
            sums = await self._below.receive()
            with self._recycler.in_use():
                total = piece.added([own.run(span), *sums])
            await self._parent.send(total if self._parent.in_process else total.packed())
            await asyncio.sleep(0)  # As in `Branches.send`.
        await self._parent.send(Report.joined([report, *await self._below.receive()]))


def _own_spans(slices: list[Slice]) -> list[slice]:
    """Where each slice lies among the rows that a node needs for its own chunks."""
    ends = itertools.accumulate((len(piece.positions[0]) for piece in slices), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


async def serve(parent: Link, dialer: Caller, threads: int) -> None:
    """Be a node for as long as the parent's link is open. An error goes up it, and ends it."""
    heartbeat = asyncio.create_task(parent.heartbeat())
    below = Branches([])
    try:
        source, addresses = await parent.receive()
        below = Branches(addresses)
        await below.open(source, dialer)
        await _Node(parent, source, below, threads).serve()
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
