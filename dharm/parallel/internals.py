"""All that dharm needs of Dask and that Dask does not document. An upgrade may move any of it.

Dask's scheduler and workers serve HTTP to anyone, even with TLS on and the dashboard off: logs,
task names and a proxy to other ports. The two classes here do not. `dask worker` takes the one
through `--worker-class`; `dask scheduler` has no such option, and takes `no_http` as `--preload`.
"""

import contextlib
import copy
import functools
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeAlias

import dask
import distributed
from distributed.comm import Comm
from distributed.comm.tcp import TCP
from distributed.protocol import dask_serialize
from tornado.iostream import IOStream

Server: TypeAlias = distributed.Worker | distributed.Scheduler

# What a call raises if its peer is gone. The last two come from a client that has closed.
NO_ANSWER = (OSError, AttributeError, RuntimeError)

_LOG_SOURCES = ("distributed", "tornado")
# The loggers that may have handlers for those: the root, and the ones that Dask sets up.
_LOGGERS = ("", *_LOG_SOURCES, "distributed.client", "distributed.gc", "tornado.application")


class Scheduler(distributed.Scheduler):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Open no port."""


class Worker(distributed.Worker):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Open no port."""


def disable_scheduler_http() -> None:
    """Make every scheduler of this process do as `Scheduler` does."""
    setattr(distributed.Scheduler, "start_http_server", Scheduler.start_http_server)  # noqa: B010


def default_settings() -> dict[str, Any]:
    """A copy of the `distributed` section of Dask's configuration, without the user's changes."""
    return dict(copy.deepcopy(dask.config.merge(*dask.config.defaults)["distributed"]))


def is_connected(client: distributed.Client) -> bool:
    return bool(client.status == "running")


def is_stalled(dask_worker: distributed.Worker) -> bool:
    """Whether a worker is paused for want of memory, with no task running that may free some."""
    return dask_worker.status.name == "paused" and not dask_worker.state.executing_count


async def memory_limits(client: distributed.Client) -> dict[str, int | None]:
    """Of every worker. `scheduler_info` lists only a few, in some versions."""
    workers = (await client.scheduler.identity())["workers"]  # type: ignore[union-attr]
    return {address: worker["memory_limit"] for address, worker in workers.items()}


def has_waiting_tasks(worker: distributed.Worker) -> bool:
    """Whether a task is ready to run on a worker, and lacks a thread."""
    return bool(worker.state.ready or worker.state.constrained)


def thread_count(worker: distributed.Worker) -> int:
    return int(worker.state.nthreads)


def has_worker(scheduler: distributed.Scheduler, address: str) -> bool:
    return address in scheduler.workers


def scheduler_address(node: distributed.Client | distributed.Worker) -> str:
    """Where a client or a worker reaches its scheduler, which may be at a proxy or a tunnel."""
    return str(node.scheduler.address)


def connection_args(node: distributed.Client | Server) -> dict[str, Any]:
    """The security settings with which a client, a worker or a scheduler connects to others."""
    return node.connection_args


def value_of_key(client: distributed.Client, key: Any) -> Any:
    """The result of a task that another client has started, and still holds."""
    # A client hears only of its own tasks, so it must submit one to reach the value.
    return client.submit(_same, distributed.Future(key, client), pure=False).result()


def _same(value: Any) -> Any:
    return value


def add_handler(server: Server, operation: str, handler: Callable[..., Awaitable[None]]) -> None:
    """Make a server answer `call_handler`. The handler's first parameter must be named `comm`."""
    server.handlers[operation] = handler


def remove_handler(operation: str, dask_worker: Server) -> None:
    """Undo `add_handler`. To a function that it runs, a scheduler too is `dask_worker`."""
    dask_worker.handlers.pop(operation, None)


async def call_handler(comm: Comm, operation: str, **arguments: Any) -> None:
    """Give a new connection over to a server's handler, and have it closed when that returns."""
    await comm.write({"op": operation, "reply": False, "close": True, **arguments})


def without_tls(comm: Any) -> Comm:
    """The TCP connection under a TLS one, which must have nothing in flight and is then closed."""
    bare = socket.socket(fileno=os.dup(comm.stream.socket.fileno()))
    stream = IOStream(bare, max_buffer_size=comm.stream.max_buffer_size)
    plain = TCP(stream, comm.local_address, comm.peer_address)
    plain.handshake_options = comm.handshake_options
    comm.abort()
    return plain


@functools.cache
def keep_fill_values() -> None:
    """Make this process send `sparse` arrays with their fill values, which any receiver can read.

    Dask's own serializer drops the fill value, so a sum, which is all fill, would arrive as 0.
    """
    import sparse

    plain = dask_serialize.dispatch(sparse.COO)

    def serialize(array: Any) -> Any:
        if array.fill_value != 0:
            raise NotImplementedError  # Dask's signal to try its next serializer
        return plain(array)

    dask_serialize.register(sparse.COO, serialize)


@contextlib.contextmanager
def muted(thread: int | None = None) -> Iterator[None]:
    """Drop what Dask logs, or only what it logs in one thread, unless somebody is debugging it.

    dharm reports each fault itself, once and in plain words.
    """

    def passes(record: logging.LogRecord) -> bool:
        return not record.name.startswith(_LOG_SOURCES) or thread not in (None, record.thread)

    debugging = logging.getLogger("distributed").isEnabledFor(logging.DEBUG)
    handlers = {one for name in _LOGGERS for one in logging.getLogger(name).handlers}
    with contextlib.ExitStack() as stack:
        for handler in () if debugging else handlers:
            handler.addFilter(passes)
            stack.callback(handler.removeFilter, passes)
        yield
