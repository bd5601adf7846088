"""The log-likelihood of one block given hidden means, and its gradient.

A sum over all of a block's states is estimated without bias from two parts: the document's own
states, exactly, and a set of candidates, each divided by its probability of being in the set.
Candidates are shared by a group of rows, which makes their part three dense matrix products.

Groups are small, and each has other candidates. With one set for a whole batch, a rare word would
go most of training without being a candidate, and so would only ever be pushed up.
"""

from dataclasses import dataclass

import numpy as np
from numpy import matmul

from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.rows import Floats, Indices, Offsets, SparseRows, add_rows, take_rows
from dharm.kernels.simd import add_crosswise, dot, exp, inlined, kernel, prefer_wide_vectors
from dharm.kernels.tiles import add_dots, gather, scatter
from dharm.model.sampling import Candidates

GROUP_ROWS = 128


def group_count(rows: int) -> int:
    return max(-(-rows // GROUP_ROWS), 1)


@dataclass(frozen=True)
class Target:
    """What is to be predicted. If `halved`, rows 2d and 2d + 1 are halves of one document."""

    observed: SparseRows
    candidates: Candidates
    bernoulli: bool
    halved: bool


def log_likelihood(
    target: Target, hidden: Floats, table: Floats, gradient: Floats | None, weight: float = 1.0
) -> tuple[float, Floats]:
    """Σ log p(row of the target | row of hidden), where a state's logit is table[state] · hidden.

    Without `gradient`, the first result is that sum. With it, weight × the sum's gradient for the
    table is added there, and the second result is the same for `hidden`, (rows, width).
    """
    residuals = _bernoulli_residuals if target.bernoulli else _softmax_residuals
    pull = aligned_zeros(*hidden.shape)
    slots = np.full(len(table), -1, np.int32)
    own_gradient = table[:0] if gradient is None else gradient
    size = target.candidates.rows.shape[1]
    all_logits, pushes = aligned_empty(GROUP_ROWS, size), aligned_empty(size, table.shape[1])
    total = 0.0
    for group, first in enumerate(range(0, len(hidden), GROUP_ROWS)):
        rows, offsets = target.candidates.set(group)
        if group < len(target.candidates.rows):
            vectors = take_rows(table, rows)
        span = slice(first, first + GROUP_ROWS)
        logits = matmul(hidden[span], vectors.T, out=all_logits[: len(hidden) - first])
        # This turns the candidates' logits into the derivatives with respect to them. The total's
        # logarithms are slow and a gradient needs none, so it is taken only if the weight is 0.
        total += residuals(
            *target.observed, target.halved, first, hidden, table, logits, rows, offsets, slots,
            np.float32(0 if gradient is None else weight), own_gradient, pull,
        )  # fmt: skip
        if gradient is not None:
            pull[span] += matmul(logits, vectors)
            add_rows(gradient, rows, matmul(logits.T, hidden[span], out=pushes))
    return total, pull


@inlined
def _own_entries(indptr: Offsets, r: int, halved: bool) -> tuple[int, int]:
    """The entries of the whole document of which row r is a part."""
    if halved:
        return indptr[r & ~1], indptr[(r & ~1) + 2]
    return indptr[r], indptr[r + 1]


@kernel
def _softmax_residuals(
    indptr: Offsets,
    indices: Indices,
    data: Floats,
    halved: bool,
    first: int,
    hidden: Floats,
    table: Floats,
    logits: Floats,
    candidates: Indices,
    offsets: Floats,
    slots: Indices,
    weight: np.float32,
    gradient: Floats,
    pull: Floats,
) -> float:
    """For each row, Σ x·logit − (Σ x) log Z, whose derivative for a logit is x − (Σ x) p."""
    prefer_wide_vectors()
    for k in range(len(candidates)):
        slots[candidates[k]] = k
    base, end = indptr[first], indptr[first + len(logits)]
    states, counts, own = indices[base:end], data[base:end], np.empty(end - base, np.float32)
    doubled = np.empty(end - base, np.int32)  # The candidates that are among a row's own states.
    total = 0.0
    for r in range(first, first + len(logits)):
        row = logits[r - first]
        if indptr[r] == indptr[r + 1]:
            row[:] = 0
            continue
        # Unsigned positions spare the check for negative ones, so the loops vectorise.
        start, stop = _own_entries(indptr, r, halved)
        start, stop = np.uint64(start - base), np.uint64(stop - base)
        low, high = np.uint64(indptr[r] - base), np.uint64(indptr[r + 1] - base)
        for e in range(start, stop):
            own[e] = 0
        add_dots(table, states, own, start, stop, hidden, r)
        count = score = normaliser = np.float32(0)
        for e in range(low, high):
            count += counts[e]
            score += counts[e] * own[e]
        # The largest own logit is near enough to the largest of all to keep exp in range.
        peak, found = np.float32(-np.inf), np.uint64(0)
        for e in range(start, stop):
            peak = max(peak, own[e])
            doubled[found] = slot = slots[np.uint32(states[e])]
            found += np.uint64(slot >= 0)
        for k in range(found):
            row[np.uint32(doubled[k])] = -np.inf
        for k in range(len(row)):
            row[k] = exp(row[k] + offsets[k] - peak)
            normaliser += row[k]
        for e in range(start, stop):
            own[e] = exp(own[e] - peak)
            normaliser += own[e]
        if not weight:
            total += score - count * (np.float64(peak) + np.log(normaliser))
            row[:] = 0
            continue

        factor = -weight * count / normaliser
        for k in range(len(row)):
            row[k] *= factor
        for e in range(start, stop):
            own[e] *= factor
        for e in range(low, high):
            own[e] += weight * counts[e]
        gather(table, states, own, start, stop, pull, r)
        scatter(gradient, states, own, start, stop, hidden, r)
    for k in range(len(candidates)):
        slots[candidates[k]] = -1
    return total


@inlined
def _softplus(x: np.float32) -> np.float32:
    return max(x, np.float32(0)) + np.log1p(exp(-abs(x)))


@kernel
def _bernoulli_residuals(
    indptr: Offsets,
    indices: Indices,
    data: Floats,
    halved: bool,
    first: int,
    hidden: Floats,
    table: Floats,
    logits: Floats,
    candidates: Indices,
    offsets: Floats,
    slots: Indices,
    weight: np.float32,
    gradient: Floats,
    pull: Floats,
) -> float:
    """For each row, Σ x·logit − log(1 + e^logit), whose derivative for a logit is x − σ(logit).

    A half's states are those not known from the other half, and their odds are halved.
    """
    for k in range(len(candidates)):
        slots[candidates[k]] = k
    one = np.float32(1)
    shift = np.float32(-np.log(2.0) if halved else 0.0)
    importance = np.exp(offsets)
    counted = np.empty_like(importance)
    total = 0.0
    for r in range(first, first + len(logits)):
        row = logits[r - first]
        start, stop = _own_entries(indptr, r, halved)
        for k in range(len(row)):
            counted[k] = importance[k] if stop > start else 0
        for e in range(start, stop):
            if slots[indices[e]] >= 0:
                counted[slots[indices[e]]] = 0
        for k in range(0 if weight else len(row)):
            total -= counted[k] * _softplus(row[k] + shift)
        for k in range(len(row)):
            row[k] = -weight * counted[k] / (one + exp(-row[k] - shift))
        for e in range(indptr[r], indptr[r + 1]):
            logit = dot(table, indices[e], hidden, r) + shift
            if weight:
                residual = weight / (one + exp(logit))
                add_crosswise(residual, table, indices[e], gradient, hidden, r, pull)
            else:
                total -= _softplus(-logit)
    for k in range(len(candidates)):
        slots[candidates[k]] = -1
    return total
