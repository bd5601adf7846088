"""Open a model and its input. This loads the compiled kernels, which `ingest` may not need."""

import dataclasses
import os
from typing import Any, Protocol, TypeAlias

from dharm.commands.arguments import Inputs
from dharm.commands.settings import ATTRIBUTE_OPTIONS, READING_OPTIONS
from dharm.corpus.sources import Source, as_corpus, listed_words, open_source
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import name_key
from dharm.readers.planning import new_schema
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location, locate
from dharm.store.model import load_model
from dharm.store.staging import kind_of
from dharm.text.schema import Schema


class Estimator(Protocol):
    """A fitted `dharm.Harmonium`."""

    def _fitted(self) -> TopicModel: ...


# The path or URL of a model or of a job's home, or a model in memory.
Model: TypeAlias = Location | Estimator | TopicModel


def as_model(model: Model) -> TopicModel:
    """The trained model itself, however it was given."""
    if isinstance(model, TopicModel):
        return model
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if not hasattr(model, "_fitted"):
        raise InputError(f"a model is a path, a URL or a fitted Harmonium, not {type(model)}")
    return model._fitted()


def home_of(model: Model) -> str | None:
    """Where the model is given as a job's home, that home. It stands for its corpus too."""
    if isinstance(model, str | os.PathLike) and kind_of(model) == "home":
        return locate(model)
    return None


def input_for(
    model: TopicModel, inputs: Inputs, keywords: dict[str, Any], schema: Schema
) -> Source:
    """Open input to be read as the model's was, but for the `READING_OPTIONS` among `keywords`."""
    options = {name: keywords[name] for name in READING_OPTIONS if name in keywords}
    vocab = listed_words(options)
    reading = IngestSettings.among(options)
    stored = model.schema.word_fields
    if len(reading.text) == len(stored):  # They are given in training's order, and read main first.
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
