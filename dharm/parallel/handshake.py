"""The first thing that a driver has each worker run.

This function's name and module never change, so that a driver can ask a worker of any version.
"""

from typing import Any

from dharm.version import __version__


def handshake(dask_worker: Any) -> str:
    """Make the worker accept links, and return the version of dharm that it has."""
    from dharm.parallel import internals, links

    async def serve(comm: Any, plain: bool) -> None:
        from dharm.parallel import tree

        link = await links.Link.accept(comm, plain)
        await tree.serve(link, internals.connection_args(dask_worker))

    internals.add_handler(dask_worker, links.OPERATION, serve)
    return __version__
