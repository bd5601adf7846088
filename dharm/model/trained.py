"""A trained model: all that is needed to read new documents, code them and describe topics."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.grouping import Clusters, Grouping
from dharm.model.layout import Layout, summed
from dharm.model.prediction import Classifier, Prediction
from dharm.model.readout import Axes, exclusive, predicting_weights, relevance
from dharm.model.share_sums import ShareSums
from dharm.model.shares import mixture_table, proportions
from dharm.model.vectors import largest, softmax
from dharm.options import name_key, suggest

if TYPE_CHECKING:  # The model only carries these, for those who read text for it.
    from dharm.text.features import Features
    from dharm.text.schema import Schema

LARGEST_EXPONENT = 80.0  # e^80 still fits a float32.


@dataclass(frozen=True, eq=False)
class Coding:
    """One kind of code as a function of documents and a table, or of the rows that they use."""

    layout: Layout
    axes: Axes | None  # None where the table is the model's own
    kind: str  # "code", "shares", "memberships", "hidden" or "strengths"
    given: tuple[int, ...]  # the blocks that it is made from
    grouping: Grouping | None = None  # of an edited model, where the columns are topics

    def __call__(self, batch: Minibatch, table: Floats) -> Floats:
        """(documents, topics), or (documents, units) for the hidden mean and its exponential."""
        values = self._by_cluster(batch, table)
        if self.grouping is None:
            return values
        if self.kind == "code":
            return self.grouping.codes(values)
        shares: Floats = self.grouping.shares(values)
        shares[np.sum([batch[b].lengths() for b in self.given], axis=0) == 0] = 1 / shares.shape[1]
        return shares

    def _by_cluster(self, batch: Minibatch, table: Floats) -> Floats:
        if self.axes is None:
            hidden = self.layout.hidden_mean(batch, table, self.given)[:, : self.layout.units]
            if self.kind == "strengths":
                return np.exp(np.minimum(hidden, LARGEST_EXPONENT))
            is_raw = self.kind in ("code", "hidden")
            return np.ascontiguousarray(hidden) if is_raw else softmax(hidden)
        if self.kind == "shares":
            return proportions(self.layout, self.axes, batch, self.given, table)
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

    @property
    def layout(self) -> Layout:
        return self.coding.layout

    @property
    def given(self) -> tuple[int, ...]:
        return self.coding.given

    @property
    def columns(self) -> int:
        if grouping := self.coding.grouping:
            return len(grouping.ids)
        axes = self.coding.axes
        return self.layout.units if axes is None else len(axes.code_offset)

    def is_empty(self, batch: Minibatch) -> NDArray[np.bool_]:
        return np.sum([batch[b].lengths() for b in self.given], axis=0) == 0


@dataclass(frozen=True, eq=False)
class TopicModel:
    """Without `encoder` and `axes`, the topics are the hidden units, as in the papers."""

    schema: "Schema"
    features: "Features"
    layout: Layout
    table: Floats  # (states, width) W and θ
    encoder: Floats | None  # (states, width)
    axes: Axes | None
    # (states, topics) over the documents that have a state: their summed memberships for content,
    # and their summed shares for an attribute.
    occurrence: Floats
    members: NDArray[np.float64]  # (topics,) the summed memberships of all documents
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
        occurrence = grouping.summed(own.occurrence)
        for block in (self.layout.blocks[b] for b in self.layout.attributes):
            occurrence[block.span] = grouping.shares(own.occurrence[block.span])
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
        table = self.encoder
        if kind == "shares" and self.proportional:
            table = mixture_table(self.layout, table, self.ungrouped().occurrence)
        elif kind == "shares":
            kind = "memberships"
        least = tuning.screen.least_concord * self.record.get("concord", 0)
        coding = Coding(self.layout, self.axes, kind, given, grouping)
        return Coder(self.features, coding, table, least)

    def word_table(self) -> Floats:
        """(states, width) the table by which half of a document's words predict the other half.

        Matching sets the length of a word's weights by how telling it is, and not by how well it
        predicts other words. So after matching, the encoder takes W's place for the content, as
        far as the topics can see it.
        """
        if self.encoder is None or self.axes is None or self.encoder_scale is None:
            return self.table
        table = self.table.copy()
        for rows in (self.layout.blocks[b].span for b in self.layout.content):
            encoder = self.axes.within_topics(self.encoder[rows])
            table[rows, : self.layout.units] = predicting_weights(encoder, self.encoder_scale)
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
            occurrence=self.occurrence.take(order, 1),
            members=self.members[order],
            sizes=self.sizes[order],
            stability=None if self.stability is None else self.stability[order],
            names={k: self.names[old] for k, old in enumerate(order.tolist()) if old in self.names},
            examples=[self.examples[old] for old in order] if self.examples else [],
        )

    def word_scores(self, b: int) -> Floats:
        """(states of block b, topics) signed: high for a topic's words, low for those it shuns."""
        span = self.layout.blocks[b].span
        if self.axes is None:
            return self.topic_weights(span)
        together = 1 + self.boilerplate[span, None]  # Words that come together share one rate.
        rates, overall = self.word_rates(b)
        rates /= together
        # A lone topic has every document, so no word marks it out.
        if self.topics == 1 and not self.grouping.hidden.any():
            return rates
        own = parts = scores = relevance(rates, overall[:, None] / together)
        if self.clusters:  # Words are contested by the clusters, so that other topics keep theirs.
            rates = self.ungrouped().word_rates(b)[0] / together
            parts = relevance(rates, overall[:, None] / together)
            own = self.grouping.reduced(np.maximum, parts)
        return exclusive(scores, own, parts.max(axis=1, keepdims=True))

    def topic_weights(self, rows: slice | NDArray[np.intp]) -> Floats:
        """(rows, topics) of W, where the topics are the hidden units."""
        weights = self.table[rows, : self.layout.units]
        return self.grouping.codes(weights) if self.clusters else weights

    def content_scores(self) -> Floats:
        """The word scores of all content blocks, one block after another."""
        return np.concatenate([self.word_scores(b) for b in self.layout.content])

    def best_rows(self, count: int) -> NDArray[np.intp]:
        """(topics, count) the rows of the table that hold each topic's best words, best first."""
        rows, scores = self.layout.content_rows(), self.content_scores()
        return np.stack([rows[largest(column.copy(), count)] for column in scores.T])

    def content_terms(self) -> pa.Array:
        """The terms of `content_scores`. With `--apart`, each carries its field's name."""
        lexicons = [self.features.lexicons[b] for b in self.layout.content]
        if len(lexicons) == 1:
            return lexicons[0].terms
        return pa.array([f"{x.name}:{term}" for x in lexicons for term in x.terms.to_pylist()])

    def word_rates(self, b: int) -> tuple[Floats, Floats]:
        """The share of documents that have each state: in each topic, and overall."""
        counts = self.occurrence[self.layout.blocks[b].span]
        totals = self.members if self.layout.blocks[b].content else self.sizes
        sizes = np.maximum(totals, 1e-9).astype(np.float32)
        if self.clusters:
            return counts / sizes, self.ungrouped().word_rates(b)[1]
        return counts / sizes, counts.sum(axis=1) / sizes.sum()

    def trivial(self) -> NDArray[np.bool_]:
        """(topics,) the hidden units that the prior has shrunk to nearly nothing."""
        if self.axes is not None:
            return np.zeros(self.topics, np.bool_)
        strengths = np.linalg.norm(self.topic_weights(slice(None)), axis=0)
        return strengths < tuning.readout.trivial_unit * strengths.max()
