"""From trained weights to codes for search and topics for people.

The likelihood does not change when y is rotated, so the hidden axes mean nothing by themselves,
and a word's raw weights are noisiest where it is rarest. The readout therefore has these stages:

1. `Smoothing` gives each word the mean direction of its documents' hidden means: the encoder.
2. `clustering.find_topics` finds directions around which the encoded documents cluster: the topics.
3. `shares.Occurrence` counts each word in each topic's documents, which ranks the words.
4. `shares.proportions` then gives the documents' shares, and so the topics' sizes.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex
from dharm.model.boilerplate import amounts_in
from dharm.model.layout import Layout, slabs, summed
from dharm.model.nearest import CentreIndex, Nearest
from dharm.model.sums import ChunkSum, Compute
from dharm.model.vectors import softmax, unit


@dataclass(frozen=True, eq=False)
class Axes:
    """Turns encoded documents, (documents, ≥ units), into codes and memberships."""

    code_directions: Floats  # (units, topics) columns whose length is the sharpness
    code_offset: Floats  # (topics,)
    member_whitening: Floats  # (units, units)
    member_directions: Floats  # (units, topics) as `code_directions`

    @property
    def topics(self) -> int:
        return len(self.code_offset)

    def codes(self, encoded: Floats) -> Floats:
        """exp(sharpness × cos(document, topic)), less its mean. An empty document gets zeros."""
        directions = unit(encoded[:, : len(self.code_directions)])
        codes = np.exp(directions @ self.code_directions)
        codes -= self.code_offset
        codes[~directions.any(axis=1)] = 0
        return codes

    def memberships(self, encoded: Floats) -> Floats:
        """How far each document belongs to each topic's cluster. A row sums to 1."""
        return softmax(self._whitened(encoded) @ self.member_directions)

    def nearest(self, encoded: Floats, count: int) -> Nearest:
        """Each document's nearest topics, with the logits of its memberships."""
        return self._index.nearest(self._whitened(encoded), count)

    @cached_property
    def _index(self) -> CentreIndex:
        return CentreIndex.of(self.member_directions.T)

    def _whitened(self, encoded: Floats) -> Floats:
        return unit(encoded[:, : len(self.code_directions)] @ self.member_whitening)

    def within_topics(self, encoder: Floats) -> Floats:
        """(states, units) these rows, less all that lies across every topic's direction."""
        return encoder[:, : len(self._projection)] @ self._projection

    @cached_property
    def _projection(self) -> Floats:
        span = np.linalg.qr(self.code_directions)[0]
        return span @ span.T

    def take(self, topics: NDArray[np.integer]) -> "Axes":
        codes, shares = (m.take(topics, 1) for m in (self.code_directions, self.member_directions))
        return Axes(codes, self.code_offset[topics], self.member_whitening, shares)


def mean_word(layout: Layout, table: Floats) -> Floats:
    """(width,) the row that a token of the content has on average."""
    frequency = layout.content_frequency()
    return (frequency / frequency.sum()).astype(np.float32) @ table


def centre(layout: Layout, table: Floats) -> None:
    """Leave W less the mean word's weights, in place, so that sums over documents are centred."""
    end = layout.wing.start if layout.wing else len(table)  # A wing's values are centred already.
    table[:end] -= mean_word(layout, table)
    table[:, layout.units :] = 0


def transform(table: Floats, matrix: Floats) -> None:
    """Multiply the first columns by a square matrix, in place."""
    for rows in slabs(len(table)):
        table[rows, : len(matrix)] = table[rows, : len(matrix)] @ matrix


@dataclass(frozen=True, eq=False)
class Smoothing:
    """A task: Xᵀ unit(X_coded · W), over all blocks, as if the table had been through `centre`."""

    coded: tuple[int, ...]
    content: tuple[int, ...]
    mean: Floats  # (units,) of the mean word

    @classmethod
    def of(cls, layout: Layout, table: Floats) -> "Smoothing":
        return cls(layout.coded, layout.content, mean_word(layout, table)[: layout.units])

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        return partial(self._compute, tuple(map(index.localise, batch)))

    def _compute(self, batch: Minibatch, table: Floats) -> ChunkSum:
        sums, units = summed(batch, table, self.coded), len(self.mean)
        sums[:, :units] -= np.outer(sum(batch[b].totals() for b in self.content), self.mean)
        sums[:, units:] = 0
        directions, total = unit(sums), aligned_zeros(*table.shape)
        for rows in batch:
            rows.add_transposed(directions, total)
        return ChunkSum(total)


class Encoded(NamedTuple):
    """Some documents as the clustering sees them."""

    vectors: Floats  # (documents, width) X_coded · encoder
    boilerplate: Floats  # (documents, 1)


@dataclass(frozen=True, eq=False)
class Encoding:
    """A task whose note is the chunk's documents, `Encoded`."""

    coded: tuple[int, ...]
    boilerplate: Floats  # (states,)

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        coded = tuple(index.localise(batch[b]) for b in self.coded)
        amounts = amounts_in(coded, self.boilerplate[index.used()])
        blocks = range(len(coded))
        return lambda table: ChunkSum(note=Encoded(summed(coded, table, blocks), amounts))


def predicting_weights(encoder: Floats, scale: float) -> Floats:
    """Rows of the encoder, scaled to predict words. Their length levels off at a limit.

    Without it, the words of one tight subject would get logits beyond any real odds, and force a
    small scale on all the others.
    """
    weights = encoder * np.float32(scale)
    squares = np.einsum("ij,ij->i", weights, weights) / tuning.validation.longest_weights**2
    weights /= ((1 + squares**2) ** 0.25)[:, None].astype(np.float32)
    return weights


def turn_to_principal_axes(layout: Layout, table: Floats) -> None:
    """Rotate W, in place, so that each direction that the prior has emptied is one hidden unit."""
    weights = table[:, : layout.units]
    axes = np.linalg.eigh((weights.T @ weights).astype(np.float64))[1][:, ::-1]
    transform(table, axes.astype(np.float32))


def relevance(rates: NDArray[np.floating], overall: NDArray[np.floating]) -> Floats:
    """How much a word's rate q in some documents says of them, given its overall rate q₀.

    q^1.4 log(q/q₀) for a word that is more common there, and q₀^1.4 log(q/q₀) for one less so.
    The ratio is damped, so a word that never occurs does not get an infinite score.
    """
    damping = tuning.readout.rate_damping * overall + 1e-12
    ratio = np.log((rates + damping) / (overall + damping))
    return (np.maximum(rates, overall) ** tuning.readout.rate_power * ratio).astype(np.float32)


def exclusive(scores: Floats, own: Floats, best: Floats, clusters: int) -> Floats:
    """In place: a word counts less for a topic if it says more of another.

    `own` is its highest score in the topic's clusters, and `best` that in any of all `clusters`.
    """
    tuned = tuning.readout
    ratios = own / np.maximum(best, 1e-20)
    np.maximum(ratios, 1e-6, out=ratios)  # Powers of zero are slow.
    ratios **= tuned.exclusivity * min(tuned.exclusive_topics / clusters, 1) ** tuned.leniency
    scores *= np.maximum(ratios, scores <= 0, out=ratios)
    return scores
