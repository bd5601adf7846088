"""Memory for the kernels' matrices: aligned, and used again from one chunk to the next.

Fresh memory costs a page fault for every 4 kB, and `malloc` hands large blocks straight back to the
system. Under Dask's nanny it does so from 128 kB up, which would slow every step by a half.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

LINE = 64  # Bytes. A vector across two cache lines is stored at half speed.
SMALLEST_KEPT = 2**16
LARGEST_KEPT = 2**26  # Larger ones would crowd a worker that has little memory.

Bytes = NDArray[np.uint8]


class Recycler:
    """Lends blocks, and has each back once no array refers to it. Threads may share one."""

    def __init__(self) -> None:
        self._idle: list[Bytes] = []  # A block may come back at any moment, in any thread.
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Meanwhile, this thread's aligned matrices come from here.

        Await nothing meanwhile: the event loop's handles would keep the idle blocks alive.
        """
        token = _recycler.set(self)
        try:
            yield
        finally:
            _recycler.reset(token)

    def lend(self, size: int) -> Bytes:
        block = self._block(size)
        # Through a memoryview, so that views of the loan refer to it and not to the block.
        loan = np.frombuffer(block.data, np.uint8, size)
        weakref.finalize(loan, self._idle.append, block)
        return loan

    def _block(self, size: int) -> Bytes:
        with self._lock:
            sizes = [len(block) for block in self._idle.copy()]
            if fitting := [held for held in sizes if size <= held <= 2 * size]:
                return self._idle.pop(sizes.index(min(fitting)))
            # The work may have outgrown the smaller ones. Kept, they would pile up.
            self._idle[: len(sizes)] = [b for b in self._idle[: len(sizes)] if len(b) > 2 * size]
        return np.empty(size + size // 8, np.uint8)  # The next chunk's may be a little larger.


_recycler: ContextVar[Recycler | None] = ContextVar("recycler", default=None)


def aligned_zeros(rows: int, width: int, dtype: type = np.float32) -> Any:
    return _aligned(rows, width, dtype, zeroed=True)


def aligned_empty(rows: int, width: int, dtype: type = np.float32) -> Any:
    return _aligned(rows, width, dtype, zeroed=False)


def _aligned(rows: int, width: int, dtype: type, zeroed: bool) -> Any:
    size = rows * width * np.dtype(dtype).itemsize
    if (recycler := _recycler.get()) and SMALLEST_KEPT <= size <= LARGEST_KEPT:
        raw = recycler.lend(size + LINE)
        if zeroed:
            raw.fill(0)
    else:
        raw = (np.zeros if zeroed else np.empty)(size + LINE, np.uint8)
    start = -raw.ctypes.data % LINE
    return raw[start : start + size].view(dtype).reshape(rows, width)
