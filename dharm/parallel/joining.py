"""Connect to an existing Dask cluster, with a clear error for each way in which that fails."""

import asyncio
import contextlib
import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from distributed import Client, Security
from distributed.comm import parse_address

from dharm.errors import DharmError, InputError
from dharm.parallel.internals import is_connected, muted, scheduler_address
from dharm.parallel.links import comm_timeout
from dharm.parallel.placement import SecuredAddress

CONNECT_SECONDS = 15
LEAST_TIMEOUT = 11


def check_timeout() -> None:
    if comm_timeout() < LEAST_TIMEOUT:
        raise InputError(f"Dask needs distributed.comm.timeouts.tcp to be {LEAST_TIMEOUT}s or more")


def address_of(given: Any) -> SecuredAddress:
    """Where the scheduler of a user's client or cluster is, and the keys to it."""
    kind, is_client = type(given).__name__, isinstance(given, Client)
    if not (is_client or "scheduler_address" in dir(given)):
        raise InputError(
            f"--scheduler must be an address, a scheduler file, a Dask Client or a cluster, "
            f"not of the type {kind}"
        )
    if getattr(given, "asynchronous", False) and _in_event_loop():
        raise InputError(
            f"dharm would block the event loop of this asynchronous {kind}; call it in a thread, "
            "as in `await asyncio.to_thread(dharm.train, corpus, scheduler=client)`"
        )
    if not (is_connected(given) if is_client else _is_running(given)):
        raise InputError(f"the {kind} given as --scheduler is closed, or has not started")
    address = SecuredAddress(scheduler_address(given) if is_client else given.scheduler_address)
    address.security = getattr(given, "security", None)
    return address


def _in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _is_running(cluster: Any) -> bool:
    status = getattr(cluster, "status", "running")  # Dask has an enum, and Dask Gateway a string.
    return getattr(status, "name", status) == "running"


@contextlib.contextmanager
def join(scheduler: str) -> Iterator[Client]:
    """A new client of an existing cluster, so that the user's keeps its tasks and its event loop.

    Only its own thread's log is muted, not a scheduler's.
    """
    client = _connect(scheduler)
    with muted(client.sync(_thread)), client:
        yield client


async def _thread() -> int:
    return threading.get_ident()


def _connect(scheduler: str) -> Client:
    in_file = scheduler.endswith(".json")
    if in_file and not Path(scheduler).is_file():
        raise InputError(f"--scheduler: there is no scheduler file {scheduler}")
    try:
        address = json.loads(Path(scheduler).read_text())["address"] if in_file else str(scheduler)
        security = scheduler.security if isinstance(scheduler, SecuredAddress) else None
        if security is None:
            _check_tls(address)
        return Client(
            address=None if in_file else address,
            security=security,
            scheduler_file=scheduler if in_file else None,
            timeout=CONNECT_SECONDS,
            set_as_default=False,
            direct_to_workers=True,
        )
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"--scheduler {scheduler}: {error}; write HOST:PORT") from error
    except OSError as error:
        raise DharmError(
            f"no Dask scheduler answered at {scheduler} in {CONNECT_SECONDS} s; "
            "check the address, that `dask scheduler` is running, and that both ends have the "
            "same TLS settings (DASK_CONFIG)"
        ) from error


def _check_tls(address: str) -> None:
    """Refuse TLS settings that do not fit the address. Dask would give a traceback, and hang."""
    encrypted = parse_address(address)[0] in ("tls", "wss")
    try:
        settings = Security().get_connection_args("client")
    except OSError as error:
        raise InputError(
            f"the TLS files that Dask's settings name cannot be used: {error}; "
            "check distributed.comm.tls"
        ) from error
    if encrypted and settings["ssl_context"] is None:
        raise InputError(
            f"the scheduler at {address} needs a TLS certificate; "
            "name the folder of the cluster's certificates in DASK_CONFIG"
        )
    if settings["require_encryption"] and not encrypted:
        raise InputError(
            f"--scheduler {address}: Dask's settings require TLS; write tls://HOST:PORT"
        )
