"""Show Dask that a job has work, though its steps are not tasks.

Dask goes by tasks alone when it starts workers, retires them, or shuts an idle cluster down. So:

- Each worker of the job runs a *lease*: a short task that does nothing, gives way
  to any other, and is renewed while the job lasts.
- For the threads that the job lacks, *placeholders* wait for a resource that no worker has.

Both belong to the job's own client, so Dask forgets them when that closes, however the job ended.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

from distributed import Client, Future, get_worker

from dharm.parallel.internals import has_waiting_tasks, is_connected
from dharm.parallel.links import POLL_SECONDS

MOST_WANTED = 64  # Threads that a job asks for. It uses any others that are there.
NEVER = {"dharm-placeholder": 1}
# Dask takes an unknown task to last half a second, and starts a thread for five seconds of work.
PLACEHOLDERS_PER_THREAD = 10
LAST_IN_LINE = -(10**9)  # A priority.
GIVE_WAY_SECONDS = 0.02


async def show_demand(client: Client, wanted: int, fit: Callable[[], Mapping[str, int]]) -> None:
    """Ask for `wanted` threads until cancelled. `fit` gives those of each usable worker."""
    wanted = min(wanted, MOST_WANTED)
    placeholders: list[Future] = []
    while is_connected(client):
        threads = fit()
        _leases = [  # Dask keeps a task only while there is a future of it.
            client.submit(dharm_is_working, workers=[address], priority=LAST_IN_LINE, pure=False)
            for address in threads
        ]
        # A lease counts for about one thread, however many its worker has.
        short = sum(threads.values()) < wanted
        count = PLACEHOLDERS_PER_THREAD * (wanted - len(threads)) if short else 0
        placeholders = [one for one in placeholders if not one.done()][:count]
        if lacking := range(count - len(placeholders)):
            placeholders += client.map(dharm_wants_workers, lacking, resources=NEVER, pure=False)
        await asyncio.sleep(POLL_SECONDS)


async def dharm_is_working() -> None:
    """A lease, under the name that Dask's dashboard shows."""
    worker, end = get_worker(), time.monotonic() + 2 * POLL_SECONDS
    while time.monotonic() < end and not has_waiting_tasks(worker):
        await asyncio.sleep(GIVE_WAY_SECONDS)


def dharm_wants_workers(_: int) -> None:
    """A placeholder, which never runs."""
