"""How much of a document is about each topic, and how much of a word or a label.

A document's *memberships* m say which topic's cluster it lies in, and all but ignore a second
subject. Its *shares* π are proportions: its words x are taken for a mixture of the topics' word
distributions φ, and π is found by EM,

    π_k ← π_k Σ_w x_w φ_wk / Σ_j π_j φ_wj + α m_k        then scaled to sum to 1

The memberships count as α more words, which decides where a text is too short for its words to.
A document's vector speaks through its memberships, and raises α. Only the few topics that the first
round finds likeliest take part, so the others cost nothing, and get no share by chance. In that
round a word speaks only for the topics that have a good part of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.mixture import fit_proportions, likeliest_topics, product, values_at
from dharm.kernels.rows import Floats, Indices, Minibatch, RowIndex, SparseRows, side_by_side, stack
from dharm.model import sparse
from dharm.model.boilerplate import amounts_in, weight_of
from dharm.model.layout import Layout
from dharm.model.readout import Axes
from dharm.model.sparse import Sparse
from dharm.model.sums import ChunkSum, Compute
from dharm.model.vectors import softmax


class Mixture(NamedTuple):
    """The topics' distributions φ. A state's are scaled to sum to 1, which changes no share."""

    likelihoods: SparseRows  # (topics, states)
    votes: SparseRows  # (states, topics) the large ones

    @classmethod
    def of(cls, layout: Layout, occurrence: Sparse) -> "Mixture":
        values, ends = occurrence.data.copy(), occurrence.indptr
        for block in layout.blocks:
            own = slice(ends[block.span.start], ends[block.span.stop])
            totals = np.bincount(occurrence.indices[own], values[own])
            values[own] /= np.maximum(totals, 1e-20).astype(np.float32)[occurrence.indices[own]]
        likelihoods = sparse.rows_summing_to(sparse.with_values(occurrence, values))
        votes = sparse.only(likelihoods, likelihoods.data >= tuning.shares.least_vote)
        return cls(sparse.as_rows(likelihoods.T.tocsr()), sparse.as_rows(votes))

    def proportions(
        self, layout: Layout, axes: Axes, batch: Minibatch, given: Sequence[int], encoded: Floats
    ) -> tuple[Indices, Floats]:
        """Each document's few topics and their shares, from some blocks and their `encoded` sum."""
        real, tuned = [b for b in given if layout.blocks[b].is_real], tuning.shares
        rows = side_by_side([batch[b] for b in given if b not in real] or [batch[0].emptied()])
        worth = np.full((rows.size, 1), tuned.prior_words, np.float32)
        for b in real:
            worth[batch[b].lengths() > 0] += tuning.wing.prior_words * layout.lead
        near, logits = axes.nearest(encoded, min(tuned.topics, axes.topics))
        prior, documents = softmax(np.nan_to_num(logits)) * worth, tuple(rows)
        chosen, *start = likeliest_topics(documents, tuple(self.votes), near, prior, axes.topics)
        likelihoods = values_at(rows, self.likelihoods, layout.states, chosen)
        return chosen, fit_proportions(documents, likelihoods, *start, tuned.rounds)


class Counted(NamedTuple):
    """Sums of documents' memberships or shares."""

    occurrence: Sparse  # (states, topics) over the documents that have each state
    totals: NDArray[np.float64]  # (topics,) over all documents


class PartCounted(NamedTuple):
    """As `Counted`, in a form in which parts add up quickly."""

    # (topics + 1, states) in no order within a row. The last row counts each state's documents.
    sums: SparseRows
    states: int
    totals: NDArray[np.float64]

    @classmethod
    def added(cls, parts: Sequence["PartCounted"]) -> "PartCounted":
        places = np.arange(len(parts) * parts[0].sums.size).reshape(len(parts), -1).T
        adding = sparse.as_rows(
            sparse.of_pairs(places, np.ones(places.shape, np.float32), places.size)
        )
        stacked, states = stack([part.sums for part in parts]), parts[0].states
        sums = SparseRows(*product(tuple(adding), tuple(stacked), states))
        return cls(sums, states, np.sum([part.totals for part in parts], axis=0))

    @classmethod
    def compacted(cls, parts: list["PartCounted"]) -> list["PartCounted"]:
        """Added up once the later ones outweigh the first, which bounds both memory and work."""
        is_due = sum(len(part.sums.data) for part in parts) > 3 * len(parts[0].sums.data)
        return [cls.added(parts)] if is_due else parts

    def whole(self) -> Counted:
        """A state's row then adds up to its number of documents."""
        sums = sparse.as_matrix(self.sums, self.states)
        documents = sums[-1:].toarray()[0]
        return Counted(sparse.rows_summing_to(sums[:-1].T.tocsr(), documents), self.totals)


@dataclass(frozen=True, eq=False)
class Occurrence:
    """A task whose note is `PartCounted`, for the states of some blocks.

    A document with much boilerplate counts less towards its words' sums.
    """

    layout: Layout
    blocks: tuple[int, ...]
    # The documents' memberships or shares, given them, their encoding rows, and the task's table.
    values: Callable[[Minibatch, Minibatch, Floats], Sparse]
    boilerplate: Floats  # (states,)

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        used = {*self.layout.coded, *self.blocks}
        local = tuple(index.localise(r) if b in used else r.emptied() for b, r in enumerate(batch))
        return partial(self._compute, batch, local, index.used())

    def _compute(
        self, batch: Minibatch, local: Minibatch, states: Indices, table: Floats
    ) -> ChunkSum:
        values = self.values(batch, local, table)
        totals, is_counted = sparse.column_sums(values), np.diff(values.indptr) > 0
        rows = side_by_side([local[b] for b in self.blocks] or [local[0].emptied()])
        if self.blocks == self.layout.content and (boilerplate := self.boilerplate[states]).any():
            values = sparse.rows_scaled(values, weight_of(amounts_in((rows,), boilerplate))[:, 0])
        counted = Sparse(is_counted[None].astype(np.float32))
        weights = stack([sparse.as_rows(values.T.tocsr()), sparse.as_rows(counted)])
        present = rows._replace(data=np.ones_like(rows.data))
        ends, places, sums = product(tuple(weights), tuple(present), len(states))
        by_state = SparseRows(ends, states[places], sums)
        return ChunkSum(note=PartCounted(by_state, self.layout.states, totals))
