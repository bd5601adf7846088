import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.errors import DivergenceError
from dharm.model import simd
from dharm.model.rows import RowIndex, stack, widen
from dharm.model.sums import UNIT, RowSum, add_rounded, combine
from tests.model.tiny import dense, sparse

seeds = st.integers(0, 10_000)


def random_counts(rng, rows, columns):
    return rng.integers(1, 5, (rows, columns)) * (rng.random((rows, columns)) < 0.3)


@given(seeds, st.integers(1, 20), st.integers(1, 30), st.integers(1, 70))
def test_products_agree_with_dense_ones(seed, documents, words, topics):
    rng = np.random.default_rng(seed)
    counts = random_counts(rng, documents, words)
    table, codes = (widen(rng.standard_normal((n, topics))) for n in (words, documents))
    np.testing.assert_allclose(sparse(counts).times(table), counts @ table, atol=1e-4)
    total = table.copy()
    sparse(counts).add_transposed(codes, total)
    np.testing.assert_allclose(total, table + counts.T @ codes, atol=1e-4)


@given(seeds, st.integers(1, 20))
def test_rows_are_taken_stacked_and_halved_without_loss(seed, documents):
    rng = np.random.default_rng(seed)
    counts, chosen = random_counts(rng, documents, 25), rng.integers(documents, size=7)
    rows = sparse(counts)
    assert (dense(stack([rows, rows.take(chosen)]), 25) == np.r_[counts, counts[chosen]]).all()
    assert (rows.totals() == counts.sum(axis=1)).all()
    halves = dense(rows.halves(rng), 25)
    assert (halves[0::2] + halves[1::2] == counts).all()
    assert not (halves[0::2] * halves[1::2]).any()


def test_each_entry_is_as_likely_to_go_to_either_half():
    halves = dense(sparse(np.ones((4000, 5))).halves(np.random.default_rng(0)), 5)
    np.testing.assert_allclose(halves[0::2].mean(axis=0), 0.5, atol=0.03)


@given(st.lists(st.lists(st.integers(0, 9), max_size=30), max_size=4))
def test_an_index_numbers_rows_by_first_use_and_starts_afresh(uses):
    index = RowIndex(10)
    for rows in uses:
        numbers = index.local(np.array(rows, np.int32))
        used = index.finish()
        assert used.tolist() == list(dict.fromkeys(rows))
        assert used[numbers].tolist() == rows


def test_the_fast_exponential_has_five_digits_and_keeps_nan():
    points = np.linspace(-60, 60, 4001, dtype=np.float32)
    np.testing.assert_allclose([simd.exp(x) for x in points], np.exp(points), rtol=1e-5)
    assert np.isfinite(simd.exp(np.float32(1e9)))
    assert np.isnan(simd.exp(np.float32("nan")))


@given(seeds, st.integers(2, 9))
def test_fixed_point_sums_do_not_depend_on_grouping(seed, cut):
    rng, index = np.random.default_rng(seed), RowIndex(12)
    values = (rng.standard_normal((10, 5, 8)) * 10.0 ** rng.integers(-4, 7, (10, 1, 1))).astype(
        "f4"
    )
    parts, plain = [], np.zeros((12, 8))
    for chunk in values:
        parts.append(RowSum(rng.permutation(12)[:5].astype(np.int32), np.zeros((5, 8), np.int64)))
        add_rounded(chunk, np.arange(5, dtype=np.int32), parts[-1].fixed)
        plain[parts[-1].rows] += chunk
    flat, nested = np.zeros((2, 12, 8), np.float32)
    combine(parts, index).add_to(flat)
    combine([combine(parts[cut:], index), combine(parts[:cut], index)], index).add_to(nested)
    assert flat.tobytes() == nested.tobytes()
    np.testing.assert_allclose(flat, plain, rtol=1e-6, atol=10 * UNIT)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e12])
def test_a_sum_out_of_range_is_divergence(bad):
    values = np.zeros((2, 8), np.float32)
    values[1, 5] = bad
    with pytest.raises(DivergenceError):
        add_rounded(values, np.arange(2, dtype=np.int32), np.zeros((2, 8), np.int64))
