"""A connection to a Dask worker, made with Dask's own transport and security settings.

A task through the scheduler costs some twenty milliseconds, and a training step may take five. An
actor is quick, but outlives no fault: it blocks its worker from retiring, and a failed call can
hang. So each job talks to its workers over links of its own. All that a worker holds for the job
belongs to the link, and is freed when the link closes, however the driver ended.
"""

import asyncio
import contextlib
import copy
from typing import TYPE_CHECKING, Any, Protocol

from dharm.errors import DharmError

if TYPE_CHECKING:  # A run with only the `in_process` worker never imports `distributed`.
    from distributed.comm import Comm

OWN_ADDRESS = "inproc://driver"  # Of the worker inside the driver's process.
MOST_ATTEMPTS = 8  # At one step or task, while workers are being lost.
HEARTBEAT_SECONDS = 1.0
POLL_SECONDS = 2.0  # How often a driver asks the scheduler which workers there are.


class WorkerLost(Exception):
    """A worker died, froze, left or cannot be reached. Its arguments are its address and why."""


class Unreachable(WorkerLost):
    """No link to a worker could be opened, so the work is not to blame."""


class Opaque:
    """Hides a value from Dask, which would search plain containers for collections and keys."""

    def __init__(self, content: Any) -> None:
        self.content = content


def comm_timeout() -> float:
    """Seconds of silence after which a peer counts as lost."""
    import dask
    from dask.utils import parse_timedelta

    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp")))


class Link:
    """One end of a connection. An exception that is sent is raised where it is received."""

    def __init__(self, comm: "Comm", address: str, copies: bool = False) -> None:
        """`copies` is for a connection that would pass objects themselves, and must not."""
        self._comm = comm
        self._address = address
        self._writing = asyncio.Lock()
        self._copies = copies

    @property
    def in_process(self) -> bool:
        return self._address.startswith("inproc://")

    async def send(self, content: Any) -> None:
        from distributed.protocol import to_serialize

        body = Opaque(content)
        await self._write({"body": to_serialize(copy.deepcopy(body) if self._copies else body)})

    async def heartbeat(self) -> None:
        """Show, until cancelled, that this end is busy and not frozen."""
        with contextlib.suppress(WorkerLost):
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await asyncio.shield(self._write({}))

    async def _write(self, message: dict[str, Any]) -> None:
        try:
            async with self._writing:
                await self._comm.write(message, on_error="raise")
        except OSError as error:
            raise WorkerLost(self._address, "its connection closed") from error

    async def receive(self, wait_forever: bool = False) -> Any:
        """The next message. Unless `wait_forever`, long silence means that the peer is lost."""
        message: dict[str, Any] = {}
        try:
            while "body" not in message:
                async with asyncio.timeout(None if wait_forever else comm_timeout()):
                    message = await self._comm.read()
        except TimeoutError as error:
            raise WorkerLost(self._address, f"it was silent for {comm_timeout():g} s") from error
        except OSError as error:
            raise WorkerLost(self._address, "its connection closed") from error
        except Exception as error:
            raise DharmError(f"a message from {self._address} cannot be read: {error}") from error
        if isinstance(message["body"].content, Exception):
            raise message["body"].content
        return message["body"].content

    def close(self) -> None:
        self._comm.abort()


class Caller(Protocol):
    """What opens links to a job's workers."""

    async def link(self, address: str) -> Link:
        """Raises `Unreachable` if the worker does not answer."""
