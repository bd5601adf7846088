"""Start or join a Dask cluster, and map a function over it."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from dharm.errors import DharmError, InputError
from dharm.parallel.placement import Placement, local_processes

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger("dharm")
Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 15
# A batch system may take minutes to grant workers, or to replace lost ones.
WAIT_FOR_WORKERS_SECONDS = 900.0
POLL_SECONDS = 2.0


class Cluster:
    """A connection to Dask workers. `owned` says that nobody else will add workers to it."""

    def __init__(self, client: "Client", owned: bool) -> None:
        self.client = client
        self.owned = owned

    def workers(self) -> list[str]:
        """The addresses of the workers, waiting for one if there is none yet."""
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        announced = False
        while not (addresses := sorted(self.client.nthreads())):
            if self.owned:
                raise DharmError("every worker process died; the machine may be out of memory")
            if time.monotonic() > deadline:
                raise DharmError(
                    f"the cluster has had no worker for {WAIT_FOR_WORKERS_SECONDS:.0f} s; "
                    "start some with `dask worker ADDRESS`"
                )
            if not announced:
                log.info("waiting for the cluster to have a worker")
                announced = True
            time.sleep(0.2)
        return addresses

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. Few are in flight, so memory stays bounded."""
        window = 2 * len(self.workers()) + 1
        pending: deque[Future] = deque()
        try:
            for item in items:
                task = _Task(function, item)
                pending.append(self.client.submit(_attempt, task, pure=False))
                if len(pending) >= window:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        except Exception:
            # Tasks that write must have ended before the caller clears up after them.
            for future in pending:
                with contextlib.suppress(Exception):
                    self._result(future)
            raise

    def _result(self, future: "Future") -> Any:
        from distributed import KilledWorker

        while True:
            try:
                return unwrap(future.result(timeout=POLL_SECONDS))
            except TimeoutError:
                if future.done():
                    return unwrap(future.result())
                self.workers()
            except KilledWorker as error:
                raise DharmError(
                    "one task killed each worker that tried it; they may be short of memory"
                ) from error


class _Task:
    """Hides a call from Dask, which would search plain containers for collections and keys."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function = function
        self.item = item


def _attempt(task: _Task) -> Any:
    """A user's mistake is returned, not raised: Dask would log it with a traceback."""
    try:
        return task.function(task.item)
    except DharmError as error:
        return error


def unwrap(result: Any) -> Any:
    if isinstance(result, DharmError):
        raise result
    return result


@contextlib.contextmanager
def connect(placement: Placement, seconds: float, most: int | None = None) -> Iterator[Cluster]:
    """The cluster for a job of about `seconds` of CPU time, which can use `most` workers."""
    if placement.scheduler is not None:
        with _join(placement.scheduler) as client:
            yield Cluster(client, owned=False)
        return
    from dharm.parallel.local import local_cluster

    with local_cluster(placement.workers or local_processes(seconds, most)) as client:
        yield Cluster(client, owned=True)


def _join(scheduler: str) -> "Client":
    from pathlib import Path

    from distributed import Client

    in_file = scheduler.endswith(".json")
    if in_file and not Path(scheduler).is_file():
        raise InputError(f"--scheduler: there is no scheduler file {scheduler}")
    try:
        return Client(
            address=None if in_file else scheduler,
            scheduler_file=scheduler if in_file else None,
            timeout=CONNECT_SECONDS,
            set_as_default=False,
            direct_to_workers=True,
        )
    except ValueError as error:
        raise InputError(f"--scheduler {scheduler}: {error}; write tcp://HOST:PORT") from error
    except OSError as error:
        raise DharmError(
            f"no Dask scheduler answered at {scheduler} in {CONNECT_SECONDS} s; "
            "check the address, and that `dask scheduler` is running"
        ) from error
