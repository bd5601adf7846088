"""Refuse work on a model that cannot fit in memory, before a process is killed over it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from dharm.errors import InputError
from dharm.parallel.cluster import Cluster
from dharm.system.memory import memory_limit

PROCESS = 0.65e9  # Bytes of libraries and open pools, at the default batch.
USABLE = 0.95  # The share of its limit at which Dask kills a worker.
SMALL = 1e8  # Bytes of a model that is never the reason why memory runs out.


class Need(NamedTuple):
    """In bytes."""

    driver: float  # in proportion to the model
    worker: float  # the same, in each worker
    process: float = PROCESS  # what the driver and each worker need beside that


def check_memory(cluster: Cluster, need: Need, what: str, smaller: Callable[[float], str]) -> None:
    """`smaller` says how to cut the need to a share of itself."""
    if need.driver + need.worker < SMALL:
        return
    # A worker within the driver's process shares its tables.
    workers = 0 if cluster.remote or cluster.in_process else len(cluster.workers())
    fixed, growing = need.process * (1 + workers), need.driver + workers * need.worker
    if fixed + growing > (limit := memory_limit()):
        ways = [smaller((limit - fixed) / growing)] if limit > fixed else []
        if (fewer := int((limit - need.process - need.driver) // (need.process + need.worker))) > 0:
            ways.insert(0, f"pass --workers {fewer}")
        raise InputError(
            f"{what} needs about {_size(fixed + growing)} of memory"
            + (f" with {workers} local worker{'s' * (workers > 1)}" if workers else "")
            + f", and the limit here is {_size(limit)}; {', or '.join(ways) or 'raise it'}"
        )
    if cluster.remote:
        _check_workers(cluster, need, what, smaller)


def _check_workers(
    cluster: Cluster, need: Need, what: str, smaller: Callable[[float], str]
) -> None:
    from dharm.parallel.internals import memory_limits

    addresses, limits = cluster.workers(), cluster.run(memory_limits(cluster.client))
    limit, address = min((limits.get(address) or math.inf, address) for address in addresses)
    if (room := USABLE * limit - need.process) < need.worker:
        enough = math.ceil((need.process + need.worker) / USABLE / 1e8) * 1e8
        raise InputError(
            f"{what} needs workers with a --memory-limit of {_size(enough)}, "
            f"and the one at {address} has {_size(limit)}; raise it"
            + (f", or {smaller(room / need.worker)}" if room > 0 else "")
        )


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
