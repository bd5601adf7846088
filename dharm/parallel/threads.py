"""How many threads compute: one for BLAS, and a few for a worker inside the driver's process."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

from dharm.parallel.placement import usable_cores

MOST_THREADS = 3  # The kernels release the GIL, but more threads would only wait for it.

_lock = threading.Lock()
_limits: list[Any] = []  # One for each `single_threaded` that is in force, in any thread.


def spare_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread: it rounds differently on several, and workers fill the cores.

    The limit is the whole process's, so it lasts until the last of a worker's tasks has left.
    """
    with _lock:
        _limits.append(_thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:  # Only the first limit knows the number of threads from before.
            _limits.pop().restore_original_limits()
