"""How well a document's topics explain its words, which tells whether it has a topic at all.

Shares sum to 1 whatever the text is. Under them, a word w has the probability q_w = Σ_k π_k φ_wk.
It counts as explained as far as that exceeds a floor ε, and

    fit = Σ_w x_w q_w / (q_w + ε) / (N + N₀)

N is the weight of all the document's words, so unknown ones lower the fit. So do known words that
are rare, or that belong to many different topics. N₀, a part of the usual length, discounts a text
that is much shorter than the model's own, as some topic explains any two words.

The sum is over an edited model's clusters, so merging and hiding change no document's fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.trained import Coder, TopicModel


@dataclass(frozen=True, eq=False)
class DocumentFit:
    """Gives documents their shares of the clusters, and their fit."""

    coder: Coder  # of those shares
    occurrence: Floats  # (states, clusters)
    scales: dict[int, Floats]  # for each block of terms, (clusters,) from occurrence to φ / ε

    @classmethod
    def of(cls, model: TopicModel) -> "DocumentFit":
        clusters = model.ungrouped()
        scales = {b: _scale(counts) for b, counts in _term_counts(clusters)}
        return cls(clusters.coder("shares"), clusters.occurrence, scales)

    def __call__(self, batch: Minibatch, lengths: Floats) -> tuple[Floats, Floats]:
        """(documents, clusters) and (documents,). `lengths` include the unknown words."""
        shares, explained = self.coder(batch), np.zeros(len(lengths))
        mixed = min(tuning.shares.topics, shares.shape[1])
        largest = np.argpartition(-shares, mixed - 1, axis=1)[:, :mixed]
        for b, scale in self.scales.items():
            rows = batch[b]
            row = np.repeat(np.arange(rows.size), rows.lengths())
            odds = np.zeros(len(row), np.float32)
            for k in largest.T:
                factors = shares[np.arange(rows.size), k] * scale[k]
                odds += self.occurrence[rows.indices, k[row]] * factors[row]
            explained += np.bincount(row, rows.data * _explained(odds), rows.size)
        padding = tuning.assignment.padding * self.coder.layout.length
        return shares, (explained / (lengths + padding)).astype(np.float32)


def least_fit(model: TopicModel) -> float:
    """The fit that a document needs to be given a topic."""
    measured: float | None = model.record.get("least_fit")
    return estimated_least_fit(model) if measured is None else measured


def estimated_least_fit(model: TopicModel) -> float:
    """For a model without held-out documents, or of a release that measured none.

    It is a part of the usual fit, which follows from the counts: each use of a word is explained by
    the word's other uses in the same cluster.
    """
    tuned, explained, total = tuning.assignment, 0.0, 0.0
    for b, counts in _term_counts(model.ungrouped()):
        documents, least = documents_and_min_df(model, b)
        for uses, scale in zip(counts[documents > least].T, _scale(counts), strict=True):
            explained += float(uses @ _explained((uses - 1) * scale))
        # By Zipf's law, the uses of the words that are in just d documents go as 1 / d.
        pruned = np.sum(documents == least) * least**2 * np.sum(1 / np.arange(1, least))
        total += float(documents.sum() + pruned)
    return part_of_usual_fit(model) * explained / max(total, 1) / (1 + tuned.padding)


def part_of_usual_fit(model: TopicModel) -> float:
    """Nearly all documents reach it. The fits of short texts lie further apart."""
    tuned = tuning.assignment
    return tuned.of_usual_fit / (1 + tuned.short_length / model.layout.length)


def documents_and_min_df(model: TopicModel, b: int) -> tuple[NDArray[np.intp], int]:
    """How many training documents have each term of a block, and how many a term needed.

    The latter is the commonest of the low counts, which also holds where another program pruned.
    """
    counts = model.ungrouped().occurrence[model.layout.blocks[b].span]
    documents = np.rint(counts.sum(axis=1)).astype(np.intp)
    highest = model.settings["min_df"] or tuning.vocabulary.min_df[-1][1]
    return documents, int(np.bincount(documents, minlength=2)[1 : highest + 1].argmax()) + 1


def _term_counts(model: TopicModel) -> Iterator[tuple[int, Floats]]:
    """Each content block of words or tags, with its rows of `occurrence`."""
    for b in model.layout.content:
        if model.features.lexicons[b].kind in ("words", "tags"):
            yield b, model.occurrence[model.layout.blocks[b].span]


def _scale(counts: Floats) -> Floats:
    """ε goes by the words' perplexity and not their number, which a long tail would inflate."""
    totals = counts.sum(axis=1, dtype=np.float64)
    rates = totals[totals > 0] / totals.sum()
    floor = tuning.assignment.floor * np.exp(rates @ np.log(rates))
    sizes: NDArray[np.float64] = np.maximum(counts.sum(axis=0, dtype=np.float64), 1e-9)
    return (1 / (floor * sizes)).astype(np.float32)


def _explained(odds: Floats) -> Floats:
    odds = np.maximum(odds, 0)
    return odds / (1 + odds)
