"""Say what each document is about: its topic, that topic's share, and the words that show it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.topics.description import names_or_labels
from dharm.corpus.sources import Piece, Source
from dharm.kernels.rows import Floats, Indices, SparseRows, offsets, side_by_side
from dharm.model import sparse
from dharm.model.document_fit import DocumentFit, kinds_of_evidence, least_fit
from dharm.model.grouping import Grouping
from dharm.model.readout import relevance
from dharm.model.sparse import Sparse
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.text.documents import Documents

log = logging.getLogger("dharm")

COLUMNS = pa.schema(
    [
        ("id", pa.string()),
        ("topic", pa.int32()),
        ("label", pa.string()),
        ("share", pa.float32()),
        ("fit", pa.float32()),
        ("words", pa.string()),
    ]
)
WORDS = 5  # Of a document, shown with each of its topics.
LEAST_SHARE = 0.01  # Of a topic that is listed after a document's first.


def assignments(
    model: TopicModel, top: int, kept: Mapping[str, str], source: Source, cluster: Cluster
) -> Iterator[pa.Table]:
    """The `COLUMNS` in input order, then for each key of `kept` the source's field that it names.

    A document has a row for each of its `top` largest topics, and one if it has none.
    """
    documents = without = 0
    work = partial(_assign, Assigner.of(model), top, kept)
    for table, count in source.map(work, cluster, "assigning topics"):
        documents += count
        without += table["topic"].null_count
        yield table
    log.info(f"{documents - without:,} of {documents:,} documents have a topic")


def _assign(
    assigner: "Assigner", top: int, kept: Mapping[str, str], piece: Piece
) -> tuple[pa.Table, int]:
    documents = piece.load()
    with single_threaded():
        table, rows = assigner(documents, top)
    for name, field in kept.items():
        table = table.append_column(name, documents.fields[field].texts().take(rows))
    return table, len(documents)


@dataclass(frozen=True, eq=False)
class Assigner:
    """What a worker needs of a model to assign topics."""

    fit: DocumentFit
    least_fits: NDArray[np.float64]  # by the kind of evidence
    grouping: Grouping
    labels: pa.Array  # (topics,) a topic's name, or else its label
    terms: pa.Array  # of the content
    term_rows: NDArray[np.intp]  # their states, ascending
    members: Floats  # (clusters,)
    overall: Floats  # (states,) the share of all documents that have each
    boilerplate: Floats  # (states,)

    @classmethod
    def of(cls, model: TopicModel) -> "Assigner":
        clusters = model.ungrouped()
        members = np.maximum(clusters.members, 1e-9).astype(np.float32)
        return cls(
            DocumentFit.of(model),
            np.array([least_fit(model, k) for k in kinds_of_evidence(model)]),
            model.grouping,
            pa.array(names_or_labels(model), pa.string()),
            model.content_terms(),
            model.layout.content_rows(),
            members,
            model.overall_rates(),
            model.boilerplate,
        )

    def __call__(self, documents: Documents, top: int) -> tuple[pa.Table, NDArray[np.intp]]:
        """The table, and the document of each of its rows."""
        grouping, features = self.grouping, self.fit.coder.features
        batch = features.batch(documents)
        by_cluster, fits = self.fit(batch, features.lengths(documents, self.fit.scales))
        # What a topic gets of the hidden share is no sign that the document is about it.
        own, hidden = by_cluster @ grouping.matrix, by_cluster @ grouping.hidden.astype(np.float32)
        most = sparse.row_maxima(own)
        fitting = (fits > 0) & (fits >= self.least_fits[self.fit.evidence(batch)])
        fitting &= most >= tuning.assignment.of_hidden_share * hidden

        least = np.where(fitting, np.minimum(most, LEAST_SHARE), np.inf)
        own = sparse.only(own, own.data >= sparse.by_entry(own, least))
        own.data += sparse.by_entry(own, hidden) * grouping.spread[own.indices].astype(np.float32)
        listed, none = sparse.leading(own, top), ~fitting
        rows = np.repeat(np.arange(len(fits)), np.maximum(np.diff(listed.indptr), 1))
        columns, shares = np.zeros(len(rows), np.intp), np.zeros(len(rows), np.float32)
        columns[fitting[rows]], shares[fitting[rows]] = listed.indices, listed.data
        topics = grouping.ids[columns]
        clusters = self._largest_clusters(by_cluster[rows], topics)
        content = side_by_side([batch[b] for b in self.fit.scales]).take(rows)
        table = [
            documents.ids.take(rows),
            pa.array(topics, pa.int32(), mask=none[rows]),
            self.labels.take(pa.array(columns, mask=none[rows])),
            pa.array(shares, mask=none[rows]),
            fits[rows],
            pc.if_else(none[rows], None, self._telling_words(content, clusters)),
        ]
        return pa.table(table, schema=COLUMNS), rows

    def _largest_clusters(self, shares: Sparse, topics: NDArray[np.int64]) -> Indices:
        """Of each row's topic, the cluster with the most of its `shares`."""
        is_own = self.grouping.owners[shares.indices] == sparse.by_entry(shares, topics)
        largest = sparse.leading(sparse.with_values(shares, shares.data * is_own), 1)
        return largest.indices.astype(np.int32)

    def _telling_words(self, content: SparseRows, clusters: Indices) -> pa.Array:
        """For each row, those of its words that most mark out its cluster, best first."""
        row, states = np.repeat(np.arange(content.size), content.lengths()), content.indices
        rates = self.fit.counts(content, clusters.reshape(-1, 1))[0] / self.members[clusters[row]]
        together = 1 + self.boilerplate[states]
        scores = content.data * relevance(rates / together, self.overall[states] / together)
        if len(self.members) == 1:  # A lone topic has every document, so no word marks it out.
            scores = content.data * rates
        order = np.flatnonzero(scores > 0)
        order = order[np.lexsort((-scores[order], row[order]))]
        found = np.bincount(row[order], minlength=content.size)
        best = order[np.arange(len(order)) - offsets(found)[row[order]] < WORDS]
        ends = offsets(np.minimum(found, WORDS)).astype(np.int32)
        words = self.terms.take(np.searchsorted(self.term_rows, states[best]))
        return pc.binary_join(pa.ListArray.from_arrays(ends, words), ", ")
