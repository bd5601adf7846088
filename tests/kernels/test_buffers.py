import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dharm.kernels.buffers import LINE, Recycler, aligned_empty, aligned_zeros
from dharm.kernels.rows import take_rows

WIDTH = 256  # So a row takes 1 kB.
# Each of these asks for a matrix of so many rows, and may first let go of an earlier one.
REQUESTS = st.lists(st.tuples(st.integers(1, 500), st.integers(0, 3)), max_size=40)


def borrow(recycler, requests, mark):
    held = {}
    with recycler.in_use():
        for number, (rows, place) in enumerate(requests, mark):
            held.pop(place, None)
            matrix = aligned_zeros(rows, WIDTH)
            assert matrix.shape == (rows, WIDTH)
            assert matrix.ctypes.data % LINE == 0
            assert not matrix.any()
            matrix[:] = number
            held[place] = number, memoryview(matrix[::-1].T)  # Only a view of a view is left.
            del matrix
            assert all((np.asarray(view) == own).all() for own, view in held.values())


@given(REQUESTS, REQUESTS)
def test_no_memory_is_lent_again_while_anything_refers_to_it(first, second):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(borrow, [Recycler()] * 2, [first, second], [1, 100]))


def test_like_work_takes_no_new_memory_and_growing_work_does_not_hoard():
    table, every = np.ones((4000, WIDTH), np.float32), np.arange(4000, dtype=np.int32)
    take_rows(table, every)  # Loads the kernel.
    tracemalloc.start()
    try:
        with Recycler().in_use():
            for rows in range(100, 4001, 100):
                take_rows(table, every[:rows])
            kept = tracemalloc.get_traced_memory()[0]
            tracemalloc.reset_peak()
            for rows in (3900, 4000, 3500):
                aligned_empty(rows, WIDTH)
            peak = tracemalloc.get_traced_memory()[1]
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert table.nbytes < kept < 1.5 * table.nbytes
    assert peak - kept < 0.1 * table.nbytes
    assert left < 0.1 * table.nbytes
