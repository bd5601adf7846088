"""Open a model however it was named, and the input that it is to read."""

import dataclasses
from typing import Any

from dharm.commands.settings import READING_OPTIONS
from dharm.corpus.sources import Inputs, Source, listed_words, open_source
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import Settings, build, flag
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store.model import load_model
from dharm.text.schema import Schema

Model = Any  # A path, a URL, or a fitted `Harmonium`.

SECONDS_PER_DOCUMENT = 4e-6  # Of coding, roughly.


def as_model(model: Model) -> TopicModel:
    if isinstance(model, TopicModel):
        return model
    if hasattr(model, "__sklearn_is_fitted__"):
        fitted: TopicModel = model._fitted()
        return fitted
    if not (isinstance(model, str) or hasattr(model, "__fspath__")):
        raise InputError(f"a model is a path, a URL or a fitted Harmonium, not {type(model)}")
    return load_model(model)


def input_for(
    model: TopicModel,
    inputs: Inputs,
    options: dict[str, Any],
    own: type[Settings],
    schema: Schema | None = None,
) -> tuple[Source, Any, Placement]:
    """Deal out a command's options, and open its input by `schema` or the model's own."""
    options = dict(options)
    vocab = listed_words(options)
    for field in dataclasses.fields(IngestSettings):
        if field.name in options and field.name not in READING_OPTIONS:
            raise InputError(f"{flag(field.name)} cannot be changed: the model has its own")
    settings, reading, placement = build(options, own, IngestSettings, Placement)
    schema, stored = schema or model.reading(), model.schema.word_fields
    if len(reading.text) == len(stored):  # They are given in training's order, and read main first.
        columns = dict(zip(stored, reading.text, strict=True))
        reading = dataclasses.replace(
            reading, text=tuple(map(columns.__getitem__, schema.word_fields))
        )
    source = open_source(inputs, schema, reading, words=model.words, vocab=vocab)
    return source, settings, placement


def seconds_for(source: Source) -> float:
    return source.seconds + SECONDS_PER_DOCUMENT * (source.documents or 0)


def blocks_named(model: TopicModel, names: tuple[str, ...], option: str) -> tuple[int, ...] | None:
    return tuple(sorted({model.block_named(name, option) for name in names})) or None
