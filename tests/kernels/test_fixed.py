import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.errors import DivergenceError
from dharm.kernels.fixed import UNIT, Accumulator
from dharm.parallel.worker import Merger, WorkerSum

EVERY = np.arange(12, dtype=np.int32)


def summed(chunks):
    total = Accumulator(12, 8)
    for positions, values in chunks:
        total.add_floats(values, positions)
    return total.result()


@given(st.integers(0, 10_000), st.integers(1, 19), st.sampled_from([0, 3, 8]))
def test_a_sum_is_exact_however_its_terms_are_grouped(seed, cut, largest):
    rng = np.random.default_rng(seed)
    sizes = 10.0 ** rng.integers(-5, largest, (20, 5, 1))
    terms = (rng.uniform(-1, 3, (20, 5, 8)) * sizes).astype(np.float32)
    chunks = [(rng.permutation(EVERY)[:5], values) for values in terms]
    exact = np.zeros((12, 8), np.int64)
    for positions, values in chunks:
        exact[positions] += np.rint(values.astype(float) / UNIT).astype(np.int64)
    expected = (exact.astype(np.float32) * np.float32(UNIT)).tobytes()
    merger = Merger([EVERY] * 3, 12)
    for worker, part in enumerate([summed(chunks[cut:]), None, summed(chunks[:cut])]):
        merger.add(worker, WorkerSum(part, [], 0, 0))
    nested = merger.result().sum
    assert summed(chunks).into_floats().tobytes() == nested.into_floats().tobytes() == expected


def test_only_rows_that_need_them_get_64_bits():
    values = np.ones((12, 8), np.float32)
    values[7] = 5000
    assert summed([(EVERY, values)]).wide_rows.tolist() == [7]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e12])
def test_a_sum_out_of_range_is_divergence(bad):
    values = np.zeros((12, 8), np.float32)
    values[1, 5] = bad
    with pytest.raises(DivergenceError):
        summed([(EVERY, values)])
