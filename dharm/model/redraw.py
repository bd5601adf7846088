"""Redraw a block given hidden values: the visible half of a Gibbs sweep.

Each sampler leaves p(block | y) unchanged. A small block is drawn exactly. A large one takes a few
Metropolis-Hastings moves from where it stands, whose cost does not depend on its size.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, Offsets, RowIndex, SparseRows, offsets, stack
from dharm.kernels.simd import dot, exp, inlined, kernel, prefetch
from dharm.model.blocks import Block
from dharm.model.conditionals import GROUP_ROWS, group_count
from dharm.model.sampling import Candidates, CandidateSampler, ProposalSampler


class Given(NamedTuple):
    """What a redraw depends on."""

    hidden: Floats  # (documents, width) y, with a 1 in θ's column
    table: Floats  # (used, width)
    used: Indices  # (used,) the row of the whole table behind each row of this one


Redraw = Callable[[SparseRows, Given], SparseRows]

EXACT_LENGTH = 16
SMALLEST_POOL = 1024
_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def single_tokens(rows: SparseRows) -> SparseRows:
    """An entry with the count c becomes ⌈c⌉ entries that share it, each to be redrawn alone."""
    copies = np.ceil(rows.data).astype(np.int64)
    weights = (rows.data / copies).astype(np.float32)
    indptr = offsets(copies)[rows.indptr]
    return SparseRows(indptr, np.repeat(rows.indices, copies), np.repeat(weights, copies))


class BlockSampler:
    """Prepares the redraws of one block. They are exact up to `candidates` states."""

    def __init__(self, block: Block, candidates: int, moves: int) -> None:
        self._bernoulli = block.kind == "bernoulli"
        self._moves = moves
        # An exact draw shares its cost among a document's tokens, so long ones can afford more.
        afforded = candidates * block.frequency.sum() / max(block.observed, 1) / EXACT_LENGTH
        exact = block.kind == "multinomial" and block.states <= afforded
        self._candidates = CandidateSampler(block, block.states if exact else candidates)
        self._proposals = ProposalSampler(block)

    def prepare(self, observed: SparseRows, rng: np.random.Generator, index: RowIndex) -> Redraw:
        """One redraw, in a chain that started at `observed`."""
        if self._bernoulli or self._candidates.complete:
            candidates = self._candidates.draw(group_count(observed.size), rng).localise(index)
            if self._bernoulli:
                return partial(_flip, self._candidates, candidates, observed.lengths() > 0, rng)
            return partial(_draw_exactly, candidates, rng)
        # The pools together hold as many proposals as there are tokens, which bounds the rows
        # used. A word is then offered to a handful of tokens: too few for it to reinforce itself.
        size = max(len(observed.data) // self._moves, SMALLEST_POOL)
        pools = index.local(self._proposals.draw(self._moves, size, rng))
        return partial(_move, self._proposals, pools, rng)


def _draw_exactly(
    every: Candidates, rng: np.random.Generator, rows: SparseRows, given: Given
) -> SparseRows:
    states = every.rows[0]
    logits = given.hidden @ given.table[states].T
    drawn = _invert(rows.indptr, logits, logits.max(axis=1), rng.random(len(rows.data)))
    return rows._replace(indices=states[drawn])


@kernel
def _invert(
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


def _move(
    sampler: ProposalSampler,
    pools: Indices,
    rng: np.random.Generator,
    rows: SparseRows,
    given: Given,
) -> SparseRows:
    indices = rows.indices.copy()
    current = sampler.log_probability(given.used[indices])
    offered = sampler.log_probability(given.used[pools])
    seed = rng.integers(2**64, dtype=np.uint64)
    _metropolis(rows.indptr, indices, current, given.hidden, given.table, pools, offered, seed)
    return rows._replace(indices=indices)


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
def _metropolis(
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


def _flip(
    sampler: CandidateSampler,
    candidates: Candidates,
    observed: NDArray[np.bool_],
    rng: np.random.Generator,
    rows: SparseRows,
    given: Given,
) -> SparseRows:
    """Redraw the Bernoulli states that are on or are candidates, with the odds e^logit / π.

    A state that is on is always redrawn, and one that is off only with its probability π of being
    a candidate. Dividing the odds by π restores the balance. With π = 1 this is a Gibbs draw.
    """
    own_offsets = sampler.offsets(given.used[rows.indices])
    slots = np.full(len(given.table), -1, np.int32)
    groups = []
    for group, first in enumerate(range(0, rows.size, GROUP_ROWS)):
        states, state_offsets = candidates.set(group)
        logits = given.hidden[first : first + GROUP_ROWS] @ given.table[states].T + state_offsets
        indptr, indices = _flip_group(
            rows.indptr, rows.indices, own_offsets, observed, first, given.hidden, given.table,
            logits, states, slots, rng.integers(2**64, dtype=np.uint64),
        )  # fmt: skip
        groups.append(SparseRows(indptr, indices, np.ones(len(indices), np.float32)))
    return stack(groups)


@inlined
def _comes_on(logit: np.float32, counter: np.uint64) -> bool:
    return _uniform(_mix(counter)) * (np.float32(1) + exp(-logit)) < np.float32(1)


@kernel
def _flip_group(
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
