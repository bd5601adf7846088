"""Connect to a worker: directly where the network allows it, and else through the scheduler.

Both routes are tried, the direct one with a head start, and the first on which the worker answers
is taken. So a firewall, a tunnel or Dask Gateway's proxy needs no setting and costs no timeout. The
scheduler passes messages on unread, so what uses the connection cannot tell the routes apart.

Encryption costs five times what the rest of a connection does. So on a local cluster, once TLS has
shown that both ends hold the run's secret, a connection goes on without it: only root can read or
write another's connection on loopback.
"""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Any

from distributed import Scheduler
from distributed.comm import Comm, connect

from dharm.parallel import internals
from dharm.parallel.links import Link, Unreachable, comm_timeout

CONNECT_SECONDS = 5.0
HEAD_START_SECONDS = 0.25  # As in RFC 8305, which races IPv6 against IPv4 in the same way.


@dataclass(frozen=True)
class Dialer:
    """How the driver, or a worker, calls the workers of one job."""

    operation: str  # The name of the job's handlers. No other job's or cluster's has the same.
    security: dict[str, Any]  # Dask's `connection_args`
    scheduler: str | None  # Its address, if it forwards calls.

    @property
    def copies(self) -> bool:
        """Whether the workers are threads of the user's process, which must not share objects."""
        return self.scheduler is not None and self.scheduler.startswith("inproc://")

    async def link(self, address: str) -> Link:
        try:
            async with asyncio.timeout(comm_timeout()):
                return Link(await self.dial(address), address, self.copies)
        except OSError as error:
            raise Unreachable(address, "it cannot be reached") from error

    async def dial(self, address: str) -> Comm:
        """A connection that the worker has taken up with `answer`. Raises OSError if none."""
        comm, _ = await self._race(address)
        comm = self._for_use(comm)
        await comm.write({})
        return comm

    async def answer(self, comm: Comm) -> Comm:
        """The worker's end of `dial`. Raises OSError if the caller hangs up."""
        await comm.write({})
        comm = self._for_use(comm)
        await comm.read()  # The caller has chosen this route, and has left TLS if it is to.
        return comm

    async def is_direct(self, address: str) -> bool:
        """Whether `dial` would reach a worker without the scheduler."""
        comm, direct = await self._race(address)
        comm.abort()
        return direct

    def _for_use(self, comm: Comm) -> Comm:
        return internals.without_tls(comm) if self.security.get("on_loopback") else comm

    async def _race(self, address: str) -> tuple[Comm, bool]:
        """The first call that the worker answers, and whether that is the direct one."""
        calls = [asyncio.create_task(self._call(address))]
        if self.scheduler:
            through = self._call(self.scheduler, HEAD_START_SECONDS, worker=address)
            calls.append(asyncio.create_task(through))
        comm = None
        try:
            for call in asyncio.as_completed(calls):
                # In the caller's network, anything at all may have the worker's address.
                with contextlib.suppress(Exception):
                    comm = await call
                    return comm, _result(calls[0]) is comm
            raise OSError(f"{address} does not answer") from calls[0].exception()
        finally:
            for task in calls:
                task.cancel()
                if (unused := _result(task)) and unused is not comm:
                    unused.abort()

    async def _call(self, address: str, delay: float = 0.0, **arguments: str) -> Comm:
        await asyncio.sleep(delay)
        comm = await connect(address, timeout=CONNECT_SECONDS, **self.security)
        try:
            await internals.call_handler(comm, self.operation, **arguments)
            await comm.read()
        except BaseException:
            comm.abort()
            raise
        return comm


def _result(call: asyncio.Task[Comm]) -> Comm | None:
    return call.result() if call.done() and not (call.cancelled() or call.exception()) else None


def forward_calls(operation: str, dask_scheduler: Scheduler) -> None:
    """Make a scheduler put a job's calls through to its workers, and to nothing else."""
    security = internals.connection_args(dask_scheduler)

    async def forward(comm: Comm, worker: str) -> None:
        if not internals.has_worker(dask_scheduler, worker):
            return
        with contextlib.suppress(OSError):
            onward = await connect(worker, timeout=CONNECT_SECONDS, deserialize=False, **security)
            await internals.call_handler(onward, operation)
            await asyncio.gather(_pass_on(comm, onward), _pass_on(onward, comm))

    internals.add_handler(dask_scheduler, operation, forward)


async def _pass_on(source: Comm, target: Comm) -> None:
    """Until either connection closes, which closes both."""
    try:
        while True:
            await target.write(await source.read())
    finally:
        source.abort()
        target.abort()
