import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.kernels.fixed import ROOM, UNIT, FixedSum

EVERY = np.arange(12, dtype=np.int32)


def summed(chunks, units=0):
    total = FixedSum.zeros(12, 8)
    for positions, values in chunks:
        total.add_floats(values, positions, units)
    return total


def floats(total):
    out = np.empty((12, total.width), np.float32)
    total.write_floats(out)
    return out


def plainly_rounded(values, units):
    """In multiples of UNIT."""
    leading = np.abs(values[:, :units]).max(axis=1, initial=UNIT, keepdims=True)
    step = np.maximum(2.0 ** (np.frexp(leading)[1] - tuning.steps.gradient_bits), UNIT)
    return (np.rint(values / step) * step / UNIT).astype(np.int64)


@given(
    st.integers(0, 10_000), st.integers(1, 19), st.sampled_from([0, 3, 8]), st.sampled_from([0, 6])
)
def test_a_sum_is_exact_however_its_terms_are_grouped(seed, cut, largest, units):
    rng = np.random.default_rng(seed)
    sizes = 10.0 ** rng.integers(-7, largest, (20, 5, 1))
    terms = (rng.uniform(-1, 3, (20, 5, 8)) * sizes).astype(np.float32)
    chunks = [(rng.permutation(EVERY)[:5], values) for values in terms]
    exact = np.zeros((12, 8), np.int64)
    for positions, values in chunks:
        exact[positions] += plainly_rounded(values, units)
    nested = FixedSum.zeros(12, 8)
    nested.add_packed(summed(chunks[cut:], units).packed(), EVERY)
    nested.add_packed(summed(chunks[:cut], units).packed(), EVERY)
    expected = (exact.astype(np.float32) * np.float32(UNIT)).tobytes()
    assert floats(summed(chunks, units)).tobytes() == floats(nested).tobytes() == expected


@given(arrays(np.int64, (12, 8)), arrays(np.int64, (12, 2), elements=st.integers(0, 63)))
def test_packing_loses_nothing(values, shifts):
    values = values >> shifts[:, :1] << shifts[:, 1:] >> 2
    all_wide = np.full(12, ROOM, np.float32)
    total = FixedSum.zeros(12, 8)._replace(bounds=all_wide, slots=EVERY, wide=values)
    unpacked = FixedSum.zeros(12, 8)
    unpacked.add_packed(total.packed(), EVERY[::-1].copy())
    for row, expected in enumerate(values[::-1]):
        bound = unpacked.bounds[row]
        held = unpacked.wide[unpacked.slots[row]] if bound >= ROOM else unpacked.narrow[row]
        assert (expected == (held if bound else 0)).all()


def test_only_rows_that_need_them_get_64_bits():
    values = np.ones((12, 8), np.float32)
    values[7] = 5000
    assert summed([(EVERY, values)] * 2).filled == 1


def test_a_term_of_a_gradient_packs_into_a_byte_a_value_at_any_scale():
    sizes = 10.0 ** np.arange(-4, 8)[:, None]
    values = (np.random.default_rng(0).normal(size=(12, 8)) * sizes).astype(np.float32)
    values[3] = 0
    assert summed([(EVERY, values)], 8).packed().runs.shape == (11, 8)


def test_a_large_gradient_of_the_potential_leaves_that_of_the_weights_its_digits():
    values = np.full((12, 8), 1e-3, np.float32)
    values[:, 6] = 50
    assert floats(summed([(EVERY, values)], 6)) == pytest.approx(values, rel=0.02)


@pytest.mark.parametrize("units", [0, 4, 8])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e12])
def test_a_sum_out_of_range_is_divergence(bad, units):
    values = np.zeros((12, 8), np.float32)
    values[1, 5] = bad
    with pytest.raises(DivergenceError):
        summed([(EVERY, values)], units)


def test_a_sum_may_pass_two_gibibytes():
    rows, values = 2**21 + 12, np.arange(12 * 256, dtype=np.float32).reshape(12, 256)
    total, last = FixedSum.zeros(rows, 256), slice(rows - 12, rows)
    total.add_floats(values, EVERY + last.start)
    total.add_packed(total.run(last).packed(), EVERY + last.start)
    assert total.run(slice(last.start)).nbytes >= 2**31
    assert (floats(total.run(last)) == 2 * values).all()
