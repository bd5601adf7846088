"""The inner loops of drawing states: systematic samples, softmax draws and Bernoulli flips."""

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Offsets
from dharm.kernels.simd import dot, exp, inlined, kernel, prefetch

_STRIDE = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's counter advances by this.


@kernel
def systematic(edges: NDArray[np.float64], count: int, shift: float) -> Indices:
    """The intervals, given by their upper `edges`, that hold `count` evenly spaced points."""
    states = np.empty(count, np.int32)
    spacing = edges[-1] / count
    last = len(edges) - 1
    low = 0
    for k in range(count):
        point = (k + shift) * spacing
        # Gallop on from the last answer, then bisect: the cost is the logarithm of the distance.
        high, stride = low, 1
        while high < last and edges[high] <= point:
            low = high + 1
            high = min(high + stride, last)
            stride *= 2
        while low < high:
            middle = (low + high) // 2
            if edges[middle] <= point:
                low = middle + 1
            else:
                high = middle
        states[k] = low
    return states


@kernel
def draw_from_softmax(
    indptr: Offsets, logits: Floats, peaks: Floats, uniforms: NDArray[np.float64]
) -> Indices:
    """Draws from each row's softmax, by bisecting its running sums."""
    drawn = np.empty(len(uniforms), np.int32)
    row = np.empty(logits.shape[1])
    for r in range(len(logits)):
        for k in range(len(row)):
            row[k] = exp(logits[r, k] - peaks[r])
        total = 0.0
        for k in range(len(row)):
            row[k] = total = total + row[k]
        for e in range(indptr[r], indptr[r + 1]):
            point, low, size = uniforms[e] * row[-1], 0, len(row)
            while size > 1:
                half = size // 2
                low += half * (row[low + half - 1] <= point)
                size -= half
            drawn[e] = low
    return drawn


@inlined
def _mix(state: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: 64 random bits from a counter."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def _uniform(bits: np.uint64) -> np.float32:
    """A number in (0, 1) from the low 23 bits."""
    return (np.float32(np.int32(bits & np.uint64(0x7FFFFF))) + np.float32(0.5)) * np.float32(2**-23)


@kernel
def metropolis(
    indptr: Offsets,
    indices: Indices,
    current: Floats,
    hidden: Floats,
    table: Floats,
    pools: Indices,
    offered: Floats,
    seed: np.uint64,
) -> None:
    """One move of every token for each pool. `current` and `offered` are log q of each state.

    A move from v to w is accepted with probability min(1, e^(s(w) − s(v))), s = logit − log q.
    """
    logits = np.empty(len(indices), np.float32)
    picks = np.empty(len(indices), np.uint32)
    chances = np.empty(len(indices), np.float32)
    proposed = np.empty(len(indices), np.float32)
    last = len(indices) - 1
    for r in range(len(hidden)):
        for e in range(indptr[r], indptr[r + 1]):
            logits[e] = dot(table, indices[e], hidden, r)
    for move in range(len(pools)):
        pool, log_q = pools[move], offered[move]
        for e in range(len(indices)):
            seed += _STRIDE
            bits = _mix(seed)
            picks[e] = ((bits >> np.uint64(32)) * np.uint64(len(pool))) >> np.uint64(32)
            chances[e] = _uniform(bits)
        for r in range(len(hidden)):
            for e in range(indptr[r], indptr[r + 1]):
                prefetch(table, pool[picks[min(e + 4, last)]])
                proposed[e] = dot(table, pool[picks[e]], hidden, r)
        for e in range(len(indices)):
            state, q, logit = pool[picks[e]], log_q[picks[e]], proposed[e]
            accept = chances[e] < exp(logit - q - logits[e] + current[e])
            indices[e] = state if accept else indices[e]
            logits[e] = logit if accept else logits[e]
            current[e] = q if accept else current[e]


@inlined
def _comes_on(logit: np.float32, counter: np.uint64) -> bool:
    return _uniform(_mix(counter)) * (np.float32(1) + exp(-logit)) < np.float32(1)


@kernel
def flip_states(
    indptr: Offsets,
    indices: Indices,
    own_offsets: Floats,
    observed: NDArray[np.bool_],
    first: int,
    hidden: Floats,
    table: Floats,
    logits: Floats,
    candidates: Indices,
    slots: Indices,
    seed: np.uint64,
) -> tuple[Offsets, Indices]:
    """The states that are on after a redraw of the rows from `first` on, as CSR."""
    for k in range(len(candidates)):
        slots[candidates[k]] = k
    new_indptr = np.zeros(len(logits) + 1, np.int64)
    on = np.empty(logits.size + indptr[first + len(logits)] - indptr[first], np.int32)
    count = 0
    for r in range(first, first + len(logits)):
        for e in range(indptr[r], indptr[r + 1]):
            if slots[indices[e]] < 0:
                seed += _STRIDE
                on[count] = indices[e]
                count += _comes_on(dot(table, indices[e], hidden, r) + own_offsets[e], seed)
        for k in range(len(candidates) if observed[r] else 0):
            seed += _STRIDE
            on[count] = candidates[k]
            count += _comes_on(logits[r - first, k], seed)
        new_indptr[r - first + 1] = count
    for k in range(len(candidates)):
        slots[candidates[k]] = -1
    return new_indptr, on[:count]
