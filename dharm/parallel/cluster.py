"""Start or join a Dask cluster, and map a function over it."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from dharm.errors import DharmError
from dharm.parallel.handshake import handshake
from dharm.parallel.placement import Placement, local_processes
from dharm.version import __version__

if TYPE_CHECKING:
    from distributed import Client

    from dharm.parallel.local import WorkerProcesses

log = logging.getLogger("dharm")
Item = TypeVar("Item")
Result = TypeVar("Result")

# A batch system may take minutes to grant workers, or to replace lost ones.
WAIT_FOR_WORKERS_SECONDS = 900.0
EXCLUSION_SECONDS = 120.0


class Cluster:
    """Dask workers, started or joined when they are first needed."""

    def __init__(self, scheduler: str | None, processes: int) -> None:
        self._scheduler = scheduler
        self._processes = processes
        self._resources = contextlib.ExitStack()
        self._children: WorkerProcesses | None = None
        self._answered: set[str] = set()
        self._excluded_until: dict[str, float] = {}

    @property
    def in_process(self) -> bool:
        return self._scheduler is None and not self._processes

    @property
    def remote(self) -> bool:
        """Whether the workers may be on other machines."""
        return self._scheduler is not None

    @functools.cached_property
    def client(self) -> "Client":
        from dharm.parallel.joining import check_timeout, join

        check_timeout()
        if self._scheduler is not None:
            client = self._resources.enter_context(join(self._scheduler))
        else:
            from dharm.parallel.local import local_cluster

            client, self._children = self._resources.enter_context(local_cluster(self._processes))
        self._loop: asyncio.AbstractEventLoop = client.sync(_quiet_loop)
        return client

    @property
    def connection_args(self) -> dict[str, Any]:
        """The security settings for `Link.open`."""
        from dharm.parallel.internals import connection_args

        return connection_args(self.client)

    def close(self) -> None:
        self._resources.close()

    def start(self, work: Coroutine[Any, Any, Result]) -> concurrent.futures.Future[Result]:
        """Start a coroutine on the client's event loop."""
        _ = self.client  # Connects, if that has not happened yet.
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine on the client's event loop, and wait for it."""
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def exclude(self, address: str) -> None:
        """Leave a worker out for a while, as the scheduler may not know yet that it is lost."""
        self._answered.clear()  # Its neighbours may have been restarted with it.
        self._excluded_until[address] = time.monotonic() + EXCLUSION_SECONDS

    def _is_excluded(self, address: str) -> bool:
        return self._excluded_until.get(address, 0) > time.monotonic()

    def workers(self, recheck: bool = False) -> list[str]:
        """The addresses of the workers that are fit for work, waiting for one if there is none.

        With `recheck`, each must answer now.
        """
        client, started, announced = self.client, time.monotonic(), False
        if recheck:
            self._answered.clear()
        while True:
            if self._children:
                self._children.replace_dead()
            if addresses := self.run(self._usable_workers(client)):
                return addresses
            if time.monotonic() > started + WAIT_FOR_WORKERS_SECONDS:
                raise DharmError(
                    f"no worker has answered for {WAIT_FOR_WORKERS_SECONDS:.0f} s; "
                    "start some with `dask worker ADDRESS`"
                )
            if not announced:
                log.info("waiting for a worker")
                announced = True
            time.sleep(0.5)
            self._excluded_until.clear()  # With nobody else, any that answers is worth another try.

    async def _usable_workers(self, client: "Client") -> list[str]:
        from dharm.parallel.links import comm_timeout

        try:
            async with asyncio.timeout(comm_timeout()):
                listed = sorted(await client.nthreads())
        except (OSError, AttributeError, RuntimeError) as error:  # The last two: a closed client.
            raise self.scheduler_gone() from error
        self._answered &= set(listed)  # One that returns at the same address is a new process.
        fit = [a for a in listed if not self._is_excluded(a)]
        await asyncio.gather(*(self._handshake(client, a) for a in fit if a not in self._answered))
        return [address for address in fit if address in self._answered]

    def stalled(self, addresses: list[str]) -> set[str]:
        """The workers that are paused for want of memory, with no task that may free some."""
        from dharm.parallel.internals import is_stalled
        from dharm.parallel.links import comm_timeout

        async def ask(client: "Client") -> dict[str, Any]:
            async with asyncio.timeout(comm_timeout()):
                return await client.run(is_stalled, workers=addresses, on_error="ignore")

        try:
            return {address for address, yes in self.run(ask(self.client)).items() if yes}
        except (OSError, KeyError, RuntimeError):  # `workers` will find the one that is lost.
            return set()

    def scheduler_gone(self) -> DharmError:
        return DharmError(f"the Dask scheduler at {self._scheduler} has stopped answering")

    async def _handshake(self, client: "Client", address: str) -> None:
        from dharm.parallel.links import comm_timeout

        try:
            async with asyncio.timeout(comm_timeout()):
                version = (await client.run(handshake, workers=[address]))[address]
        except (OSError, KeyError, RuntimeError):
            self._excluded_until[address] = time.monotonic() + EXCLUSION_SECONDS
            return
        except (ImportError, AttributeError) as error:
            version = f"none that works ({error})"
        if version != __version__:
            raise DharmError(
                f"this is dharm {__version__}, and the worker at {address} has {version}; "
                "install the same version everywhere"
            )
        self._answered.add(address)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. Few are in flight, so memory stays bounded.

        The function travels to each worker once, so it may hold something large.
        """
        if self.in_process:  # A scheduler would add nothing but its start-up.
            yield from map(function, items)
            return
        from dharm.parallel.mapping import TaskMap

        yield from TaskMap(self, function).results(items)

    def relay(
        self,
        make: Callable[[], Iterator[Any]],
        report: Callable[[], Any],
        hear: Callable[[Any], None],
    ) -> Iterator[Any]:
        """Stand-ins, to be given to `map`, for the items of an iterator that one worker runs.

        After each item, what `report` gives there is passed to `hear` here.
        """
        from dharm.parallel.relay import Relay

        return Relay(self, make, report).items(hear)


async def _quiet_loop() -> asyncio.AbstractEventLoop:
    """The running loop, which no longer prints the waits that Dask abandons when it closes."""
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda loop, context: log.debug("%s", context))
    return loop


def connect(
    placement: Placement, seconds: float, most: int | None = None
) -> contextlib.AbstractContextManager[Cluster]:
    """The cluster for a job of about `seconds` of CPU time, which can use `most` workers."""
    processes = 0 if placement.scheduler else placement.workers or local_processes(seconds, most)
    return contextlib.closing(Cluster(placement.scheduler, processes))
