"""Held-out predictive likelihood, and its gain over a model without topics."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex
from dharm.model.layout import Conditional, Layout
from dharm.model.predictive import PredictiveGradient

EXACT_STATES = 32_768  # For a report, a larger block's normaliser is estimated from this many.


@dataclass(frozen=True)
class Likelihood:
    """Totals over some documents, in nats. They add up over batches."""

    model: float = 0.0
    baseline: float = 0.0  # of the fitted local potentials alone: for words, the unigram model
    weight: float = 0.0  # of all that was predicted

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(
            self.model + other.model, self.baseline + other.baseline, self.weight + other.weight
        )

    @property
    def per_weight(self) -> float | None:
        return self.model / self.weight if self.weight else None

    @property
    def gain(self) -> float | None:
        return (self.model - self.baseline) / self.weight if self.weight else None


@lru_cache(2)
def _term(layout: Layout, targets: tuple[int, ...], candidates: int) -> PredictiveGradient:
    """Its samplers take a pass over the vocabulary to make, and many groups are scored in a row."""
    return PredictiveGradient(layout, (Conditional(targets),), candidates)


class HeldOut:
    """Scores the blocks `targets` of fixed documents, with fixed random halves.

    Content is predicted half from half, with nothing else given; any other block from all the
    rest. With `candidates`, sums over a block's states are sampled; without, they are exact.
    """

    def __init__(
        self,
        layout: Layout,
        batch: Minibatch,
        targets: tuple[int, ...],
        rng: np.random.Generator,
        candidates: int | None = None,
    ) -> None:
        if set(targets) & set(layout.content):
            batch = tuple(rows if b in targets else rows.emptied() for b, rows in enumerate(batch))
        term = _term(layout, targets, candidates or layout.states)
        index = RowIndex(layout.states)
        self._compute = term.prepare_term(batch, rng, index)
        self.rows: Indices = index.finish()
        self._baseline = sum(layout.blocks[b].baseline_likelihood(batch[b]) for b in targets)

    def score(self, values: Floats) -> Likelihood:
        """`values` are the table's `self.rows`."""
        with np.errstate(all="ignore"):
            likelihood, weight = self._compute(values, None).sum(axis=0)
        return Likelihood(float(likelihood), self._baseline, float(weight))
