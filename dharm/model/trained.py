"""A trained model: all that is needed to read new documents, code them and describe topics."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Indices, Minibatch
from dharm.model import sparse
from dharm.model.grouping import Clusters, Grouping
from dharm.model.layout import Layout, slabs, summed
from dharm.model.prediction import Classifier, Prediction
from dharm.model.readout import Axes, exclusive, predicting_weights, relevance
from dharm.model.share_sums import ShareSums
from dharm.model.shares import Mixture
from dharm.model.sparse import Sparse
from dharm.model.vectors import largest, softmax
from dharm.options import name_key, suggest

if TYPE_CHECKING:  # The model only carries these, for those who read text for it.
    from dharm.text.features import Features
    from dharm.text.schema import Schema

LARGEST_EXPONENT = 80.0  # e^80 still fits a float32.
SHUNNED_WORDS = 500  # A word that a topic lacks is scored only if it is among so many commonest.


@dataclass(frozen=True, eq=False)
class Coding:
    """One kind of code as a function of documents and a table, or of the rows that they use."""

    layout: Layout
    axes: Axes | None  # None where the table is the model's own
    kind: str  # "code", "shares", "hidden", "strengths", or "cluster": 1 for the nearest topic
    given: tuple[int, ...]  # the blocks that it is made from
    grouping: Grouping | None = None  # of an edited model, where the columns are topics
    mixture: Mixture | None = None  # for shares that are proportions, and not memberships

    @property
    def clusters(self) -> int:
        return self.layout.units if self.axes is None else self.axes.topics

    def __call__(self, batch: Minibatch, table: Floats) -> Floats:
        """(documents, topics), or (documents, units) for the hidden mean and its exponential."""
        if self.mixture:
            values: Floats = self.sparse(batch, batch, table).toarray()
        else:
            values = self._dense(batch, table)
        if self.grouping:
            values = (self.grouping.codes if self.kind == "code" else self.grouping.shares)(values)
        if self.kind == "shares" and (self.mixture or self.grouping):
            values[self.is_empty(batch)] = 1 / values.shape[1]
        return values

    def sparse(self, batch: Minibatch, local: Minibatch, table: Floats) -> Sparse:
        """(documents, clusters) of `leading`. An empty document has no entries."""
        values = sparse.of_pairs(*self.leading(batch, local, table), self.clusters)
        return sparse.only(values, sparse.by_entry(values, ~self.is_empty(batch)))

    def leading(self, batch: Minibatch, local: Minibatch, table: Floats) -> tuple[Indices, Floats]:
        """The clusters in which each document has a part, and those parts.

        `local` are the same documents, with their states numbered as the rows of `table`.
        """
        if self.axes and self.mixture:
            encoded = summed(local, table, self.given)
            return self.mixture.proportions(self.layout, self.axes, batch, self.given, encoded)
        if self.axes and self.kind == "cluster":
            nearest = self.axes.nearest(summed(local, table, self.given), 1).places
            return nearest, np.ones(nearest.shape, np.float32)
        values = self._dense(local, table)
        return np.tile(np.arange(self.clusters, dtype=np.int32), (len(values), 1)), values

    def is_empty(self, batch: Minibatch) -> NDArray[np.bool_]:
        return np.sum([batch[b].lengths() for b in self.given], axis=0) == 0

    def _dense(self, batch: Minibatch, table: Floats) -> Floats:
        if self.axes is None:
            hidden = self.layout.hidden_mean(batch, table, self.given)[:, : self.layout.units]
            if self.kind == "strengths":
                return np.exp(np.minimum(hidden, LARGEST_EXPONENT))
            return softmax(hidden) if self.kind == "shares" else np.ascontiguousarray(hidden)
        encoded = summed(batch, table, self.given)
        return self.axes.codes(encoded) if self.kind == "code" else self.axes.memberships(encoded)


@dataclass(frozen=True, eq=False)
class Coder:
    """Codes documents with one sparse product. It holds the one table that its kind needs."""

    features: "Features"
    coding: Coding
    table: Floats
    least_concord: float = 0.0  # of vectors like the model's, if it was measured with this table

    def __call__(self, batch: Minibatch) -> Floats:
        return self.coding(batch, self.table)

    def for_comparing(self) -> "Coder":
        """For codes to compare: an even sample of many topics gives about the same cosines."""
        axes, grouping, most = self.coding.axes, self.coding.grouping, tuning.search.compared_topics
        if axes is None or self.columns <= most:
            return self
        shown = np.flatnonzero(~grouping.hidden) if grouping else np.arange(axes.topics)
        sample = axes.take(shown[np.arange(most) * len(shown) // most])
        return replace(self, coding=replace(self.coding, axes=sample, grouping=None))

    def shares(self, batch: Minibatch) -> tuple[Sparse, Floats]:
        """(documents, topics) each topic's own share, and (documents,) that of hidden ones."""
        shares, grouping = self.coding.sparse(batch, batch, self.table), self.coding.grouping
        if grouping is None:
            return shares, np.zeros(shares.shape[0], np.float32)
        return shares @ grouping.matrix, shares @ grouping.hidden.astype(np.float32)

    @property
    def layout(self) -> Layout:
        return self.coding.layout

    @property
    def given(self) -> tuple[int, ...]:
        return self.coding.given

    @property
    def columns(self) -> int:
        return len(self.coding.grouping.ids) if self.coding.grouping else self.coding.clusters

    def is_empty(self, batch: Minibatch) -> NDArray[np.bool_]:
        return self.coding.is_empty(batch)


@dataclass(frozen=True, eq=False)
class TopicModel:
    """Without `encoder` and `axes`, the topics are the hidden units, as in the papers."""

    schema: "Schema"
    features: "Features"
    layout: Layout
    table: Floats  # (states, width) W and θ
    encoder: Floats | None  # (states, width)
    axes: Axes | None
    # (states, topics) the documents that have each state. For content, they count in their nearest
    # topic, or by their shares if those are not `proportional`; for an attribute, by their shares.
    occurrence: Sparse
    members: NDArray[np.float64]  # (topics,) all documents, counted as for the content
    sizes: NDArray[np.float64]  # (topics,) their summed shares
    stability: Floats | None  # (topics,) from 0 to 1, if it was measured: see `model.clustering`
    proportional: bool  # Whether shares are proportions. If not, they are the memberships.
    boilerplate: Floats  # (states,) about how many other words always come with each
    settings: dict[str, Any]  # The options of training, with every default filled in.
    record: dict[str, Any]  # What was trained on, and how it went.
    encoder_scale: float | None = None  # Set where the encoder predicts words: see `word_table`.
    version: int = 1
    names: dict[int, str] = field(default_factory=dict)  # What users call the topics, by id.
    # For each topic, its most typical documents: each one's `id`, `snippet` and `score`.
    examples: list[list[dict[str, Any]]] = field(default_factory=list)
    clusters: Clusters | None = None  # If it is edited. `axes` always have a column for each.
    classifiers: dict[int, Classifier] = field(default_factory=dict)  # By block.
    share_sums: ShareSums | None = None  # By period and category, with a time field: for trends.
    # (states, languages) each word's documents in the first states of the schema's language.
    word_languages: Floats | None = None

    @property
    def topics(self) -> int:
        """How many there are."""
        return len(self.sizes)

    @property
    def ids(self) -> list[int]:
        """The id of the topic in each column. They count from 0, but edits leave gaps."""
        return self.clusters.grouping.ids.tolist() if self.clusters else list(range(self.topics))

    @property
    def grouping(self) -> Grouping:
        if self.clusters:
            return self.clusters.grouping
        return Grouping(np.arange(self.topics), np.zeros(self.topics, np.bool_), self.sizes)

    def ungrouped(self) -> "TopicModel":
        """With each cluster as a topic, as training sees it. An edited model loses its examples."""
        if self.clusters is None:
            return self
        grouping, occurrence, members, stability = self.clusters
        own = replace(self, occurrence=occurrence, members=members, sizes=grouping.sizes)
        return replace(own, stability=stability, clusters=None, examples=[])

    def grouped(self, owners: NDArray[np.int64], edited: NDArray[np.bool_]) -> "TopicModel":
        """With its clusters in this `Grouping`. Any beyond its end are topics by themselves."""
        own = self.ungrouped()
        if not edited.any():
            return own
        beyond = np.arange(len(owners), own.topics)
        owners = np.append(owners, beyond)[: own.topics]
        grouping = Grouping(owners, np.pad(edited, (0, len(beyond)))[: own.topics], own.sizes)
        occurrence, hidden = own.occurrence @ grouping.matrix, own.occurrence @ grouping.hidden
        hidden[self.layout.content_rows()] = 0
        occurrence += (Sparse(hidden[:, None]) @ Sparse(grouping.spread[None])).astype(np.float32)
        occurrence.sort_indices()
        return replace(
            own,
            clusters=Clusters(grouping, own.occurrence, own.members, own.stability),
            occurrence=occurrence,
            members=grouping.summed(own.members),
            sizes=grouping.shares(own.sizes),
            stability=None if own.stability is None else grouping.means(own.stability),
            names={k: own.names[k] for k in grouping.ids.tolist() if k in own.names},
            examples=[],
        )

    def topic_id(self, topic: int | str, option: str) -> int:
        """Of the topic with this id or name."""
        ids, topic = self.ids, str(topic).strip()
        known = {name.casefold(): k for k, name in self.names.items()} | {str(k): k for k in ids}
        if (k := known.get(topic.casefold())) is not None:
            return k
        hint = "`dharm topics` lists them"
        if topic.isdecimal() and int(topic) < len(owners := self.grouping.owners):
            owner = owners[int(topic)]
            hint = f"it is part of topic {owner}" if owner in ids else "it is hidden"
        elif self.names and not topic.lstrip("-").isdigit():
            hint = suggest(topic, self.names.values())
        among = f"among {ids[0]} to {ids[-1]}"
        raise InputError(f"{option}: there is no topic {topic!r} {among}; {hint}")

    @property
    def main(self) -> int:
        """The content block with the most weight. A bare text or a matrix is read into it."""
        return max(self.layout.content, key=lambda b: self.layout.blocks[b].frequency.sum())

    def reading(self, blocks: Iterable[int] | None = None, wing: bool = True) -> "Schema":
        """The schema of what is coded, main field first, and of `blocks` or all attributes.

        Vectors may have to be computed, so they are read only where they count.
        """
        wanted = self.layout.attributes if blocks is None else sorted(blocks)
        coded = self.layout.coded if wing else self.layout.content
        order = dict.fromkeys([self.main, *coded, *wanted])
        return replace(self.schema, fields=tuple(self.schema.fields[b] for b in order))

    @property
    def words(self) -> pa.Array:
        """The terms of the main field."""
        return self.features.lexicons[self.main].terms

    @property
    def documents(self) -> int:
        """Those that it was trained on, and those held out."""
        return int(self.record["documents"] + self.record["held_out"])

    @property
    def shares(self) -> NDArray[np.float64]:
        """(topics,) each topic's share of the training documents."""
        return self.sizes / self.sizes.sum()

    @property
    def born(self) -> list[int]:
        """For each id, the version in which it got its meaning."""
        return list(self.record.get("born") or [1] * len(self.grouping.owners))

    def topic_key(self, k: int) -> str:
        """The same in two versions as long as the id means the same."""
        return f"{k}@{self.born[k]}"

    def renamed(self, names: dict[str, str]) -> "TopicModel":
        """`names` go by `topic_key`. An empty one takes a name away."""
        given = {k: names.get(self.topic_key(k), self.names.get(k)) for k in self.ids}
        return replace(self, names={k: name for k, name in given.items() if name})

    def without_examples(self, ids: Container[str]) -> "TopicModel":
        examples = [[one for one in some if one["id"] not in ids] for some in self.examples]
        return replace(self, examples=examples)

    def block_named(self, name: str, option: str) -> int:
        names = [block.name for block in self.layout.blocks]
        for b, known in enumerate(names):
            if name_key(known) == name_key(name):
                return b
        raise InputError(f"{option}: the model has no field {name!r}; {suggest(name, names)}")

    def attribute_named(self, name: str, option: str) -> int:
        b = self.block_named(name, option)
        if b not in self.layout.attributes:
            raise InputError(
                f"{option}: {name!r} is what the model reads, not a label, tags or time beside it; "
                "train with --category, --tags or --time"
            )
        return b

    def coder(self, kind: str = "code", given: tuple[int, ...] | None = None) -> Coder:
        """`given` are the blocks that the codes are made from: by default content and wing."""
        given = self.layout.coded if given is None else given
        of_units = kind in ("hidden", "strengths")
        grouping = self.grouping if self.clusters and not of_units else None
        if self.encoder is None or of_units:
            coding = Coding(self.layout, None, kind, given, grouping)
            return Coder(self.features, coding, self.table)
        mixture = None
        if kind == "shares" and self.proportional:
            mixture = self._mixture
        least = tuning.screen.least_concord * self.record.get("concord", 0)
        coding = Coding(self.layout, self.axes, kind, given, grouping, mixture)
        return Coder(self.features, coding, self.encoder, least)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture.of(self.layout, self.ungrouped().occurrence)

    def word_table(self) -> Floats:
        """(states, width) the table by which half of a document's words predict the other half.

        Matching sets the length of a word's weights by how telling it is, and not by how well it
        predicts other words. So after matching, the encoder takes W's place for the content, as
        far as the topics can see it.
        """
        if self.encoder is None or self.axes is None or self.encoder_scale is None:
            return self.table
        table = self.table.copy()
        for block in (self.layout.blocks[b] for b in self.layout.content):
            for rows in slabs(block.states):
                encoder = self.axes.within_topics(self.encoder[block.span][rows])
                weights = predicting_weights(encoder, self.encoder_scale)
                table[block.span][rows, : self.layout.units] = weights
        return table

    def prediction(self, b: int) -> Prediction:
        """Of the attribute b. Without a classifier, it is the harmonium's own conditional."""
        classifier = self.classifiers.get(b, Classifier())
        return Prediction(self.layout, self.table, b, classifier, self.encoder)

    def take(self, order: NDArray[np.integer]) -> "TopicModel":
        """With its topic `order[k]` at the id k, and no others. It must not be edited."""
        table, units, classifiers = self.table, self.layout.units, self.classifiers
        if self.axes is None:  # The topics are the units, so none can be left out.
            table = table.copy()
            table[:, :units] = table[:, order]
            classifiers = {b: own.with_units(order) for b, own in classifiers.items()}
        return replace(
            self,
            table=table,
            classifiers=classifiers,
            axes=self.axes and self.axes.take(order),
            occurrence=self.occurrence[:, order].sorted_indices(),
            members=self.members[order],
            sizes=self.sizes[order],
            stability=None if self.stability is None else self.stability[order],
            names={k: self.names[old] for k, old in enumerate(order.tolist()) if old in self.names},
            examples=[self.examples[old] for old in order] if self.examples else [],
        )

    def word_scores(self, commonest: int = SHUNNED_WORDS) -> Sparse:
        """(topics, states) signed: high for a topic's words, low for those that it shuns.

        A topic has a score for each word of its documents, and for so many `commonest` words.
        """
        rows, topics = self.layout.content_rows(), self.topics
        if self.axes is None:
            scores = sparse.in_full(self.topic_weights(rows))
        else:
            frequency, always = self.layout.frequency()[rows], np.zeros(len(rows), np.float32)
            always[largest(frequency.astype(np.float32), commonest)] = 1e-30
            filling = Sparse(always[:, None]) @ Sparse(np.ones((1, topics), np.float32))
            filling.sort_indices()
            scores = self._relevant(rows, self.occurrence[rows] + filling)
        by_topic = sparse.as_rows(scores.T.tocsr())
        states = rows.astype(np.int32)[by_topic.indices]
        return sparse.as_matrix(by_topic._replace(indices=states), self.layout.states)

    def _relevant(self, rows: NDArray[np.intp], counts: Sparse) -> Sparse:
        """Scores for the entries of `counts`, which are these rows of the occurrence."""
        clusters, together = self.ungrouped(), 1 + self.boilerplate[rows]
        overall = self.overall_rates()[rows] / together  # Words that come together share one rate.
        discount = np.float32(tuning.readout.discount * self.proportional)

        def rates_in(model: TopicModel, counts: Sparse) -> Floats:
            members = np.maximum(model.members, 1e-9).astype(np.float32)
            documents = counts.data - discount * np.minimum(counts.data, 1)
            return documents / members[counts.indices] / sparse.by_entry(counts, together)

        # A lone topic has every document, so no word marks it out.
        if self.topics == 1 and not self.grouping.hidden.any():
            return sparse.with_values(counts, rates_in(self, counts))
        own = scores = relevance(rates_in(self, counts), sparse.by_entry(counts, overall))
        parts = sparse.with_values(counts, scores)
        if self.clusters:  # Words are contested by the clusters, so that other topics keep theirs.
            parts = clusters.occurrence[rows]
            parts.data = relevance(rates_in(clusters, parts), sparse.by_entry(parts, overall))
            own = self.grouping.maxima(parts, counts)
        best = sparse.by_entry(counts, sparse.row_maxima(parts))
        return sparse.with_values(counts, exclusive(scores, own, best, clusters.topics))

    def topic_weights(self, rows: slice | NDArray[np.intp]) -> Floats:
        """(rows, topics) of W, where the topics are the hidden units."""
        weights = self.table[rows, : self.layout.units]
        return self.grouping.codes(weights) if self.clusters else weights

    def best_rows(self, count: int) -> NDArray[np.intp]:
        """(topics, count) the rows of the table that hold each topic's best words, best first."""
        scores = self.word_scores(max(count, SHUNNED_WORDS))
        return np.stack([rows for rows, _ in sparse.largest_by_row(scores, count)])

    def content_terms(self) -> pa.Array:
        """The terms of all content blocks. With `--apart`, each carries its field's name."""
        lexicons = [self.features.lexicons[b] for b in self.layout.content]
        if len(lexicons) == 1:
            return lexicons[0].terms
        return pa.array([f"{x.name}:{term}" for x in lexicons for term in x.terms.to_pylist()])

    def overall_rates(self) -> Floats:
        """(states,) the share of all documents that have each word."""
        clusters = self.ungrouped()
        return sparse.row_sums(clusters.occurrence) / np.float32(max(clusters.members.sum(), 1e-9))

    def trivial(self) -> NDArray[np.bool_]:
        """(topics,) the hidden units that the prior has shrunk to nearly nothing."""
        if self.axes is not None:
            return np.zeros(self.topics, np.bool_)
        strengths = np.linalg.norm(self.topic_weights(slice(None)), axis=0)
        return strengths < tuning.readout.trivial_unit * strengths.max()
