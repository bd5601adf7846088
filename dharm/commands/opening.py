"""Open a model and its input. This loads the compiled kernels, which `ingest` may not need."""

import dataclasses
import os
from typing import Any, Protocol, TypeAlias

from dharm.commands.arguments import Inputs
from dharm.commands.settings import READING_OPTIONS
from dharm.corpus.sources import Source, listed_words, open_source
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.store.model import load_model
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
