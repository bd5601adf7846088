"""Start or join a Dask cluster, and map a function over it."""

import asyncio
import concurrent.futures
import contextlib
import functools
import itertools
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from dharm.errors import DharmError
from dharm.parallel.links import OWN_ADDRESS, Caller, comm_timeout
from dharm.parallel.placement import Placement, local_processes, threads_wanted

if TYPE_CHECKING:
    from distributed import Client

    from dharm.parallel.handshake import Handlers
    from dharm.parallel.in_process import OwnWorker
    from dharm.parallel.local import WorkerProcesses

log = logging.getLogger("dharm")
Item = TypeVar("Item")
Result = TypeVar("Result")

# A batch system may take minutes to grant workers, or to replace lost ones.
WAIT_FOR_WORKERS_SECONDS = 900.0
EXCLUSION_SECONDS = 120.0


class _Connection(NamedTuple):
    client: "Client"
    loop: asyncio.AbstractEventLoop  # The client's.
    handlers: "Handlers"


class Cluster:
    """Dask workers, started or joined when first needed. With none, this process does the work."""

    def __init__(self, scheduler: str | None, processes: int, wanted: int = 1) -> None:
        """Start `processes` workers, or join `scheduler` and ask it for `wanted` threads."""
        self._scheduler = scheduler
        self._processes = processes
        self._wanted = wanted
        self._resources = contextlib.ExitStack()
        self._children: WorkerProcesses | None = None
        self.threads: dict[str, int] = {}  # Of each worker that `workers` has listed last.
        self._answered: set[str] = set()
        self._excluded_until: dict[str, float] = {}

    @property
    def in_process(self) -> bool:
        return self._scheduler is None and not self._processes

    @property
    def remote(self) -> bool:
        """Whether the workers may be on other machines."""
        return self._scheduler is not None

    @property
    def client(self) -> "Client":
        return self._connection.client

    @property
    def dialer(self) -> Caller:
        return self._own_worker if self.in_process else self._connection.handlers.dialer

    @functools.cached_property
    def _own_worker(self) -> "OwnWorker":
        from dharm.parallel.in_process import OwnWorker

        worker = self._resources.enter_context(contextlib.closing(OwnWorker()))
        asyncio.run_coroutine_threadsafe(_quiet_loop(), worker.loop)
        return worker

    @functools.cached_property
    def _connection(self) -> _Connection:
        from dharm.parallel.handshake import Handlers
        from dharm.parallel.joining import check_timeout, join

        check_timeout()
        if self._scheduler is not None:
            client = self._resources.enter_context(join(self._scheduler))
        else:
            from dharm.parallel.local import local_cluster

            client, self._children = self._resources.enter_context(local_cluster(self._processes))
        connection = _Connection(client, client.sync(_quiet_loop), Handlers(client, self.remote))
        if self.remote:
            self._move_in(connection)
        return connection

    def _move_in(self, connection: _Connection) -> None:
        """Add to the user's cluster what a job needs there, until `close`."""
        from dharm.parallel.demand import show_demand

        client, loop, handlers = connection
        try:
            client.sync(handlers.add_to_scheduler)
        except OSError as error:
            raise self.scheduler_gone() from error
        self._resources.callback(client.sync, handlers.remove)
        demand = show_demand(client, self._wanted, lambda: self.threads)
        self._resources.callback(asyncio.run_coroutine_threadsafe(demand, loop).cancel)

    def close(self) -> None:
        self._resources.close()

    def start(self, work: Coroutine[Any, Any, Result]) -> concurrent.futures.Future[Result]:
        """Start a coroutine on the cluster's event loop."""
        owner = self._own_worker if self.in_process else self._connection
        return asyncio.run_coroutine_threadsafe(work, owner.loop)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine on the cluster's event loop, and wait for it."""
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
        if self.in_process:
            return [OWN_ADDRESS]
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
                    "scale the cluster up, or start some with `dask worker ADDRESS`"
                )
            if not announced:
                log.info("waiting for a worker")
                announced = True
            time.sleep(0.5)
            self._excluded_until.clear()  # With nobody else, any that answers is worth another try.

    async def _usable_workers(self, client: "Client") -> list[str]:
        from dharm.parallel.internals import NO_ANSWER

        try:
            async with asyncio.timeout(comm_timeout()):
                listed = await client.nthreads()
        except NO_ANSWER as error:
            raise self.scheduler_gone() from error
        fit = [a for a in sorted(listed) if not self._is_excluded(a)]
        # One that leaves and returns at the same address is a new process.
        known = [a for a in fit if a in self._answered]
        new = [a for a in fit if a not in self._answered]
        # All end before one raises, or a late one would add a handler that nobody removes.
        greeted = await asyncio.gather(*map(self._greet, new), return_exceptions=True)
        if faults := [one for one in greeted if isinstance(one, BaseException)]:
            raise faults[0]
        self._answered = {*known, *itertools.compress(new, greeted)}
        self.threads = {a: listed[a] for a in fit if a in self._answered}
        return list(self.threads)

    async def _greet(self, address: str) -> bool:
        """Whether a worker answers."""
        from dharm.parallel.internals import NO_ANSWER

        try:
            await self._connection.handlers.add_to_worker(address)
        except (*NO_ANSWER, KeyError):
            self._excluded_until[address] = time.monotonic() + EXCLUSION_SECONDS
            return False
        return True

    def stalled(self, addresses: list[str]) -> set[str]:
        """The workers that are paused for want of memory, with no task that may free some."""
        from dharm.parallel.internals import is_stalled

        async def ask(client: "Client") -> dict[str, Any]:
            async with asyncio.timeout(comm_timeout()):
                return await client.run(is_stalled, workers=addresses, on_error="ignore")

        try:
            return {address for address, yes in self.run(ask(self.client)).items() if yes}
        except (OSError, KeyError, RuntimeError):  # `workers` will find the one that is lost.
            return set()

    def scheduler_gone(self) -> DharmError:
        return DharmError(f"the Dask scheduler at {self._scheduler} has stopped answering")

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
    wanted = threads_wanted(seconds, most)
    return contextlib.closing(Cluster(placement.scheduler, processes, wanted))
