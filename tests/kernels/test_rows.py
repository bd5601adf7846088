import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.kernels import simd
from dharm.kernels.rows import RowIndex, stack, widen
from tests.model.tiny import dense, sparse

seeds = st.integers(0, 10_000)


def random_counts(rng, rows, columns):
    return rng.integers(1, 5, (rows, columns)) * (rng.random((rows, columns)) < 0.3)


@given(seeds, st.integers(1, 20), st.integers(1, 30), st.integers(1, 140))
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


@pytest.mark.parametrize("parts", [2, 4])
def test_each_entry_is_as_likely_to_go_to_any_part(parts):
    dealt = dense(sparse(np.ones((4000, 5))).dealt(parts, np.random.default_rng(0)), 5)
    by_part = dealt.reshape(4000, parts, 5)
    assert (by_part.sum(axis=1) == 1).all()
    np.testing.assert_allclose(by_part.mean(axis=0), 1 / parts, atol=0.03)


@given(st.lists(st.lists(st.integers(0, 9), max_size=30), max_size=4))
def test_an_index_numbers_rows_by_first_use_and_starts_afresh(uses):
    index = RowIndex(10)
    for rows in uses:
        numbers = index.local(np.array(rows, np.int32))
        used = index.finish()
        assert used.tolist() == list(dict.fromkeys(rows))
        assert used[numbers].tolist() == rows


@given(st.lists(st.lists(st.integers(0, 9), unique=True), max_size=4))
def test_a_union_has_each_row_once_and_finds_every_part(parts):
    rows, positions = RowIndex(10).union([np.array(part, np.int32) for part in parts])
    assert sorted(rows) == sorted({row for part in parts for row in part})
    assert [rows[place].tolist() for place in positions] == parts


def test_the_fast_exponential_has_five_digits_and_keeps_nan():
    points = np.linspace(-60, 60, 4001, dtype=np.float32)
    np.testing.assert_allclose([simd.exp(x) for x in points], np.exp(points), rtol=1e-5)
    assert np.isfinite(simd.exp(np.float32(1e9)))
    assert np.isnan(simd.exp(np.float32("nan")))
