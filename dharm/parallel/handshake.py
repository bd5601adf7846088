"""What a driver has a worker run outside of tasks.

The name of `handshake` never changes, so that a driver can ask a worker of any version.
"""

from typing import Any

from dharm.version import __version__


def handshake(dask_worker: Any) -> str:
    """Before any work: teach it to serve links, and say which dharm it has."""

    async def serve(comm: Any, plain: bool) -> None:
        from dharm.parallel import links, tree

        await tree.serve(await links.Link.accept(comm, plain), dask_worker.connection_args)

    from dharm.parallel.links import OPERATION

    dask_worker.handlers[OPERATION] = serve
    return __version__


def is_stalled(dask_worker: Any) -> bool:
    return dask_worker.status.name == "paused" and not dask_worker.state.executing_count
