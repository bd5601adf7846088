"""The worker inside the driver's own process. It runs the same steps as any other worker.

Importing `distributed` and starting a scheduler take longer than a small corpus takes to train.
"""

import asyncio
import threading
from typing import Any

from dharm.parallel import tree
from dharm.parallel.links import OWN_ADDRESS, Link, WorkerLost
from dharm.parallel.threads import spare_threads

_CLOSED = object()


class OwnWorker:
    """An event loop in a thread of its own, on which the driver and this worker take turns."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.loop = self._runner.get_loop()
        self._serving: list[asyncio.Task[None]] = []  # The loop holds tasks only weakly.
        self._thread = threading.Thread(target=self._run, name="dharm loop", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with self._runner:  # It cancels the tasks that are left.
            self.loop.run_forever()

    async def link(self, address: str) -> Link:
        down, up = asyncio.Queue[Any](), asyncio.Queue[Any]()
        serving = tree.serve(_QueueLink(down, up), self, spare_threads())
        self._serving.append(asyncio.create_task(serving))
        return _QueueLink(up, down)

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()


class _QueueLink(Link):
    """Passes objects themselves. Its ends cannot lose each other, so it has no timeout."""

    def __init__(self, incoming: asyncio.Queue[Any], outgoing: asyncio.Queue[Any]) -> None:
        self._address, self._incoming, self._outgoing = OWN_ADDRESS, incoming, outgoing

    async def send(self, content: Any) -> None:
        self._outgoing.put_nowait(content)

    async def heartbeat(self) -> None:
        """None is needed."""

    async def receive(self, wait_forever: bool = False) -> Any:
        content = await self._incoming.get()
        if content is _CLOSED:
            self._incoming.put_nowait(_CLOSED)
            raise WorkerLost(OWN_ADDRESS, "its connection closed")
        if isinstance(content, Exception):
            raise content
        return content

    def close(self) -> None:
        self._outgoing.put_nowait(_CLOSED)
