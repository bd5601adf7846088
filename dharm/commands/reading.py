"""Open the documents that a trained model is applied to."""

import dataclasses
from typing import Any

from dharm.commands.arguments import Inputs
from dharm.commands.settings import ATTRIBUTE_OPTIONS, READING_OPTIONS
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import Source, as_corpus, listed_words, open_source
from dharm.model.trained import TopicModel
from dharm.options import name_key
from dharm.readers.planning import new_schema
from dharm.readers.settings import IngestSettings
from dharm.text.schema import Schema


def input_for(
    model: TopicModel, inputs: Inputs, keywords: dict[str, Any], schema: Schema
) -> Source:
    """Open input to be read as the model's was, but for the `READING_OPTIONS` among `keywords`."""
    inputs, keywords = adapted(inputs, keywords, len(model.words))
    options = {name: keywords[name] for name in READING_OPTIONS if name in keywords}
    vocab = listed_words(options)
    reading = IngestSettings.among(options)
    stored = model.schema.word_fields
    if len(reading.text) == len(stored):
        # `--text` lists the columns in training's order, but `schema` has its main field first.
        columns = dict(zip(stored, reading.text, strict=True))
        reading = dataclasses.replace(
            reading, text=tuple(map(columns.__getitem__, schema.word_fields))
        )
    return open_source(inputs, schema, reading, words=model.words, vocab=vocab)


def with_attributes(model: TopicModel, inputs: Inputs, keywords: dict[str, Any]) -> Schema:
    """The model's schema, with any other fields that a corpus has or `ATTRIBUTE_OPTIONS` name."""
    named = IngestSettings.among({kind: keywords[kind] for kind in ATTRIBUTE_OPTIONS})
    extra = [*new_schema(named, False).fields[1:]]
    if corpus := as_corpus(inputs):
        extra += corpus.schema.attribute_fields
    fields = {name_key(field.name): field for field in model.reading().fields}
    for field in extra:
        fields.setdefault(name_key(field.name), field)
    return dataclasses.replace(model.schema, fields=tuple(fields.values()))
