"""Tiny models, and ways between dense arrays and the kernels' own forms."""

import numpy as np
import scipy.sparse

from dharm.kernels.rows import RowIndex, SparseRows, take_rows, widen
from dharm.model.blocks import KINDS
from dharm.model.layout import Layout
from dharm.model.sums import Objective


def layout_of(kinds, units=2, scaled=True, content=(0,)):
    """`kinds` are pairs (kind, states). Frequencies fall with a state's number."""
    blocks, start = [], 0
    for b, (kind, states) in enumerate(kinds):
        frequency = 60 / np.arange(2.0, states + 2)
        blocks.append(KINDS[kind](f"block{b}", start, frequency, 100, b in content))
        start += states
    return Layout(tuple(blocks), units, scaled)


def table_of(layout, seed=0, size=0.6):
    values = size * np.random.default_rng(seed).standard_normal((layout.states, layout.units + 1))
    return widen(values, layout.width)


def sparse(dense, start=0):
    matrix = scipy.sparse.csr_array(np.asarray(dense, np.float32))
    indices = (matrix.indices + start).astype(np.int32)
    return SparseRows(matrix.indptr.astype(np.int64), indices, matrix.data)


def dense(rows, columns):
    shape = (rows.size, columns)
    return scipy.sparse.csr_array((rows.data, rows.indices, rows.indptr), shape, float).toarray()


def batch_of(layout, documents):
    """From (documents, states)."""
    documents = np.asarray(documents)
    return tuple(sparse(documents[:, block.span], block.start) for block in layout.blocks)


def run(task, batch, table, seed=0):
    """A task's or a term's values, for the whole table, and its note."""
    index = RowIndex(len(table))
    task = task if hasattr(task, "prepare") else Objective(((task, 1),))
    compute = task.prepare(batch, np.random.default_rng(seed), index)
    rows = index.finish()
    part = compute(take_rows(table, rows))
    values = np.zeros(table.shape)
    values[rows] = 0 if part.values is None else part.values
    return values, part.note
