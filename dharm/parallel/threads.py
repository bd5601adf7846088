"""How many threads compute: one for BLAS, and a few for a worker inside the driver's process."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController, threadpool_info

from dharm.parallel.placement import usable_cores

MOST_THREADS = 3  # The kernels release the GIL, but more threads would only wait for it.

_lock = threading.Lock()
_limits: list[Any] = []  # One for each thread that is within `single_threaded`.
_thread = threading.local()


def spare_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread: it rounds differently on several, and workers fill the cores.

    In most builds the limit is the whole process's, so it lasts until the last thread has left.
    """
    if getattr(_thread, "is_limited", False):
        yield
        return
    with _taking_over():
        _limits.append(_thread_pools().limit(limits=1, user_api="blas"))
    _thread.is_limited = True
    try:
        yield
    finally:
        _thread.is_limited = False
        with _taking_over():  # Only the first limit knows the number of threads from before.
            _limits.pop().restore_original_limits()


@contextlib.contextmanager
def _taking_over() -> Iterator[None]:
    """threadpoolctl silently ignores every thread but the one that has set a limit first."""
    with _lock:
        OpenBLASController.clear_controlling_thread(force=True)
        yield
        if not _limits:
            OpenBLASController.clear_controlling_thread()


def blas_kernels() -> set[str]:
    """The kind of processor that BLAS has chosen its kernels for. Each kind rounds differently."""
    import numpy  # noqa: F401  It loads the library.

    return {pool["architecture"] for pool in threadpool_info() if pool.get("architecture")}
