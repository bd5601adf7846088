"""The operations on sparse matrices, against the same on dense ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dharm.kernels.mixture import product
from dharm.kernels.rows import SparseRows
from dharm.model import sparse
from dharm.model.shares import PartCounted

tables = arrays(
    np.float32, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.integers(0, 4)
)


@given(tables, st.integers(1, 5))
def test_the_largest_entries_are_those_of_a_full_sort(dense, count):
    matrix = sparse.Sparse(dense)
    short, long = sparse.leading(matrix, count), sparse.largest_by_row(matrix, count)
    for row, columns, (places, values) in zip(
        dense, np.split(short.indices, short.indptr[1:-1]), long, strict=True
    ):
        expected = np.argsort(-row, kind="stable")[: min(count, np.count_nonzero(row))]
        assert columns.tolist() == places.tolist() == expected.tolist()
        assert (values == row[expected]).all()


@given(tables)
def test_sums_maxima_and_selections_allow_for_empty_rows(dense):
    matrix = sparse.Sparse(dense)
    assert (sparse.row_sums(matrix) == dense.sum(axis=1)).all()
    assert (sparse.row_maxima(matrix) == dense.max(axis=1)).all()
    assert (sparse.only(matrix, matrix.data > 2).toarray() == dense * (dense > 2)).all()


@given(tables)
def test_the_product_is_the_dense_one(dense):
    left, right = (tuple(sparse.as_rows(sparse.Sparse(one))) for one in (dense, dense.T))
    found = SparseRows(*product(left, right, len(dense)))
    assert (sparse.as_matrix(found, len(dense)).toarray() == dense @ dense.T).all()
    assert len(found.data) == np.count_nonzero(dense @ dense.T)


def test_the_counts_of_many_chunks_add_up_in_bounded_memory():
    chunks, parts = np.random.default_rng(0).poisson(0.5, (60, 4, 30)).astype(np.float32), []
    for chunk in chunks:
        parts = PartCounted.compacted(
            [*parts, PartCounted(sparse.as_rows(sparse.Sparse(chunk)), 30, np.ones(3))]
        )
        assert sum(len(part.sums.data) for part in parts) <= 3 * chunk.size
    total = PartCounted.added(parts)
    assert (sparse.as_matrix(total.sums, 30).toarray() == chunks.sum(axis=0)).all()
    assert (total.totals == 60).all()
