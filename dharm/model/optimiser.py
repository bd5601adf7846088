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
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.errors import DivergenceError
from dharm.kernels.buffers import aligned_empty, aligned_zeros
from dharm.kernels.momentum import apply_gradient, catch_up
from dharm.kernels.rows import Floats, Indices
from dharm.model.layout import slabs

_STATE = ("table", "velocity", "square", "seen", "size", "current")


def annealed_rates(peak: float, steps: int) -> NDArray[np.float64]:
    """(steps,) η: a short linear rise, then a linear fall towards zero."""
    t, rising = np.arange(steps), tuning.steps.warm_up * steps
    return peak * np.minimum((t + 1) / max(rising, 1), (steps - t) / max(steps, 1))


@dataclass(frozen=True, eq=False)
class StepRule:
    """What stays fixed during training."""

    rates: NDArray[np.float64]  # (steps,) η
    momentum: float  # β
    prior: float  # λ
    adaptive: bool
    plain_size: float  # s, without `adaptive`
    units: int
    potential_rate: float = 0.0  # θ's step as a multiple of W's. It has no prior.
    pinned: tuple[int, ...] = ()  # Rows whose weights are held at zero.
    pace: Floats | None = None  # (states,) scales each row's s: less for one that is well known

    @property
    def steps(self) -> int:
        return len(self.rates)


class Optimiser:
    """Owns the table and all else that changes during training."""

    def __init__(self, table: Floats, rule: StepRule) -> None:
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
        table[self._pinned, : rule.units] = 0

    def state(self) -> dict[str, NDArray[Any]]:
        """All that changes, but for `step`, as it stands: no row is caught up for a checkpoint."""
        return {name: getattr(self, name) for name in _STATE}

    @classmethod
    def restored(cls, rule: StepRule, step: int, state: dict[str, NDArray[Any]]) -> "Optimiser":
        """`state` is used up, so that no more than one of its arrays is ever held twice."""
        optimiser = cls(aligned_zeros(*state["table"].shape), rule)
        optimiser.step = step
        for name, array in optimiser.state().items():
            array[...] = state.pop(name)
        return optimiser

    def finish(self) -> Floats:
        """The table itself, with every row caught up. No step may follow: momentum is let go."""
        for rows in slabs(len(self.table)):
            self.read(np.arange(rows.start, rows.stop, dtype=np.int32))
        self.velocity = aligned_zeros(*self.table.shape)  # Untouched, it takes no memory.
        return self.table

    def read(self, rows: Indices) -> Floats:
        """(rows, width) their values now, for a training step, which catches them up."""
        return self._values(rows, keep=True)

    def peek(self, rows: Indices) -> Floats:
        """The same values, leaving no trace: watching a run must not change its rounding."""
        return self._values(rows, keep=False)

    def _values(self, rows: Indices, keep: bool) -> Floats:
        rule, out = self.rule, aligned_empty(len(rows), self.table.shape[1])
        catch_up(
            rows, self.table, self.velocity, self.size, self.current, self.step, rule.units,
            rule.rates, self._elapsed, rule.momentum, rule.prior, keep, out,
        )  # fmt: skip
        return out

    def apply(self, rows: Indices, gradient: Floats) -> None:
        """Take the next step, for rows that were `read`. The gradient is used up."""
        rule = self.rule
        runaways = apply_gradient(
            rows, gradient, self.table, self.velocity, self.square, self.seen, self.size,
            self.current, self._pinned, self._pace, rule.units, rule.potential_rate,
            rule.rates[self.step], rule.momentum, rule.prior, rule.adaptive,
            tuning.steps.square_decay,
        )  # fmt: skip
        self.step += 1
        if runaways:
            raise DivergenceError("the weights are growing without bound")
