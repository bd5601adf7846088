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
from dharm.model.layout import Layout, summed
from dharm.model.readout import Axes, exclusive, relevance
from dharm.model.vectors import largest, softmax
from dharm.options import name_key, suggest

if TYPE_CHECKING:  # The model only carries these, for those who read text for it.
    from dharm.text.features import Features
    from dharm.text.schema import Schema

LARGEST_EXPONENT = 80.0  # e^80 still fits a float32.


@dataclass(frozen=True, eq=False)
class Coder:
    """Codes documents with one sparse product. It holds the one table that its kind needs."""

    features: "Features"
    layout: Layout
    table: Floats
    axes: Axes | None
    kind: str
    given: tuple[int, ...]

    def __call__(self, batch: Minibatch) -> Floats:
        """(documents, topics)"""
        if self.axes is not None:
            encoded = summed(batch, self.table, self.given)
            return self.axes.codes(encoded) if self.kind == "code" else self.axes.shares(encoded)
        hidden = self.layout.hidden_mean(batch, self.table, self.given)[:, : self.layout.topics]
        if self.kind == "strengths":
            return np.exp(np.minimum(hidden, LARGEST_EXPONENT))
        return softmax(hidden) if self.kind == "shares" else np.ascontiguousarray(hidden)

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
    occurrence: Floats  # (states, topics) the summed shares of the documents that have a state
    sizes: NDArray[np.float64]  # (topics,) the summed shares of all documents
    boilerplate: Floats  # (states,) about how many other words always come with each
    settings: dict[str, Any]  # The options of training, with every default filled in.
    record: dict[str, Any]  # What was trained on, and how it went.
    version: int = 1
    names: dict[int, str] = field(default_factory=dict)  # What users call the topics, by id.
    # For each topic, its most typical documents: each one's `id`, `snippet` and `score`.
    examples: list[list[dict[str, Any]]] = field(default_factory=list)

    @property
    def main(self) -> int:
        """The content block with the most weight. A bare text or a matrix is read into it."""
        return max(self.layout.content, key=lambda b: self.layout.blocks[b].frequency.sum())

    def reading(self, blocks: Iterable[int] | None = None) -> "Schema":
        """The schema, with the main field first, and only the content and these blocks if given."""
        wanted = range(len(self.layout.blocks)) if blocks is None else sorted(blocks)
        order = dict.fromkeys([self.main, *self.layout.content, *wanted])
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
        """For each topic, the version in which its id got its meaning."""
        return list(self.record.get("born") or [1] * self.layout.topics)

    def topic_key(self, k: int) -> str:
        """The same in two versions as long as the id means the same."""
        return f"{k}@{self.born[k]}"

    def renamed(self, names: dict[str, str]) -> "TopicModel":
        """`names` go by `topic_key`. An empty one takes a name away."""
        keys = map(self.topic_key, range(self.layout.topics))
        given = {k: names.get(key, self.names.get(k)) for k, key in enumerate(keys)}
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
        if self.layout.blocks[b].content:
            raise InputError(
                f"{option}: {name!r} is what the model reads, not a label, tags or time beside it; "
                "train with --category, --tags or --time"
            )
        return b

    def coder(self, kind: str = "code", given: tuple[int, ...] | None = None) -> Coder:
        """`given` are the blocks that the codes are made from: the content, by default."""
        given = self.layout.content if given is None else given
        if self.encoder is not None and kind in ("code", "shares"):
            return Coder(self.features, self.layout, self.encoder, self.axes, kind, given)
        return Coder(self.features, self.layout, self.table, None, kind, given)

    def word_scores(self, b: int) -> Floats:
        """(states of block b, topics) signed: high for a topic's words, low for those it shuns."""
        span = self.layout.blocks[b].span
        if self.axes is None:
            return self.table[span, : self.layout.topics]
        rates, overall = self.word_rates(b)
        together = 1 + self.boilerplate[span]  # Words that come together share one rate.
        rates /= together[:, None]
        # A lone topic has every document, so no word marks it out.
        if self.layout.topics == 1:
            return rates
        return exclusive(relevance(rates, (overall / together)[:, None]))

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
        sizes = np.maximum(self.sizes, 1e-9).astype(np.float32)
        return counts / sizes, counts.sum(axis=1) / sizes.sum()

    def trivial(self) -> NDArray[np.bool_]:
        """(topics,) the hidden units that the prior has shrunk to nearly nothing."""
        if self.axes is not None:
            return np.zeros(self.layout.topics, np.bool_)
        strengths = np.linalg.norm(self.table[:, : self.layout.topics], axis=0)
        return strengths < tuning.readout.trivial_unit * strengths.max()
