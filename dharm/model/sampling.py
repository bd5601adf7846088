"""Choose states of a block at a cost that does not grow with their number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, RowIndex
from dharm.kernels.simd import kernel
from dharm.model.blocks import Block

FREQUENCY_POWER = 0.75


class Candidates(NamedTuple):
    """Sets of distinct states that stand in for a whole block."""

    rows: Indices  # (sets, size)
    offsets: Floats  # (sets, size) −log of each state's probability of being in a set

    def localise(self, index: RowIndex) -> "Candidates":
        return self._replace(rows=index.local(self.rows))

    def set(self, number: int) -> tuple[Indices, Floats]:
        number %= len(self.rows)
        return self.rows[number], self.offsets[number]


class CandidateSampler:
    """Draws sets of `size` states, each included with a probability ∝ frequency^0.75, up to 1."""

    def __init__(self, block: Block, size: int) -> None:
        self.start = block.start
        self.size = min(size, block.states)
        self.complete = self.size == block.states
        self.inclusion = inclusion_probabilities(block.probability**FREQUENCY_POWER, self.size)
        self._edges = np.cumsum(self.inclusion)
        self._offsets = -np.log(self.inclusion).astype(np.float32)

    def draw(self, sets: int, rng: np.random.Generator) -> Candidates:
        """The sets are dealt from one systematic sample, so together they cover the most states."""
        if self.complete:
            states = np.arange(self.size, dtype=np.int32)[None]
        else:
            sample = systematic(self._edges, sets * self.size, rng.random())
            states = np.ascontiguousarray(sample.reshape(self.size, sets).T[rng.permutation(sets)])
        return Candidates(states + np.int32(self.start), self._offsets[states])

    def offsets(self, rows: Indices) -> Floats:
        return self._offsets[rows - self.start]


class ProposalSampler:
    """Draws pools of states. One picked at random from a pool follows the block's frequencies."""

    def __init__(self, block: Block) -> None:
        self.start = block.start
        self._edges = np.cumsum(block.probability)
        self._log_probability = np.log(block.probability).astype(np.float32)

    def draw(self, pools: int, size: int, rng: np.random.Generator) -> Indices:
        """(pools, size) rows. The pools are independent of one another."""
        states = np.stack([systematic(self._edges, size, u) for u in rng.random(pools)])
        return states + np.int32(self.start)

    def log_probability(self, rows: Indices) -> Floats:
        return self._log_probability[rows - self.start]


def inclusion_probabilities(mass: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """min(1, c × mass), with c such that they sum to `size`."""
    certain = np.full(len(mass), size >= len(mass))
    while not certain.all():
        share = mass * ((size - certain.sum()) / mass[~certain].sum())
        if (share[~certain] <= 1).all():
            return np.where(certain, 1.0, share)
        certain |= share > 1
    return np.ones(len(mass))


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
