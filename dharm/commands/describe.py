"""Say what a store holds: topics, what goes with an author, label or period, and facts."""

import os
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.commands.models import Model, as_model
from dharm.commands.settings import TopicsSettings
from dharm.errors import InputError
from dharm.facts import Facts
from dharm.model.readout import largest, relevance
from dharm.model.trained import TopicModel
from dharm.options import build, suggest
from dharm.store.corpus import Corpus, open_corpus
from dharm.store.staging import kind_of
from dharm.text.documents import encodable


def topics(model: Model, **options: Any) -> list[Facts]:
    """In id order: `id`, `words` and `negative` (each best first), and `share` of the corpus.

    `words=10` sets the lists' length. `weights=True` adds `weights` and `negative_weights`. A
    topic that the prior has shrunk to nothing also has `trivial`, and a named one `name`.
    """
    (settings,) = build(options, TopicsSettings)
    trained = as_model(model)
    scores = trained.content_scores()
    names = trained.content_terms()
    described = []
    for k, (share, trivial) in enumerate(zip(trained.shares, trained.trivial(), strict=True)):
        lists = _signed_words(scores[:, k].copy(), names, settings)
        marks = {"trivial": True} if trivial else {}
        name = {"name": trained.names[k]} if k in trained.names else {}
        described.append({"id": k, **name, **lists, "share": float(share), **marks})
    return described


def profile(model: Model, field: str, value: str | None = None, **options: Any) -> list[Facts]:
    """What goes with one value of a label, tags or time field, or with each of its values.

    Each has `value`, `documents`, `words`, `negative`, and `topics`: the mean shares of its
    training documents, in id order. Periods come in order of time, so they trace topics over time.
    """
    (settings,) = build(options, TopicsSettings)
    trained = as_model(model)
    b = trained.attribute_named(field, "the field")
    lexicon, block = trained.features.lexicons[b], trained.layout.blocks[b]
    counts = trained.occurrence[block.span]
    states = range(len(counts)) if value is None else [_state_of(trained, b, encodable(str(value)))]
    rates, overall = (
        np.concatenate(parts)
        for parts in zip(*map(trained.word_rates, trained.layout.content), strict=True)
    )
    names, profiles = trained.content_terms(), []
    for state in states:
        shares = counts[state] / max(counts[state].sum(), np.float32(1e-20))
        profiles.append(
            {
                "value": lexicon.terms[state].as_py(),
                "documents": round(float(block.frequency[state])),
                **_signed_words(relevance(rates @ shares, overall), names, settings),
                "topics": shares.tolist(),
            }
        )
    return profiles


def _state_of(model: TopicModel, b: int, value: str) -> int:
    lexicon = model.features.lexicons[b]
    known = lexicon.terms.to_pylist()
    if value in known:
        return int(known.index(value))
    if lexicon.unit is None and (state := lexicon.states(pa.array([value]))[0]) >= 0:
        return int(state)
    raise InputError(f"training saw no {lexicon.name} {value!r}; {suggest(value, known)}")


def _signed_words(scores: NDArray[np.float32], names: pa.Array, settings: TopicsSettings) -> Facts:
    best = largest(scores, settings.words)
    worst = largest(-scores, settings.words)
    worst = worst[(scores[worst] < 0) & ~np.isin(worst, best)]
    lists = {"words": names.take(best).to_pylist(), "negative": names.take(worst).to_pylist()}
    if settings.weights:
        lists |= {"weights": scores[best].tolist(), "negative_weights": scores[worst].tolist()}
    return lists


def info(store: Any) -> Facts:
    """Facts about a corpus, a model, or a job's live model."""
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
        "shards": len(corpus.shards),
        "batches": len(corpus.batches),
        "version": corpus.version,
    }


def _model_facts(model: TopicModel) -> Facts:
    lexicons = model.features.lexicons
    return {
        "kind": "model",
        "topics": model.layout.topics,
        "words": sum(len(lexicons[b].terms) for b in model.layout.content),
        "version": model.version,
        "fields": {lexicon.name: lexicon.kind for lexicon in lexicons},
        "states": {lexicon.name: len(lexicon.terms) for lexicon in lexicons},
        "training": model.record,
        "settings": model.settings,
    }
