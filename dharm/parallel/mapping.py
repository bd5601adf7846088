"""Map a function over items as Dask tasks, in order and with few in flight."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from distributed import Future, KilledWorker

from dharm.errors import DharmError
from dharm.parallel.links import POLL_SECONDS, Sealed, patience

if TYPE_CHECKING:
    from dharm.parallel.cluster import Cluster

log = logging.getLogger("dharm")

DRAIN_SECONDS = 10.0


class Mapping:
    """The tasks of one `map`. Dask redoes those of a dead worker; this, those of a frozen one."""

    def __init__(self, cluster: "Cluster", function: Callable[[Any], Any]) -> None:
        self._cluster = cluster
        self._function = function
        self._pending: deque[tuple[Any, Future]] = deque()
        self._place(cluster.workers())

    def results(self, items: Iterable[Any]) -> Iterator[Any]:
        try:
            for item in items:
                self._pending.append((item, self._submit(_attempt, self._shared, Sealed(item))))
                while len(self._pending) > 2 * len(self._workers):
                    yield self._oldest()
            while self._pending:
                yield self._oldest()
        except (Exception, KeyboardInterrupt):
            # Tasks that write should have ended before the caller clears up after them.
            deadline = time.monotonic() + DRAIN_SECONDS
            while time.monotonic() < deadline and not all(f.done() for _, f in self._pending):
                time.sleep(0.05)
            raise

    def _place(self, workers: list[str]) -> None:
        """Send all that is pending to these workers."""
        self._workers, self._checked = workers, time.monotonic()
        self._shared = self._submit(_keep, Sealed(self._function))
        self._pending = deque(
            (item, self._submit(_attempt, self._shared, Sealed(item))) for item, _ in self._pending
        )

    def _submit(self, *call: Any) -> Future:
        if self._cluster.client.status != "running":
            raise self._cluster.scheduler_gone()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._cluster.client.submit(
                *call, pure=False, workers=self._workers, allow_other_workers=True
            )

    def _oldest(self) -> Any:
        since = time.monotonic()
        while True:
            if time.monotonic() > self._checked + POLL_SECONDS:
                overdue = time.monotonic() > since + patience()
                since = time.monotonic() if overdue else since
                self._follow(self._cluster.workers(recheck=overdue))
            try:
                result = self._pending[0][1].result(timeout=POLL_SECONDS)
            except TimeoutError:
                continue
            except CancelledError as error:
                raise self._cluster.scheduler_gone() from error
            except KilledWorker as error:
                raise DharmError(
                    "one task killed each worker that tried it; they may be short of memory"
                ) from error
            self._pending.popleft()
            if isinstance(result, Exception):
                raise result
            return result

    def _follow(self, workers: list[str]) -> None:
        if any(map(self._cluster.is_shunned, set(self._workers) - set(workers))):
            log.warning("a worker has stopped answering; giving its tasks to the others")
            self._place(workers)
        self._workers, self._checked = workers, time.monotonic()


def _keep(function: Sealed) -> Sealed:
    return function


def _attempt(function: Sealed, item: Sealed) -> Any:
    """An error is returned, not raised: Dask would log a user's mistake with a traceback."""
    try:
        return function.content(item.content)
    except (DharmError, TimeoutError) as error:
        return error
