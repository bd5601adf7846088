"""Refuse work on a model that cannot fit in memory, before a process is killed over it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from dharm.errors import InputError
from dharm.parallel.cluster import Cluster
from dharm.system.memory import memory_limit

PROCESS = 0.5e9  # Bytes of libraries, open pools and a step's rows, at the default batch.
PAUSE = 0.8  # The share of its limit at which Dask pauses a worker.
SMALL = 1e8  # Bytes of a model that is never the reason why memory runs out.


class Need(NamedTuple):
    """Bytes that grow with the model, in the driver and in each worker."""

    driver: float
    worker: float


def check_memory(cluster: Cluster, need: Need, what: str, smaller: Callable[[float], str]) -> None:
    """`smaller` says how to cut the need to a share of itself."""
    if sum(need) < SMALL:
        return
    # A worker within the driver's process shares its tables.
    workers = 0 if cluster.remote or cluster.in_process else len(cluster.workers())
    fixed, growing = PROCESS * (1 + workers), need.driver + workers * need.worker
    if fixed + growing > (limit := memory_limit()):
        ways = [smaller((limit - fixed) / growing)] if limit > fixed else []
        if (fewer := int((limit - PROCESS - need.driver) // (PROCESS + need.worker))) > 0:
            ways.insert(0, f"pass --workers {fewer}")
        raise InputError(
            f"{what} needs about {_size(fixed + growing)} of memory"
            + (f" with {workers} local worker{'s' * (workers > 1)}" if workers else "")
            + f", and the limit here is {_size(limit)}; {', or '.join(ways) or 'raise it'}"
        )
    if cluster.remote:
        _check_workers(cluster, need.worker, what, smaller)


def _check_workers(
    cluster: Cluster, need: float, what: str, smaller: Callable[[float], str]
) -> None:
    from dharm.parallel.internals import memory_limits

    addresses, limits = cluster.workers(), cluster.run(memory_limits(cluster.client))
    limit, address = min((limits.get(address) or math.inf, address) for address in addresses)
    if (room := PAUSE * limit - PROCESS) < need:
        raise InputError(
            f"{what} needs workers with a --memory-limit of {_size((PROCESS + need) / PAUSE)}, "
            f"and the one at {address} has {_size(limit)}; raise it"
            + (f", or {smaller(room / need)}" if room > 0 else "")
        )


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
