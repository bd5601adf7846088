"""Map a function over items as Dask tasks, in order and with few in flight."""

import concurrent.futures
import logging
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from distributed import Future, KilledWorker

from dharm.errors import DharmError
from dharm.parallel.internals import is_connected
from dharm.parallel.links import MOST_ATTEMPTS, POLL_SECONDS, Opaque, comm_timeout
from dharm.parallel.threads import MOST_THREADS

if TYPE_CHECKING:
    from dharm.parallel.cluster import Cluster

log = logging.getLogger("dharm")

DRAIN_SECONDS = 10.0
REMINDER_SECONDS = 300.0
_OUT_OF_MEMORY = "workers keep being lost over one task; they may be short of memory"


class Pending(NamedTuple):
    """A task that has been submitted, and whose result has not been taken yet."""

    item: Any
    worker: str
    future: Future


class Remote:
    """Stands, within an item of a `map`, for a value that lies on a worker."""

    def __init__(self, locate: Callable[[list[str]], Future]) -> None:
        self.locate = locate  # From the workers that are fit, to a future of the opaque value.


def _substitute(item: Any, replace: Callable[[Any], Any]) -> Any:
    """Replace what lies within plain lists and tuples."""
    if type(item) in (list, tuple):
        return type(item)(_substitute(part, replace) for part in item)
    return replace(item)


class _Slot(int):
    """Marks the place in an item where the remote value of this number belongs."""


class TaskMap:
    """The tasks of one `map`. When a worker is lost, those pending are placed again."""

    def __init__(self, cluster: "Cluster", function: Any) -> None:
        self._cluster = cluster
        self._function = function
        self._pending: deque[Pending] = deque()
        self._place(cluster.workers())

    def results(self, items: Iterable[Any]) -> Iterator[Any]:
        try:
            for item in items:
                self._add(item)
                # A task for each thread, and one in reserve for each worker.
                while len(self._pending) > sum(1 + self._threads(a) for a in self._workers):
                    yield self._oldest()
            while self._pending:
                yield self._oldest()
        except (Exception, KeyboardInterrupt):
            # Tasks that write should have ended before the caller clears up after them.
            deadline = time.monotonic() + DRAIN_SECONDS
            while time.monotonic() < deadline and self._unfinished():
                time.sleep(0.05)
            raise

    def _threads(self, worker: str) -> int:
        return min(self._cluster.threads.get(worker, 1), MOST_THREADS)

    def _unfinished(self) -> Counter[str]:
        return Counter(task.worker for task in self._pending if not task.future.done())

    def _add(self, item: Any) -> None:
        """Submit to the least busy worker. Dask might choose one that is idle because it froze."""
        worker = min(self._workers, key=self._unfinished().__getitem__)
        remote: list[Future] = []

        def slot_for(part: Any) -> Any:
            if not isinstance(part, Remote):
                return part
            remote.append(part.locate(self._workers))
            return _Slot(len(remote) - 1)

        opaque = Opaque(_substitute(item, slot_for))
        future = self._submit(worker, _attempt, self._shared, opaque, *remote)
        self._pending.append(Pending(item, worker, future))

    def _place(self, workers: list[str]) -> None:
        """Send all that is pending to these workers."""
        self._workers, self._checked = workers, time.monotonic()
        self._home = workers[0]
        self._shared = self._submit(self._home, _keep, Opaque(self._function))
        again, self._pending = self._pending, deque()
        for task in again:
            self._add(task.item)

    def _submit(self, worker: str, *call: Any) -> Future:
        if not is_connected(self._cluster.client):
            raise self._cluster.scheduler_gone()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._cluster.client.submit(*call, pure=False, workers=[worker])

    def _oldest(self) -> Any:
        """The result of the oldest pending task."""
        for _ in range(MOST_ATTEMPTS):
            # Not `result(timeout)`, which may wait for ever for a result on a frozen worker.
            fetching = self._cluster.start(_fetch(self._pending[0].future))
            try:
                if self._arrives(fetching):
                    return self._take(fetching)
            finally:
                fetching.cancel()
        raise DharmError(_OUT_OF_MEMORY)

    def _arrives(self, fetching: concurrent.futures.Future[Any]) -> bool:
        """Wait for a result. False if a worker was lost first, and all was submitted again."""
        since = reminded = time.monotonic()
        while True:
            if time.monotonic() > self._checked + POLL_SECONDS:
                overdue = time.monotonic() > since + comm_timeout()
                workers = self._working() if overdue else self._cluster.workers()
                if lost := set(self._workers) - set(workers):
                    log.warning(f"lost the worker at {min(lost)}; doing its tasks again")
                    self._place(workers)
                    return False
                self._workers, self._checked = workers, time.monotonic()
                since = self._checked if overdue else since
            if concurrent.futures.wait([fetching], POLL_SECONDS).done:
                return True
            if time.monotonic() > reminded + REMINDER_SECONDS:
                reminded = time.monotonic()
                log.warning(f"still waiting for a task of the worker at {self._pending[0].worker}")

    def _working(self) -> list[str]:
        """The workers that answer now, less those that would never start their tasks."""
        workers = self._cluster.workers(recheck=True)
        stalled = self._cluster.stalled(workers)
        if stalled == set(workers):
            raise DharmError(
                "Dask has paused every worker, as it is short of memory; raise its --memory-limit"
            )
        for address in stalled:
            log.warning(f"the worker at {address} is short of memory, and Dask has paused it")
            self._cluster.exclude(address)
        return [address for address in workers if address not in stalled]

    def _take(self, fetching: concurrent.futures.Future[Any]) -> Any:
        try:
            result = fetching.result()
        except concurrent.futures.CancelledError as error:
            raise self._cluster.scheduler_gone() from error
        except KilledWorker as error:
            raise DharmError(_OUT_OF_MEMORY) from error
        self._pending.popleft()
        if isinstance(result, DharmError):
            raise result
        return result


async def _fetch(future: Future) -> Any:
    return await future


def _keep(function: Opaque) -> Opaque:
    return function


def _attempt(function: Opaque, item: Opaque, *remote: Opaque) -> Any:
    """An error is returned, not raised: Dask would log a user's mistake with a traceback."""
    filled = _substitute(item.content, lambda x: remote[x].content if type(x) is _Slot else x)
    try:
        return function.content(filled)
    except DharmError as error:
        return error
