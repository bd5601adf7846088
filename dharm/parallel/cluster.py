"""Start or join a Dask cluster, and map a function over it."""

import asyncio
import contextlib
import functools
import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dharm.errors import DharmError, InputError
from dharm.parallel.enlist import enlist
from dharm.parallel.placement import Placement, local_processes
from dharm.version import __version__

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger("dharm")
Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 15
# A batch system may take minutes to grant workers, or to replace lost ones.
WAIT_FOR_WORKERS_SECONDS = 900.0
POLL_SECONDS = 2.0
SHUN_SECONDS = 120.0


class Sealed:
    """Hides a value from Dask, which would search plain containers for collections and keys."""

    def __init__(self, content: Any) -> None:
        self.content = content


class Cluster:
    """Dask workers, started or joined when they are first needed."""

    def __init__(self, scheduler: str | None, processes: int) -> None:
        self._scheduler = scheduler
        self._processes = processes
        self._resources = contextlib.ExitStack()
        self._enlisted: set[str] = set()
        self._shunned: dict[str, float] = {}

    @property
    def in_process(self) -> bool:
        return self._scheduler is None and not self._processes

    @functools.cached_property
    def client(self) -> "Client":
        if self._scheduler is not None:
            return self._resources.enter_context(_join(self._scheduler))
        from dharm.parallel.local import local_cluster

        return self._resources.enter_context(local_cluster(self._processes))

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return cast(Any, self.client.loop).asyncio_loop

    def close(self) -> None:
        self._resources.close()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine on the client's event loop, and wait for it."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def shun(self, address: str) -> None:
        """Leave a worker out for a while, as the scheduler may not know yet that it is lost."""
        self._shunned[address] = time.monotonic() + SHUN_SECONDS

    def workers(self) -> list[str]:
        """The addresses of the workers that are fit for work, waiting for one if there is none."""
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        announced = False
        while not (addresses := self.run(self._fit_workers(self.client))):
            if self._scheduler is None:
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

    async def _fit_workers(self, client: "Client") -> list[str]:
        from dharm.parallel.links import patience

        try:
            async with asyncio.timeout(patience()):
                listed = sorted(await client.scheduler.ncores())
        except (OSError, AttributeError) as error:  # A client that has given up has no scheduler.
            raise DharmError(f"the Dask scheduler at {self._scheduler} is gone") from error
        fit = [a for a in listed if self._shunned.get(a, 0) < time.monotonic()]
        await asyncio.gather(*(self._enlist(client, a) for a in fit if a not in self._enlisted))
        return [address for address in fit if address in self._enlisted]

    async def _enlist(self, client: "Client", address: str) -> None:
        from dharm.parallel.links import patience

        try:
            async with asyncio.timeout(patience()):
                version = (await client.run(enlist, workers=[address]))[address]
        except (OSError, KeyError):
            return self.shun(address)
        except (ImportError, AttributeError) as error:
            version = f"none that works ({error})"
        if version != __version__:
            raise DharmError(
                f"this is dharm {__version__}, and the worker at {address} has {version}; "
                "install the same version everywhere"
            )
        self._enlisted.add(address)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. Few are in flight, so memory stays bounded.

        The function travels to each worker once, so it may hold something large.
        """
        if self.in_process:  # A scheduler would add nothing but its start-up.
            yield from map(function, items)
            return
        window = 2 * len(self.workers()) + 1
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(_keep, Sealed(function), pure=False)
        pending: deque[Future] = deque()
        try:
            for item in items:
                pending.append(self.client.submit(_attempt, shared, Sealed(item), pure=False))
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
                return _unwrap(future.result(timeout=POLL_SECONDS))
            except TimeoutError:
                if future.done():
                    return _unwrap(future.result())
                self.workers()
            except KilledWorker as error:
                raise DharmError(
                    "one task killed each worker that tried it; they may be short of memory"
                ) from error


def _keep(function: Sealed) -> Sealed:
    return function


def _attempt(function: Sealed, item: Sealed) -> Any:
    """A user's mistake is returned, not raised: Dask would log it with a traceback."""
    try:
        return function.content(item.content)
    except DharmError as error:
        return error


def _unwrap(result: Any) -> Any:
    if isinstance(result, DharmError):
        raise result
    return result


def connect(
    placement: Placement, seconds: float, most: int | None = None
) -> contextlib.AbstractContextManager[Cluster]:
    """The cluster for a job of about `seconds` of CPU time, which can use `most` workers."""
    processes = 0 if placement.scheduler else placement.workers or local_processes(seconds, most)
    return contextlib.closing(Cluster(placement.scheduler, processes))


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
