"""Connect to an existing Dask cluster, with a clear error for each way in which that fails."""

import contextlib
import json
import threading
from collections.abc import Iterator
from pathlib import Path

from distributed import Client, Security
from distributed.comm import parse_address

from dharm.errors import DharmError, InputError
from dharm.parallel.internals import muted
from dharm.parallel.links import comm_timeout

CONNECT_SECONDS = 15
LEAST_TIMEOUT = 11


def check_timeout() -> None:
    if comm_timeout() < LEAST_TIMEOUT:
        raise InputError(f"Dask needs distributed.comm.timeouts.tcp to be {LEAST_TIMEOUT}s or more")


@contextlib.contextmanager
def join(scheduler: str) -> Iterator[Client]:
    """A client of an existing cluster. Only its own thread's log is muted, not a scheduler's."""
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
        _check_tls(json.loads(Path(scheduler).read_text())["address"] if in_file else scheduler)
        return Client(
            address=None if in_file else scheduler,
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
