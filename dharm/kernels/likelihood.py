"""The inner loops of `model.candidates.log_likelihood`, one for each distribution.

Each takes the `logits` of a group of rows for their candidate states, and overwrites them with
`weight` times the log-likelihood's derivatives. The terms of a row's own states go straight into
`gradient`, for the table, and `pull`, for the hidden means. With a weight of 0 there is no gradient
to find, and the kernel returns the log-likelihood instead, whose logarithms are slow.
"""

import numpy as np

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import add_crosswise, dot, exp, inlined, kernel, prefer_wide_vectors
from dharm.kernels.tiles import add_dots, gather, scatter


@inlined
def _own_entries(indptr: Offsets, r: int, halved: bool) -> tuple[int, int]:
    """The entries of the whole document of which row r is a part."""
    if halved:
        return indptr[r & ~1], indptr[(r & ~1) + 2]
    return indptr[r], indptr[r + 1]


@kernel
def softmax_residuals(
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
def bernoulli_residuals(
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
