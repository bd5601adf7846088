"""How many threads compute: one for BLAS, and a few for a worker inside the driver's process."""

import contextlib
import functools
import threading

from threadpoolctl import ThreadpoolController

from dharm.parallel.placement import usable_cores

MOST_THREADS = 3  # The kernels release the GIL, but more threads would only wait for it.


def spare_threads() -> int:
    return min(usable_cores(), MOST_THREADS)


class _BlasLimit:
    """The limit is the whole process's, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, contextlib.ExitStack()

    @functools.cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


_BLAS_LIMIT = _BlasLimit()


def single_threaded() -> contextlib.AbstractContextManager[None]:
    """BLAS rounds differently on several threads, and workers already fill the cores."""
    return _BLAS_LIMIT
