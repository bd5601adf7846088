"""Turn what a user asks for (a text, a topic or a word) into the model's terms."""

import difflib
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.analysis.search.postings import QueryStem, Stemming
from dharm.analysis.search.topic_space import TopicSpace
from dharm.corpus.sources import documents_from_texts
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.text.documents import Counts, Documents, encodable
from dharm.text.schema import Schema


class TextQuery(NamedTuple):
    """A text, as the words, the topics and the wing see it."""

    stems: dict[str, QueryStem]
    direction: Floats  # (units,) of length 1, or zeros if the model knows none of its words
    vector: Floats | None  # (dimensions,) of length 1, if the model has a wing and an embedder


class TextReader:
    """Reads queries as the model does, and as the documents were: by `schema` and `vocabulary`."""

    def __init__(self, model: TopicModel, schema: Schema, vocabulary: pa.Array | None) -> None:
        self.stemming, self.space = Stemming.of(schema), TopicSpace(model.coder())
        self._for_topics = partial(_read, without_vectors(model.reading(())), model.words)
        self._for_wing = partial(_read, model.reading(()), model.words)
        self._embeds = model.reading(()).embeds
        self._for_words = partial(_read, replace(schema, fields=schema.fields[:1]), vocabulary)
        is_text = all(
            one.word_fields and not one.fixed_vocabulary for one in (schema, model.schema)
        )
        self._is_alike = is_text and schema.tokeniser == model.schema.tokeniser

    def __call__(self, text: str, match: str) -> TextQuery:
        """To match by words alone, the embedder is not needed."""
        embeds = self._embeds and match != "words"
        document = self._for_wing(text) if embeds else self._for_topics(text)
        terms, *_ = (document if self._is_alike else self._for_words(text)).fields.values()
        vector = self.space.vectors(document)[0] if embeds else None
        return TextQuery(self.stemming.of_text(terms), self.space.directions(document)[0], vector)


def without_vectors(schema: Schema) -> Schema:
    return replace(schema, fields=tuple(f for f in schema.fields if f is not schema.vector_field))


def _read(schema: Schema, vocabulary: pa.Array | None, text: str) -> Documents:
    """The text as one document. Where it only needs splitting, that is ten times as quick."""
    if schema.fixed_vocabulary or schema.embeds or not schema.word_fields:
        return documents_from_texts([text], schema, vocabulary, as_queries=True)
    terms = Counter(schema.tokeniser.split(encodable(text)))
    columns, counts = np.arange(len(terms), dtype=np.int32), np.fromiter(terms.values(), np.float32)
    row = Counts(np.array([0, len(terms)]), columns, counts, pa.array(terms, pa.string()))
    return Documents(pa.nulls(1), {schema.fields[0].name: row}, np.zeros(1, np.uint64))


def topic_code(model: TopicModel, topic: str) -> Floats:
    """(topics,) the code of a document that is about nothing but the topic with this id or name."""
    code = np.zeros(model.topics, np.float32)
    code[model.ids.index(model.topic_id(topic, "--topic"))] = 1
    return code


def word_states(model: TopicModel, word: str) -> NDArray[np.integer]:
    """The states of the word as it is spelt, or else as the model's tokeniser reads it."""
    word = encodable(word)
    states = model.features.lexicons[model.main].states(pa.array([word]))
    if states[0] < 0:
        document = documents_from_texts([word], without_vectors(model.reading(())), model.words)
        batch = model.features.batch(document)
        states = batch[model.main].indices - model.layout.blocks[model.main].start
    if not len(states):
        similar = model.words.filter(pc.starts_with(model.words, word[:2].lower())).to_pylist()
        close = difflib.get_close_matches(word.lower(), similar, n=1, cutoff=0.75)
        hint = f"did you mean {close[0]!r}?" if close else "it leaves out stop words and rare words"
        raise InputError(f"--word: the model does not know {word!r}; {hint}")
    return states
