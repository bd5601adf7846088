"""Check that a scheduler and its workers have this version of dharm, and open them to a job."""

import asyncio
import contextlib
import logging
import pkgutil
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from distributed import Client, Worker
from distributed.comm import Comm

from dharm.errors import DharmError
from dharm.parallel import internals
from dharm.parallel.links import Link, comm_timeout
from dharm.parallel.routes import Dialer, forward_calls
from dharm.parallel.threads import MOST_THREADS, blas_kernels
from dharm.version import __version__

log = logging.getLogger("dharm")

FAREWELL_SECONDS = 3.0


class Handlers:
    """What one job adds to a cluster's processes so that they take its calls, until `remove`."""

    def __init__(self, client: Client, joined: bool) -> None:
        """The scheduler of a cluster that is `joined`, and not the job's own, forwards calls."""
        self._client, self._joined = client, joined
        self._operation = f"dharm-{secrets.token_hex(8)}"
        self._workers: set[str] = set()
        self._kernels = blas_kernels() if joined else set()  # Ours, and those warned of.
        scheduler = internals.scheduler_address(client) if joined else None
        self.dialer = Dialer(self._operation, internals.connection_args(client), scheduler)

    async def add_to_scheduler(self) -> None:
        async with asyncio.timeout(comm_timeout()):
            await _check_version("the scheduler", self._client.run_on_scheduler)
            await self._client.run_on_scheduler(forward_calls, self._operation)

    async def add_to_worker(self, address: str) -> None:
        """Raises OSError if the worker does not answer."""

        async def run(*call: Any) -> Any:
            return (await self._client.run(*call, workers=[address]))[address]

        async with asyncio.timeout(comm_timeout()):
            await _check_version(f"the worker at {address}", run)
            self._workers.add(address)
            await run(_accept_calls, self._operation, self._joined)
            if self._joined:
                self._check_kernels(address, await run(blas_kernels))
                await self._check_route(address)

    def _check_kernels(self, address: str, kernels: set[str]) -> None:
        if unseen := kernels - self._kernels:
            self._kernels |= unseen
            log.warning(
                f"the worker at {address} computes for another kind of processor "
                f"({', '.join(sorted(unseen))}), so the last bits may differ from a local run's"
            )

    async def _check_route(self, address: str) -> None:
        """If a worker is out of reach, have the results of tasks come through the scheduler."""
        if self._client.direct_to_workers and not await self.dialer.is_direct(address):
            if self._client.direct_to_workers:  # Another check may have ended meanwhile.
                log.info("workers are reached through the scheduler, which is slower")
            self._client.direct_to_workers = False

    async def remove(self) -> None:
        """From the processes that still answer."""
        call = internals.remove_handler, self._operation
        with contextlib.suppress(*internals.NO_ANSWER):
            async with asyncio.timeout(FAREWELL_SECONDS):
                await self._client.run_on_scheduler(*call)
                present = [one for one in await self._client.nthreads() if one in self._workers]
                await self._client.run(*call, workers=present, on_error="ignore")


async def _check_version(who: str, run: Callable[..., Awaitable[Any]]) -> None:
    try:
        # A function of Python's own, so that a process with any dharm, or none, can run it.
        version = await run(pkgutil.resolve_name, "dharm.version:__version__")
    except ImportError as error:
        version = f"none that works ({error})"
    except ValueError as error:  # Dask's answer if its settings list the call in blocked-handlers.
        raise DharmError(f"{who} refuses to run a function: {error}") from error
    if version != __version__:
        raise DharmError(
            f"this is dharm {__version__}, and {who} has {version}; "
            "install the same version everywhere"
        )


def _accept_calls(operation: str, forwarded: bool, dask_worker: Worker) -> None:
    scheduler = internals.scheduler_address(dask_worker) if forwarded else None
    dialer = Dialer(operation, internals.connection_args(dask_worker), scheduler)
    threads = min(internals.thread_count(dask_worker), MOST_THREADS)

    async def serve(comm: Comm) -> None:
        try:
            comm = await dialer.answer(comm)
        except OSError:  # The caller has taken the other route.
            return
        from dharm.parallel import tree  # With the kernels, which not every job needs.

        await tree.serve(Link(comm, comm.peer_address, dialer.copies), dialer, threads)

    internals.add_handler(dask_worker, operation, serve)
