"""How much of a document is about each topic, and how much of a word or a label.

A document's *memberships* m say which topic's cluster it lies in, and all but ignore a second
subject. Its *shares* π are proportions: its words x are taken for a mixture of the topics' word
distributions φ, and π is found by EM,

    π_k ← π_k Σ_w x_w φ_wk / Σ_j π_j φ_wj + α m_k        then scaled to sum to 1

The memberships count as α more words, which decides where a text is too short for its words to.
A document's vector speaks through its memberships, and raises α. Only the few topics that the first
round finds likeliest take part, so the cost of the others does not grow with the rounds, and they
get no share by chance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.mixture import fit_proportions
from dharm.kernels.rows import Floats, Minibatch, RowIndex, padded_width, side_by_side, widen
from dharm.model.boilerplate import amounts_in, weight_of
from dharm.model.layout import Layout
from dharm.model.readout import Axes
from dharm.model.sums import ChunkSum, Compute


def mixture_table(layout: Layout, encoder: Floats, occurrence: Floats) -> Floats:
    """The encoder, and beside it φ. Each row of φ is scaled to sum to 1, which changes no share."""
    topics = occurrence.shape[1]
    table = widen(encoder, padded_width(layout.width + topics))
    for block in layout.blocks:
        counts = np.maximum(occurrence[block.span], 0)
        counts /= np.maximum(counts.sum(axis=0), np.float32(1e-20))
        counts /= np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-20))
        table[block.span, layout.width : layout.width + topics] = counts
    return table


def proportions(
    layout: Layout, axes: Axes, batch: Minibatch, given: Sequence[int], table: Floats
) -> Floats:
    """(documents, topics) from some blocks and a `mixture_table`. With no value, all are equal."""
    real = [b for b in given if layout.blocks[b].is_real]
    rows = side_by_side([batch[b] for b in given if b not in real] or [batch[0].emptied()])
    topics, tuned, sums = len(axes.code_offset), tuning.shares, rows.times(table)
    worth, is_empty = np.full((rows.size, 1), tuned.prior_words, np.float32), rows.lengths() == 0
    for b in real:
        sums += batch[b].times(table)
        worth[batch[b].lengths() > 0] += tuning.wing.prior_words * layout.lead
        is_empty &= batch[b].lengths() == 0
    prior = axes.memberships(sums) * worth
    scores = np.nan_to_num(sums[:, layout.width : layout.width + topics] + prior)
    if not rows.size:
        return prior
    mixed = min(tuned.topics, topics)
    shares = fit_proportions(*rows, table, layout.width, scores, prior, mixed, tuned.rounds)
    shares[is_empty] = 1 / topics
    return shares


@dataclass(frozen=True, eq=False)
class Occurrence:
    """A task: for each state of some blocks, the summed values of the documents that have it.

    `values` gives the documents' memberships or shares, from the task's table. `occurrence_of`
    reads the sum, and the note is the summed values of all documents. A document with much
    boilerplate counts less towards its words' sums.
    """

    layout: Layout
    blocks: tuple[int, ...]
    values: Callable[[Minibatch, Floats], Floats]
    boilerplate: Floats  # (states,)

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        content, used = self.layout.content, {*self.layout.coded, *self.blocks}
        batch = tuple(index.localise(r) if b in used else r.emptied() for b, r in enumerate(batch))
        weights = np.ones((batch[0].size, 1), np.float32)
        if self.blocks == content and self.boilerplate.any():
            own = tuple(batch[b] for b in content)
            weights = weight_of(amounts_in(own, self.boilerplate[index.used()]))
        return partial(self._compute, batch, weights)

    def _compute(self, batch: Minibatch, weights: Floats, table: Floats) -> ChunkSum:
        values = self.values(batch, table)
        values[np.sum([batch[b].lengths() for b in self.layout.coded], axis=0) == 0] = 0
        sizes = values.sum(axis=0, dtype=np.float64)
        if not self.blocks:
            return ChunkSum(note=sizes)
        counted = widen(np.column_stack([values * weights, values.any(axis=1)]))
        total = aligned_zeros(len(table), counted.shape[1])
        for rows in (batch[b] for b in self.blocks):
            rows._replace(data=np.ones_like(rows.data)).add_transposed(counted, total)
        return ChunkSum(total, sizes)


def occurrence_of(sums: NDArray[np.float32], topics: int) -> Floats:
    """(states, topics) from the sums of `Occurrence`: a row adds up to its number of documents."""
    values, documents = sums[:, :topics], sums[:, topics]
    return values * (documents / np.maximum(values.sum(axis=1), np.float32(1e-20)))[:, None]
