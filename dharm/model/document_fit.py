"""How well a document's topics explain its words, which tells whether it has a topic at all.

Shares sum to 1 whatever the text is. Under them, a word w has the probability q_w = Σ_k π_k φ_wk.
It counts as explained as far as that exceeds a floor ε, and

    fit = Σ_w x_w q_w / (q_w + ε) / (N + N₀)

N is the weight of all the document's words, so unknown ones lower the fit. So do known words that
are rare, or that belong to many different topics. N₀, a part of the usual length, discounts a text
that is much shorter than the model's own, as some topic explains any two words.

With a wing, the vector has a fit too: its cosine with what the topics expect of it, discounted if
it lies further from the mean than is usual. The two fits are averaged, at the wing's lead. Their
scales differ, so there is a least fit for each kind of `EVIDENCE`.

The sum is over an edited model's clusters, so merging and hiding change no document's fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.mixture import values_at
from dharm.kernels.rows import Floats, Indices, Minibatch, SparseRows
from dharm.model import sparse
from dharm.model.layout import Layout
from dharm.model.sparse import Sparse
from dharm.model.trained import Coder, TopicModel
from dharm.model.vectors import unit

# What a document has that the model knows, and the key of the least fit for that in the `record`.
WORDS, VECTOR, BOTH = range(3)
EVIDENCE = {WORDS: "least_fit", VECTOR: "least_fit_of_vector", BOTH: "least_fit_of_both"}


@dataclass(frozen=True, eq=False)
class DocumentFit:
    """Gives documents their shares of the clusters, and their fit."""

    coder: Coder  # of those shares
    occurrence: SparseRows  # (clusters, states)
    scales: dict[int, Floats]  # for each block of terms, (clusters,) from occurrence to φ / ε
    vectors: Floats | None  # (clusters, dimensions) the direction that each expects of the wing

    @classmethod
    def of(cls, model: TopicModel) -> "DocumentFit":
        clusters = model.ungrouped()
        scales = {b: _scale(counts) for b, counts in _term_counts(clusters)}
        vectors = None
        if wing := model.layout.wing:
            vectors = model.coder().table[wing.span, : model.layout.units].T
            vectors = unit(model.axes.code_directions.T @ vectors if model.axes else vectors)
        return cls(
            clusters.coder("shares"), sparse.as_rows(clusters.occurrence.T.tocsr()), scales, vectors
        )

    def counts(self, rows: SparseRows, clusters: Indices) -> Floats:
        """(few, entries) how often each entry's term occurs in its row's few `clusters`."""
        return values_at(rows, self.occurrence, self.coder.layout.states, clusters)

    def __call__(self, batch: Minibatch, lengths: Floats) -> tuple[Sparse, Floats]:
        """(documents, clusters) and (documents,). `lengths` include the unknown words."""
        clusters, values = self.coder.coding.leading(batch, batch, self.coder.table)
        shares = sparse.of_pairs(clusters, values, self.coder.columns)
        if values.shape[1] > (mixed := tuning.shares.topics):
            largest = np.argpartition(-values, mixed - 1, axis=1)[:, :mixed]
            clusters = np.take_along_axis(clusters, largest, 1)
            values = np.take_along_axis(values, largest, 1)
        explained = np.zeros(len(lengths))
        for b, scale in self.scales.items():
            rows, factors = batch[b], values * scale[clusters]
            row = np.repeat(np.arange(rows.size), rows.lengths())
            odds = np.einsum("ke,ek->e", self.counts(rows, clusters), factors[row])
            explained += np.bincount(row, rows.data * _explained(odds), rows.size)
        padding = tuning.assignment.padding * self.coder.layout.length
        fits, evidence = (explained / (lengths + padding)).astype(np.float32), self.evidence(batch)
        if (embedded := evidence != WORDS).any():
            (real,) = self.coder.layout.real
            parts = _vector_parts(self.coder.layout)[evidence[embedded]]
            fits[embedded] *= 1 - parts
            fits[embedded] += parts * self._of_vectors(batch[real], shares[embedded])
        return shares, fits

    def evidence(self, batch: Minibatch) -> NDArray[np.intp]:
        """(documents,) keys of `EVIDENCE`."""
        kinds = np.full(batch[0].size, WORDS)
        if self.vectors is not None:
            has_word = np.any([batch[b].lengths() for b in self.scales], axis=0)
            (real,) = self.coder.layout.real
            kinds = np.where(batch[real].lengths() > 0, np.where(has_word, BOTH, VECTOR), kinds)
        return kinds

    def _of_vectors(self, rows: SparseRows, shares: Sparse) -> Floats:
        wing = self.coder.layout.wing
        assert wing is not None
        assert self.vectors is not None
        values = wing.dense(rows)
        cosines = np.einsum("ij,ij->i", unit(values), unit(shares @ self.vectors))
        remoteness = np.maximum(np.einsum("ij,ij->i", values, values) / wing.precision, 1)
        return np.clip(cosines, 0, 1) / remoteness**tuning.assignment.remoteness_power


def _vector_parts(layout: Layout) -> NDArray[np.float64]:
    """For each kind of evidence, the vector's part in the fit."""
    return np.array([0, 1, layout.lead / (1 + layout.lead)])


def kinds_of_evidence(model: TopicModel) -> list[int]:
    return list(EVIDENCE) if model.layout.wing else [WORDS]


def least_fit(model: TopicModel, evidence: int = WORDS) -> float:
    """The fit that a document needs to be given a topic."""
    measured: float | None = model.record.get(EVIDENCE[evidence])
    return estimated_least_fit(model, evidence) if measured is None else measured


def estimated_least_fit(model: TopicModel, evidence: int) -> float:
    """For a model without held-out documents, or of a release that measured none."""
    part = float(_vector_parts(model.layout)[evidence])
    return (1 - part) * _estimate_for_words(model) + part * tuning.assignment.least_of_vector


def _estimate_for_words(model: TopicModel) -> float:
    """A part of the usual fit, which follows from the counts.

    Each use of a word is explained by the word's other uses in the same cluster.
    """
    tuned, explained, total = tuning.assignment, 0.0, 0.0
    for b, counts in _term_counts(model.ungrouped()):
        documents, least = documents_and_min_df(model, b)
        uses = counts[documents > least]
        odds = (uses.data - 1) * _scale(counts)[uses.indices]
        explained += float(np.sum(uses.data * _explained(odds), dtype=np.float64))
        # By Zipf's law, the uses of the words that are in just d documents go as 1 / d.
        pruned = np.sum(documents == least) * least**2 * np.sum(1 / np.arange(1, least))
        total += float(documents.sum() + pruned)
    return part_of_usual_fit(model, WORDS) * explained / max(total, 1) / (1 + tuned.padding)


def part_of_usual_fit(model: TopicModel, evidence: int) -> float:
    """Nearly all documents reach it. The fits of short texts lie further apart."""
    tuned, part = tuning.assignment, float(_vector_parts(model.layout)[evidence])
    of_words = tuned.of_usual_fit / (1 + tuned.short_length / model.layout.length)
    return (1 - part) * of_words + part * tuned.of_usual_for_vector


def documents_and_min_df(model: TopicModel, b: int) -> tuple[NDArray[np.intp], int]:
    """How many training documents have each term of a block, and how many a term needed.

    The latter is the commonest of the low counts, which also holds where another program pruned.
    """
    counts = sparse.row_sums(model.ungrouped().occurrence)
    documents = np.rint(counts[model.layout.blocks[b].span]).astype(np.intp)
    highest = model.settings["min_df"] or tuning.vocabulary.min_df[-1][1]
    return documents, int(np.bincount(documents, minlength=2)[1 : highest + 1].argmax()) + 1


def _term_counts(model: TopicModel) -> Iterator[tuple[int, Sparse]]:
    """Each content block of words or tags, with its rows of `occurrence`."""
    for b in model.layout.content:
        if model.features.lexicons[b].kind in ("words", "tags"):
            yield b, model.occurrence[model.layout.blocks[b].span]


def _scale(counts: Sparse) -> Floats:
    """ε goes by the words' perplexity and not their number, which a long tail would inflate."""
    totals = sparse.row_sums(counts).astype(np.float64)
    rates = totals[totals > 0] / totals.sum()
    floor = tuning.assignment.floor * np.exp(rates @ np.log(rates))
    sizes = np.maximum(sparse.column_sums(counts), 1e-9)
    return (1 / (floor * sizes)).astype(np.float32)


def _explained(odds: Floats) -> Floats:
    odds = np.maximum(odds, 0)
    return odds / (1 + odds)
