"""Facts about a corpus or a model."""

from __future__ import annotations

import os

from dharm.commands.opening import Model, as_model
from dharm.errors import InputError
from dharm.facts import Facts
from dharm.model.trained import TopicModel
from dharm.options import public
from dharm.store.corpus import Corpus, open_corpus
from dharm.store.staging import kind_of
from dharm.text.schema import Schema


@public()
def info(store: Corpus | Model) -> Facts:
    """Facts about `store`: a corpus, a model, or the live model of a job's home."""
    if isinstance(store, str | os.PathLike):
        if (kind := kind_of(store)) not in ("corpus", "model", "home"):
            raise InputError(f"{store} is neither a corpus nor a model: check the path")
        store = open_corpus(store) if kind == "corpus" else store
    return _corpus_facts(store) if isinstance(store, Corpus) else _model_facts(as_model(store))


def _corpus_facts(corpus: Corpus) -> Facts:
    return {
        "kind": "corpus",
        "documents": corpus.documents,
        "words": corpus.words,
        "tokens": corpus.tokens,
        "fields": {field.name: field.kind for field in corpus.schema.fields},
        **_vector_facts(corpus.schema),
        "shards": len(corpus.shards),
        "batches": len(corpus.batches),
        "version": corpus.version,
    }


def _vector_facts(schema: Schema) -> Facts:
    facts: Facts = {"dimensions": schema.dimensions} if schema.vector_field else {}
    if embedder := schema.embedder:
        facts["embedder"] = {
            key: getattr(embedder, key) for key in ("name", "revision", "checksum")
        }
    return facts


def _model_facts(model: TopicModel) -> Facts:
    lexicons = model.features.lexicons
    return {
        "kind": "model",
        "topics": model.topics,
        "words": sum(len(lexicons[b].terms) for b in model.layout.content),
        "version": model.version,
        "fields": {lexicon.name: lexicon.kind for lexicon in lexicons},
        "states": {lexicon.name: len(lexicon.terms) for lexicon in lexicons},
        **_vector_facts(model.schema),
        **({"vector_weight": model.layout.lead} if model.schema.vector_field else {}),
        "training": model.record,
        "settings": model.settings,
    }
