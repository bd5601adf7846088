"""From trained weights to codes for search and topics for people.

The likelihood does not change when y is rotated, so the hidden axes mean nothing by themselves,
and a word's raw weights are noisiest where it is rarest. The readout therefore has three stages:

1. `Smoothing` gives each word the mean direction of its documents' hidden means: the encoder.
2. `clustering.fit_axes` finds T directions around which the encoded documents gather: the topics.
3. `Occurrence` counts how often each word occurs in each topic's documents, which ranks the words.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Minibatch, RowIndex, widen
from dharm.model.boilerplate import amounts_in, weight_of
from dharm.model.layout import Layout, summed
from dharm.model.sums import ChunkSum, Compute
from dharm.model.vectors import nearest_rotation, softmax, unit


@dataclass(frozen=True, eq=False)
class Axes:
    """Turns encoded documents z, (documents, ≥ T), into codes and shares. Column k is topic k."""

    code_directions: Floats  # (T, T) columns whose length is the sharpness
    code_offset: Floats  # (T,)
    share_whitening: Floats  # (T, T)
    share_directions: Floats  # (T, T) likewise

    def codes(self, encoded: Floats) -> Floats:
        """exp(sharpness × cos(z, topic)), less its mean. An empty document gets zeros."""
        directions = unit(encoded[:, : len(self.code_offset)])
        codes = np.exp(directions @ self.code_directions)
        codes -= self.code_offset
        codes[~directions.any(axis=1)] = 0
        return codes

    def shares(self, encoded: Floats) -> Floats:
        """Positive, and summing to 1. An empty document gets equal shares."""
        whitened = unit(encoded[:, : len(self.code_offset)] @ self.share_whitening)
        return softmax(whitened @ self.share_directions)


def centred(layout: Layout, table: Floats) -> Floats:
    """(states, width) W less the mean word's weights, so that sums over documents are centred."""
    frequency = layout.content_frequency()
    weights = table - (frequency / frequency.sum()).astype(np.float32) @ table
    weights[:, layout.topics :] = 0
    return weights


@dataclass(frozen=True)
class Smoothing:
    """A task: Xᵀ unit(X_content · table), over all blocks."""

    content: tuple[int, ...]

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        return partial(self._compute, tuple(map(index.localise, batch)))

    def _compute(self, batch: Minibatch, table: Floats) -> ChunkSum:
        directions = unit(summed(batch, table, self.content))
        total = aligned_zeros(*table.shape)
        for rows in batch:
            rows.add_transposed(directions, total)
        return ChunkSum(total)


class Encoded(NamedTuple):
    """Some documents as the clustering sees them."""

    vectors: Floats  # (documents, width) X_content · encoder
    boilerplate: Floats  # (documents, 1)


@dataclass(frozen=True, eq=False)
class Encoding:
    """A task whose note is the chunk's documents, `Encoded`."""

    content: tuple[int, ...]
    boilerplate: Floats  # (states,)

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        content = tuple(index.localise(batch[b]) for b in self.content)
        amounts = amounts_in(content, self.boilerplate[index.used()])
        blocks = range(len(content))
        return lambda table: ChunkSum(note=Encoded(summed(content, table, blocks), amounts))


@dataclass(frozen=True, eq=False)
class Occurrence:
    """A task: for each state, the summed shares of the documents that have it, and their number.

    `occurrence_of` reads the sum, and the note is the summed shares of all documents. With `axes`
    the table is the encoder. Without, it is the model's, and shares are the log-normal strengths
    scaled to sum to 1. A document with much boilerplate counts less towards its words' shares.
    """

    layout: Layout
    axes: Axes | None
    boilerplate: Floats  # (states,)

    def prepare(self, batch: Minibatch, rng: np.random.Generator, index: RowIndex) -> Compute:
        batch = tuple(map(index.localise, batch))
        content = tuple(batch[b] for b in self.layout.content)
        weights = weight_of(amounts_in(content, self.boilerplate[index.used()]))
        return partial(self._compute, batch, weights)

    def _compute(self, batch: Minibatch, weights: Floats, table: Floats) -> ChunkSum:
        layout, content = self.layout, self.layout.content
        if self.axes is None:
            shares = softmax(layout.hidden_mean(batch, table, content)[:, : layout.topics])
        else:
            shares = self.axes.shares(summed(batch, table, content))
        shares[np.sum([batch[b].lengths() for b in content], axis=0) == 0] = 0
        total = aligned_zeros(len(table), layout.width)
        for b, rows in enumerate(batch):
            padded = widen(shares * weights if b in content else shares, layout.width)
            padded[:, layout.topics] = shares.any(axis=1)
            rows._replace(data=np.ones_like(rows.data)).add_transposed(padded, total)
        return ChunkSum(total, shares.sum(axis=0, dtype=np.float64))


def occurrence_of(sums: Floats, topics: int) -> Floats:
    """(states, topics) from the sums of `Occurrence`: a row adds up to its number of documents."""
    shares, documents = sums[:, :topics], sums[:, topics]
    return shares * (documents / np.maximum(shares.sum(axis=1), np.float32(1e-20)))[:, None]


def align_hidden(layout: Layout, table: Floats, encoder: Floats, axes: Axes) -> None:
    """Rotate W, in place, so that hidden unit k is as near as a rotation allows to topic k."""
    topics = layout.topics
    weighted = centred(layout, table)[:, :topics]
    weighted *= layout.content_frequency().astype(np.float32)[:, None]
    toward = axes.share_whitening @ axes.share_directions
    rotation = nearest_rotation((weighted.T @ encoder[:, :topics]) @ toward)
    table[:, :topics] = table[:, :topics] @ rotation


def turn_to_principal_axes(layout: Layout, table: Floats) -> None:
    """Rotate W, in place, so that each direction that the prior has emptied is one hidden unit."""
    weights = table[:, : layout.topics]
    axes = np.linalg.eigh((weights.T @ weights).astype(np.float64))[1][:, ::-1]
    weights[:] = weights @ axes.astype(np.float32)


def relevance(rates: NDArray[np.floating], overall: NDArray[np.floating]) -> Floats:
    """How much a word's rate q in some documents says of them, given its overall rate q₀.

    q^1.4 log(q/q₀) for a word that is more common there, and q₀^1.4 log(q/q₀) for one less so.
    The ratio is damped, so a word that never occurs does not get an infinite score.
    """
    damping = 0.01 * overall + 1e-12
    ratio = np.log((rates + damping) / (overall + damping))
    return (np.maximum(rates, overall) ** tuning.readout.rate_power * ratio).astype(np.float32)


def exclusive(scores: Floats) -> Floats:
    """(words, topics), in place: a word counts less for a topic if it says more of another."""
    ratios = np.maximum(scores, 0) / np.maximum(scores.max(axis=1, keepdims=True), 1e-30)
    return np.multiply(scores, ratios**tuning.readout.exclusivity, out=scores, where=scores > 0)
