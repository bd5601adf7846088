"""Runs on a worker before any work: teaches it to serve links, and says which dharm it has.

The name of `enlist` never changes, so that a driver can ask a worker of any version.
"""

from typing import Any

from dharm.version import __version__


def enlist(dask_worker: Any) -> str:
    async def serve(comm: Any) -> None:
        from dharm.parallel import links, tree

        await tree.serve(links.Link(comm, comm.peer_address), dask_worker.connection_args)

    from dharm.parallel.links import OPERATION

    dask_worker.handlers[OPERATION] = serve
    return __version__
