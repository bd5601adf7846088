"""Values that are computed on the workers and stay there, for other workers to fetch."""

import concurrent.futures
from collections.abc import Callable, Sequence
from typing import Any

import distributed

from dharm.errors import DharmError
from dharm.parallel import internals
from dharm.parallel.cluster import Cluster
from dharm.parallel.links import POLL_SECONDS


class Held:
    """Call it within a task to get the value. It lasts while the client keeps this object."""

    def __init__(self, future: distributed.Future) -> None:
        self._future, self._key = future, future.key

    def __getstate__(self) -> dict[str, Any]:
        return {"_key": self._key}

    def __call__(self) -> Any:
        # This gives up the worker's thread meanwhile, which the value may need to be computed.
        with distributed.worker_client() as client:
            return internals.value_of_key(client, self._key)


def can_compute(cluster: Cluster, collection: Any) -> bool:
    """False if some of a Dask collection was persisted on another cluster."""
    owners = {future.client for future in distributed.futures_of(collection)}
    own = cluster.client.scheduler_info()["id"]
    return all(owner is not None and owner.scheduler_info()["id"] == own for owner in owners)


def compute(cluster: Cluster, tasks: Sequence[Any]) -> list[Held]:
    """Start some `dask.delayed` tasks."""
    return [Held(future) for future in cluster.client.compute(list(tasks))]


def derive(cluster: Cluster, function: Callable[..., Any], held: list[Held], *rest: Any) -> Held:
    """Start `function(values, *rest)` where the values lie."""
    futures = [one._future for one in held]
    return Held(cluster.client.submit(function, futures, *rest, pure=False))


def fetch(cluster: Cluster, held: Held) -> Any:
    """Bring a value to the client."""
    fetching = cluster.start(_value_of(held._future))
    try:
        while not concurrent.futures.wait([fetching], POLL_SECONDS).done:
            cluster.workers()  # Replaces dead workers, and fails if there can be none.
        return fetching.result()
    except concurrent.futures.CancelledError as error:
        raise cluster.scheduler_gone() from error
    except distributed.KilledWorker as error:
        raise DharmError(
            "workers keep being lost over one chunk of the array; they may be short of memory, "
            "so try smaller chunks"
        ) from error
    finally:
        fetching.cancel()


async def _value_of(future: distributed.Future) -> Any:
    return await future
