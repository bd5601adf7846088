"""What dharm needs of Dask that Dask has no public name for.

Dask's scheduler and workers serve HTTP to anyone, even with TLS on and the dashboard off: logs,
task names and a proxy to other ports. The two classes here do not. `dask worker` takes the one
through `--worker-class`; `dask scheduler` has no such option, and takes this module as `--preload`.
"""

import os
import socket
from typing import Any

import distributed
from distributed.comm import Comm
from distributed.comm.tcp import TCP
from tornado.iostream import IOStream


class Scheduler(distributed.Scheduler):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Open no port."""


class Worker(distributed.Worker):
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Open no port."""


def dask_setup(scheduler: distributed.Scheduler) -> None:
    """Close the HTTP port of a scheduler that is starting."""
    scheduler.services.pop("dashboard").stop()


def without_tls(comm: Any) -> Comm:
    """The TCP connection under a TLS one, which must have nothing in flight and is then closed."""
    bare = socket.socket(fileno=os.dup(comm.stream.socket.fileno()))
    stream = IOStream(bare, max_buffer_size=comm.stream.max_buffer_size)
    plain = TCP(stream, comm.local_address, comm.peer_address)
    plain.handshake_options = comm.handshake_options
    comm.abort()
    return plain
