"""A Dask cluster on this machine, which only the run that started it can enter.

Its ports are on loopback and demand a secret, which workers get on their standard input.

Workers are started as `python -m dharm.parallel.local`, not through `multiprocessing`, which would
import the caller's script again and so require a `__main__` guard of every program using dharm.
"""

import asyncio
import contextlib
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import dask
from distributed import Client, SpecCluster

from dharm.errors import DharmError
from dharm.parallel.internals import Scheduler, Worker, default_settings, muted
from dharm.parallel.keys import LocalSecurity, new_secret
from dharm.system.drafts import temporary_folder
from dharm.system.startup import importing, keep_pandas_from_arrow, spare_the_collector

LOOPBACK = "127.0.0.1"
START_SECONDS = 120.0
REPLACEMENTS = 3  # For each worker process.
SETTINGS = {
    "distributed.comm.compression": False,
    # Sampling the workers' stacks and polling the event loop cost CPU time that nobody reads.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # Otherwise the scheduler keeps its last thousand messages to each worker, arguments and all.
    "distributed.admin.low-level-log-length": 0,
    "distributed.scheduler.active-memory-manager.start": False,
    # These routes import bokeh and prometheus where they are installed.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
SINGLE_THREADED = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


def _own_settings(scratch: str) -> dask.config.set:
    """Dask's defaults, and then `SETTINGS`, in place of what the user has set for other clusters.

    An idle timeout, a worker's lifetime or a blocked handler would end the run, and a preload or a
    contact address could open it to others. The user's timeouts for connections still hold.
    """
    defaults = default_settings()
    parts = ("scheduler", "worker", "client", "deploy", "admin")
    plain = {f"distributed.{part}": defaults[part] for part in parts}
    return dask.config.set({**plain, **SETTINGS, "temporary-directory": scratch})


class WorkerProcesses:
    """Keeps a number of worker processes running."""

    def __init__(self, address: str, scratch: str, secret: str, count: int) -> None:
        self._secret = secret
        self._command = [sys.executable, "-P", "-m", __name__, address, scratch]
        self._children = [self._spawn() for _ in range(count)]
        self._replacements = REPLACEMENTS * count

    def _spawn(self) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={**os.environ, **SINGLE_THREADED, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C reaches the driver alone, which stops its workers.
        )
        assert child.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # It died at once, as `replace_dead` will see.
            start = [self._secret, "pandas" in sys.modules]  # Else no task can bring a frame.
            child.stdin.write(json.dumps(start).encode() + b"\n")
        return child

    def await_start(self, client: Client) -> None:
        deadline = time.monotonic() + START_SECONDS
        while len(client.nthreads()) < len(self._children):
            self.replace_dead()
            if time.monotonic() > deadline:
                raise DharmError(f"the worker processes did not start in {START_SECONDS:.0f} s")
            time.sleep(0.05)

    def replace_dead(self) -> None:
        for k, child in enumerate(self._children):
            if child.poll() is None:
                continue
            if not self._replacements:
                raise DharmError(
                    f"worker processes keep dying, the last with status {child.returncode}; "
                    "the machine may be out of memory"
                )
            _end(child)
            self._replacements -= 1
            self._children[k] = self._spawn()

    def close(self) -> None:
        for child in self._children:
            _end(child)


def _end(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.kill()  # A worker holds nothing that the store and the driver do not.


@contextlib.contextmanager
def local_cluster(processes: int) -> Iterator[tuple[Client, WorkerProcesses]]:
    """A new cluster of `processes` workers."""
    with contextlib.ExitStack() as stack:
        scratch = str(stack.enter_context(temporary_folder()))
        stack.enter_context(muted())
        stack.enter_context(_own_settings(scratch))
        secret = new_secret()
        security = LocalSecurity(secret)
        place = {"protocol": "tls://", "host": LOOPBACK, "port": 0}
        options = {**place, "security": security, "dashboard": False}
        cluster = stack.enter_context(
            SpecCluster({}, {"cls": Scheduler, "options": options}, security=security)
        )
        workers = WorkerProcesses(cluster.scheduler_address, scratch, secret, processes)
        stack.callback(workers.close)
        client = stack.enter_context(Client(cluster, set_as_default=False, direct_to_workers=True))
        workers.await_start(client)
        yield client, workers


def _exit_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however the parent ends."""
    os.read(0, 1)
    os._exit(0)


async def _serve(address: str, scratch: str, secret: str) -> None:
    with _own_settings(scratch):
        options: dict[str, Any] = {"nthreads": 1, "memory_limit": 0, "host": LOOPBACK}
        async with Worker(address, security=LocalSecurity(secret), **options) as worker:
            await worker.finished()


def _main(address: str, scratch: str) -> None:
    spare_the_collector()
    # There is no line if the parent has died.
    secret, uses_pandas = json.loads(sys.stdin.readline() or sys.exit())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if not uses_pandas:
        with importing():
            keep_pandas_from_arrow()
    logging.disable(logging.ERROR)  # Errors travel to the driver, which reports them once.
    asyncio.run(_serve(address, scratch, secret))


if __name__ == "__main__":
    _main(*sys.argv[1:])
