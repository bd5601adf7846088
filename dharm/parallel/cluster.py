"""Start or join a Dask cluster, and map a function over it."""

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dharm.errors import DharmError
from dharm.parallel.handshake import handshake, is_stalled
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
SHUN_SECONDS = 120.0


class Cluster:
    """Dask workers, started or joined when they are first needed."""

    def __init__(self, scheduler: str | None, processes: int) -> None:
        self._scheduler = scheduler
        self._processes = processes
        self._resources = contextlib.ExitStack()
        self._children: WorkerProcesses | None = None
        self._greeted: set[str] = set()
        self._shunned: dict[str, float] = {}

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
        # Waits that Dask abandons when it closes would be reported on stderr, some time later.
        cast(Any, client.loop).asyncio_loop.set_exception_handler(
            lambda loop, context: log.debug("%s", context)
        )
        return client

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return cast(Any, self.client.loop).asyncio_loop

    def close(self) -> None:
        self._resources.close()

    def start(self, work: Coroutine[Any, Any, Result]) -> concurrent.futures.Future[Result]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine on the client's event loop, and wait for it."""
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def shun(self, address: str) -> None:
        """Leave a worker out for a while, as the scheduler may not know yet that it is lost."""
        self._greeted.clear()  # Its neighbours may have been restarted with it.
        self._shunned[address] = time.monotonic() + SHUN_SECONDS

    def is_shunned(self, address: str) -> bool:
        return self._shunned.get(address, 0) > time.monotonic()

    def workers(self, recheck: bool = False) -> list[str]:
        """The addresses of the workers that are fit for work, waiting for one if there is none.

        With `recheck`, each must answer now.
        """
        client, started, announced = self.client, time.monotonic(), False
        if recheck:
            self._greeted.clear()
        while True:
            if self._children:
                self._children.replace_dead()
            if addresses := self.run(self._fit_workers(client)):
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
            self._shunned.clear()  # With nobody else, any that answers is worth another try.

    async def _fit_workers(self, client: "Client") -> list[str]:
        from dharm.parallel.links import patience

        try:
            async with asyncio.timeout(patience()):
                listed = sorted(await client.scheduler.ncores())
        except (OSError, AttributeError, RuntimeError) as error:  # The last two: a closed client.
            raise self.scheduler_gone() from error
        self._greeted &= set(listed)  # One that returns at the same address is a new process.
        fit = [a for a in listed if not self.is_shunned(a)]
        await asyncio.gather(*(self._greet(client, a) for a in fit if a not in self._greeted))
        return [address for address in fit if address in self._greeted]

    def stalled(self, addresses: list[str]) -> set[str]:
        """Those that Dask has paused for want of memory, with no task running that may free it."""
        from dharm.parallel.links import patience

        async def ask(client: "Client") -> dict[str, Any]:
            async with asyncio.timeout(patience()):
                return await client.run(is_stalled, workers=addresses, on_error="ignore")

        try:
            return {address for address, yes in self.run(ask(self.client)).items() if yes}
        except (OSError, KeyError, RuntimeError):  # `workers` will find the one that is lost.
            return set()

    def scheduler_gone(self) -> DharmError:
        return DharmError(f"the Dask scheduler at {self._scheduler} has stopped answering")

    async def _greet(self, client: "Client", address: str) -> None:
        from dharm.parallel.links import patience

        try:
            async with asyncio.timeout(patience()):
                version = (await client.run(handshake, workers=[address]))[address]
        except (OSError, KeyError, RuntimeError):
            self._shunned[address] = time.monotonic() + SHUN_SECONDS
            return
        except (ImportError, AttributeError) as error:
            version = f"none that works ({error})"
        if version != __version__:
            raise DharmError(
                f"this is dharm {__version__}, and the worker at {address} has {version}; "
                "install the same version everywhere"
            )
        self._greeted.add(address)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. Few are in flight, so memory stays bounded.

        The function travels to each worker once, so it may hold something large.
        """
        if self.in_process:  # A scheduler would add nothing but its start-up.
            yield from map(function, items)
            return
        from dharm.parallel.mapping import Mapping

        yield from Mapping(self, function).results(items)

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


def connect(
    placement: Placement, seconds: float, most: int | None = None
) -> contextlib.AbstractContextManager[Cluster]:
    """The cluster for a job of about `seconds` of CPU time, which can use `most` workers."""
    processes = 0 if placement.scheduler else placement.workers or local_processes(seconds, most)
    return contextlib.closing(Cluster(placement.scheduler, processes))
