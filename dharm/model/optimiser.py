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

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DivergenceError
from dharm.model.rows import Floats, Indices
from dharm.model.simd import dot, kernel, prefetch
from dharm.model.sums import UNIT, Fixed, RowSum

SQUARE_DECAY = 0.99  # β₂
WARM_UP = 0.05  # The share of the steps over which the rate rises.
LARGEST_WEIGHT = 1e3  # Root mean square of a row. Trained weights are of order 1.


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


class Optimiser:
    """Owns the table and all else that changes during training."""

    def __init__(self, table: Floats, rule: Rule) -> None:
        self.rule = rule
        self.step = 0
        self.table = table
        self.velocity = np.zeros_like(table)  # m
        self.square = np.zeros(len(table), np.float32)  # v
        self.size = np.full(len(table), 0 if rule.adaptive else rule.plain_size, np.float32)  # s
        self.visits = np.zeros(len(table), np.int32)
        self.current = np.zeros(len(table), np.int32)  # The steps that each row has had.
        self._elapsed = np.concatenate([[0.0], np.cumsum(rule.rates)])
        self._free = np.ones(len(table), np.bool_)
        self._free[list(rule.pinned)] = False
        self._shrinks = np.zeros(table.shape[1], np.float32)
        self._shrinks[: rule.topics] = 1
        self._learns = self._shrinks.copy()
        self._learns[rule.topics] = rule.potential_rate

    def read(self, rows: Indices) -> Floats:
        """(rows, width) their values now, for a training step, which catches them up."""
        return self._values(rows, keep=True)

    def peek(self, rows: Indices) -> Floats:
        """The same values, leaving no trace: watching a run must not change its rounding."""
        return self._values(rows, keep=False)

    def _values(self, rows: Indices, keep: bool) -> Floats:
        out = np.empty((len(rows), self.table.shape[1]), np.float32)
        _catch_up(
            rows, self.table, self.velocity, self.size, self.current, self._shrinks, self.step,
            self.rule.rates, self._elapsed, self.rule.momentum, self.rule.prior, keep, out,
        )  # fmt: skip
        return out

    def apply(self, gradient: RowSum) -> None:
        """Take the next step. Every row of the gradient must have been `read` for it."""
        rule = self.rule
        runaways = _apply(
            *gradient, self.table, self.velocity, self.square, self.size, self.visits,
            self.current, self._free, self._shrinks, self._learns, rule.rates[self.step],
            rule.momentum, rule.prior, rule.adaptive,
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
    shrinks: Floats,
    step: int,
    rates: NDArray[np.float64],
    elapsed: NDArray[np.float64],
    momentum: float,
    prior: float,
    keep: bool,
    out: Floats,
) -> None:
    for k in range(len(rows)):
        ahead = rows[min(k + 4, len(rows) - 1)]
        prefetch(table, ahead)
        prefetch(velocity, ahead)
        row = rows[k]
        w, m, value = table[row], velocity[row], out[k]
        if current[row] == step:
            for t in range(len(w)):
                value[t] = w[t]
            continue
        # Over the missed steps, w ← kept w + coasted m and m ← left m.
        strength = prior * size[row]
        kept = np.exp(-strength * (elapsed[step] - elapsed[current[row]]))
        coasted, unshrunk, left = 0.0, 0.0, 1.0
        for missed in range(current[row], step):
            left *= momentum
            if left < 1e-6:
                left = 0.0
                break
            later = elapsed[step] - elapsed[missed + 1]
            coasted += rates[missed] * left * (np.exp(-strength * later) if later else 1.0)
            unshrunk += rates[missed] * left
        lost, moved, moved_less = (
            np.float32(1 - kept),
            np.float32(unshrunk),
            np.float32(unshrunk - coasted),
        )
        for t in range(len(w)):
            value[t] = w[t] + moved * m[t] - shrinks[t] * (lost * w[t] + moved_less * m[t])
        if keep:
            current[row] = step
            for t in range(len(w)):
                w[t] = value[t]
                m[t] *= np.float32(left)


@kernel
def _apply(
    rows: Indices,
    fixed: Fixed,
    table: Floats,
    velocity: Floats,
    square: Floats,
    size: Floats,
    visits: Indices,
    current: Indices,
    free: NDArray[np.bool_],
    shrinks: Floats,
    learns: Floats,
    rate: float,
    momentum: float,
    prior: float,
    adaptive: bool,
) -> int:
    columns = shrinks.sum()
    gradient = np.empty((1, table.shape[1]), np.float32)
    g = gradient[0]
    runaways = 0
    for k in range(len(rows)):
        ahead = rows[min(k + 4, len(rows) - 1)]
        prefetch(table, ahead)
        prefetch(velocity, ahead)
        row = rows[k]
        current[row] += 1
        if not free[row]:
            continue
        w, m, source = table[row], velocity[row], fixed[k]
        for t in range(len(g)):
            g[t] = np.float32(source[t]) * np.float32(UNIT) * learns[t]
        if adaptive:
            visits[row] += 1
            mean_square = dot(gradient, 0, gradient, 0) / columns
            square[row] = SQUARE_DECAY * square[row] + (1 - SQUARE_DECAY) * mean_square
            size[row] = 1 / (np.sqrt(square[row] / (1 - SQUARE_DECAY ** visits[row])) + 1e-6)
        push, lost = (
            np.float32((1 - momentum) * size[row]),
            np.float32(1 - np.exp(-rate * size[row] * prior)),
        )
        for t in range(len(g)):
            m[t] = np.float32(momentum) * m[t] + push * g[t]
            w[t] += np.float32(rate) * m[t] - shrinks[t] * lost * w[t]
        runaways += not dot(table, row, table, row) < LARGEST_WEIGHT**2 * columns
    return runaways
