"""How many threads compute: one for BLAS, and a few for a worker inside the driver's process."""

import contextlib
import functools
from typing import Any

from threadpoolctl import ThreadpoolController

from dharm.parallel.placement import usable_cores

MOST_THREADS = 3  # The kernels release the GIL, but more threads would only wait for it.


def spare_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded() -> contextlib.AbstractContextManager[Any]:
    """Limit BLAS to one thread: it rounds differently on several, and workers fill the cores."""
    return _thread_pools().limit(limits=1, user_api="blas")
