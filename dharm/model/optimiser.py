"""The driver's step: momentum, a Gaussian prior, and a step size for each row.

For a row w with the gradient sum g (zero if the step did not use the row), step t is

    v ← β₂ v + (1 − β₂) mean(g²)        s ← 1 / √(v / (1 − β₂^visits))      if the row was used
    m ← β m + (1 − β) s g
    w ← w exp(−η_t s λ) + η_t m

λ is the prior's precision times the batch's share of the corpus, so a row comes to rest where
g = λ w. The prior is an exponential shrinkage: it cannot overshoot, and many steps of it are one
product. That lets a step leave unused rows alone; they are caught up when next read. Without
`adaptive`, s is one constant for all rows, which is the papers' plain momentum.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DivergenceError
from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.rows import AHEAD, Floats, Indices
from dharm.kernels.simd import blend, copy_row, dot, exp, kernel, prefetch

SQUARE_DECAY = 0.99  # β₂
SPENT = 1e-6  # Momentum that has decayed to this share is dropped.
STRIP = 128
WARM_UP = 0.05  # The share of the steps over which the rate rises.
LARGEST_WEIGHT = 1e3  # Root mean square of a row. Trained weights are of order 1.
_STATE = ("table", "velocity", "square", "seen", "size", "current")


def annealed_rates(peak: float, steps: int) -> NDArray[np.float64]:
    """(steps,) η: a short linear rise, then a linear fall towards zero."""
    t = np.arange(steps)
    return peak * np.minimum((t + 1) / max(WARM_UP * steps, 1), (steps - t) / max(steps, 1))


@dataclass(frozen=True, eq=False)
class Rule:
    """What stays fixed during training."""

    rates: NDArray[np.float64]  # (steps,) η
    momentum: float  # β
    prior: float  # λ
    adaptive: bool
    plain_size: float  # s, without `adaptive`
    topics: int
    potential_rate: float = 0.0  # θ's step as a multiple of W's. It has no prior.
    pinned: tuple[int, ...] = ()  # Rows that never move.
    pace: Floats | None = None  # (states,) scales each row's s: less for one that is well known


class Optimiser:
    """Owns the table and all else that changes during training."""

    def __init__(self, table: Floats, rule: Rule) -> None:
        self.rule = rule
        self.step = 0
        self.table = table
        self.velocity = aligned_zeros(*table.shape)  # m
        self.square = np.zeros(len(table), np.float32)  # v
        self.seen = np.zeros(len(table), np.float32)  # 1 − β₂^visits
        self._pace = np.ones(len(table), np.float32) if rule.pace is None else rule.pace
        self.size = self._pace * np.float32(0 if rule.adaptive else rule.plain_size)  # s
        self.current = np.zeros(len(table), np.int32)  # The steps that each row has had.
        self._elapsed = np.concatenate([[0.0], np.cumsum(rule.rates)])
        self._pinned = np.zeros(len(table), np.bool_)
        self._pinned[list(rule.pinned)] = True

    def state(self) -> dict[str, NDArray[Any]]:
        """All that changes, but for `step`, as it stands: no row is caught up for a checkpoint."""
        return {name: getattr(self, name) for name in _STATE}

    @classmethod
    def restored(cls, rule: Rule, step: int, state: Mapping[str, NDArray[Any]]) -> "Optimiser":
        optimiser = cls(aligned_zeros(*state["table"].shape), rule)
        optimiser.step = step
        for name, array in optimiser.state().items():
            array[...] = state[name]
        return optimiser

    def read(self, rows: Indices) -> Floats:
        """(rows, width) their values now, for a training step, which catches them up."""
        return self._values(rows, keep=True)

    def peek(self, rows: Indices) -> Floats:
        """The same values, leaving no trace: watching a run must not change its rounding."""
        return self._values(rows, keep=False)

    def _values(self, rows: Indices, keep: bool) -> Floats:
        rule, out = self.rule, aligned_empty(len(rows), self.table.shape[1])
        _catch_up(
            rows, self.table, self.velocity, self.size, self.current, self.step, rule.topics,
            rule.rates, self._elapsed, rule.momentum, rule.prior, keep, out,
        )  # fmt: skip
        return out

    def apply(self, rows: Indices, gradient: Floats) -> None:
        """Take the next step, for rows that were `read`. The gradient is used up."""
        rule = self.rule
        runaways = _apply(
            rows, gradient, self.table, self.velocity, self.square, self.seen, self.size,
            self.current, self._pinned, self._pace, rule.topics, rule.potential_rate,
            rule.rates[self.step], rule.momentum, rule.prior, rule.adaptive,
        )  # fmt: skip
        self.step += 1
        if runaways:
            raise DivergenceError("the weights are growing without bound")


@kernel
def _catch_up(
    rows: Indices,
    table: Floats,
    velocity: Floats,
    size: Floats,
    current: Indices,
    step: int,
    topics: int,
    rates: NDArray[np.float64],
    elapsed: NDArray[np.float64],
    momentum: float,
    prior: float,
    keep: bool,
    out: Floats,
) -> None:
    for k in range(len(rows)):
        ahead = rows[min(k + AHEAD, len(rows) - 1)]
        prefetch(table, ahead)
        prefetch(velocity, ahead)
        row = rows[k]
        if current[row] == step:
            copy_row(out, k, table, row)
            continue
        # Over the missed steps, w ← kept w + coasted m and m ← left m. θ is never shrunk.
        strength = prior * size[row]
        kept = exp(np.float32(-strength * (elapsed[step] - elapsed[current[row]])))
        coasted, unshrunk, left = 0.0, 0.0, 1.0
        for missed in range(current[row], step):
            left *= momentum
            if left < SPENT:
                left = 0.0
                break
            shrinkage = exp(np.float32(-strength * (elapsed[step] - elapsed[missed + 1])))
            coasted += rates[missed] * left * shrinkage
            unshrunk += rates[missed] * left
        blend(out, k, kept, table, row, coasted, velocity, row)
        out[k, topics] = table[row, topics] + unshrunk * velocity[row, topics]
        if keep:
            current[row] = step
            copy_row(table, row, out, k)
            blend(velocity, row, left, velocity, row, 0.0, velocity, row)


@kernel
def _apply(
    rows: Indices,
    gradient: Floats,
    table: Floats,
    velocity: Floats,
    square: Floats,
    seen: Floats,
    size: Floats,
    current: Indices,
    pinned: NDArray[np.bool_],
    pace: Floats,
    topics: int,
    potential_rate: float,
    rate: float,
    momentum: float,
    prior: float,
    adaptive: bool,
) -> int:
    # The step sizes first, in a loop of their own: each is a chain of slow scalar operations, and
    # only a short loop lets several of those overlap.
    runaways = 0
    for first in range(0, len(rows), STRIP):
        strip, g = rows[first : first + STRIP], gradient[first : first + STRIP]
        for k in range(len(strip)):
            row = strip[k]
            g[k, topics] *= potential_rate
            if pinned[row]:
                g[k] = 0
            if adaptive:
                square[row] += (1 - SQUARE_DECAY) * (dot(g, k, g, k) / topics - square[row])
                seen[row] += (1 - SQUARE_DECAY) * (1 - seen[row])
                size[row] = pace[row] / (np.sqrt(square[row] / seen[row]) + np.float32(1e-6))
            current[row] += 1
        for k in range(len(strip)):
            row, ahead = strip[k], rows[min(first + k + AHEAD, len(rows) - 1)]
            prefetch(table, ahead)
            prefetch(velocity, ahead)
            potential, kept = table[row, topics], exp(np.float32(-rate * prior * size[row]))
            blend(velocity, row, momentum, velocity, row, (1 - momentum) * size[row], g, k)
            blend(table, row, kept, table, row, rate, velocity, row)
            runaways += not dot(table, row, table, row) < LARGEST_WEIGHT**2 * topics
            table[row, topics] = potential + rate * velocity[row, topics]
    return runaways
