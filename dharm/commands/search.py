"""Find the documents nearest to a text, a document or a topic, and the words nearest to a word."""

import dataclasses
import difflib
import functools
import logging
import numbers
import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.analysis.document_search import CodedDocuments, Hit
from dharm.analysis.word_search import CodedWords
from dharm.commands.indexing import coded_in_memory, kept_index, read_index
from dharm.commands.models import Model, as_model, input_for
from dharm.commands.settings import IndexSettings, QuerySettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import Inputs, as_corpus, documents_from_texts
from dharm.errors import InputError
from dharm.kernels.rows import Minibatch
from dharm.model.readout import unit
from dharm.model.trained import TopicModel
from dharm.options import build, suggest
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store.home import Home
from dharm.store.locations import locate
from dharm.store.staging import kind_of
from dharm.text.documents import encodable

log = logging.getLogger("dharm")

_NO_DOCUMENTS = (
    "give the documents to search as well as the model: a corpus, or the files that it was "
    'trained on, as in `dharm search MODEL CORPUS "some text"`'
)


def search(
    model: Model, inputs: Inputs = None, query: str | None = None, **options: Any
) -> list[Hit]:
    """The documents nearest to the text `query`, best first: `id`, `score` and `snippet`.

    In place of a text give `like=ID`, `topic=K` or `word=W`. The last needs no inputs, and gives
    `word` and `score`. The other options are those of `dharm search`.
    """
    asked = {f.name: options.pop(f.name, None) for f in dataclasses.fields(QuerySettings)}
    settings, home = _query_settings(asked), _home_of(model)
    if home and isinstance(inputs, str) and query is None and not settings.given:
        inputs, query = None, inputs
    _check_one(query, settings)
    trained = as_model(model)
    if settings.word is not None:
        build(options, IndexSettings, IngestSettings, Placement)  # Unused, but may be misspelt.
        return CodedWords(trained).near(_word_states(trained, settings.word), settings.top)
    if settings.topic is not None:
        _topic_id(trained, settings.topic)  # Before the documents are read.
    return _nearest(trained, _documents(trained, home, inputs, options), query, settings)


class Searcher:
    """A model and its coded documents, loaded once to answer many queries.

    `inputs` and the options are those of `search`. Without documents it finds only words.
    """

    def __init__(self, model: Model, inputs: Inputs = None, **options: Any) -> None:
        self._model, home = as_model(model), _home_of(model)
        wanted = home or options or inputs is not None
        self._documents = _documents(self._model, home, inputs, options) if wanted else None

    def search(
        self,
        query: str | None = None,
        *,
        like: str | int | None = None,
        topic: str | int | None = None,
        word: str | None = None,
        top: int | None = None,
    ) -> list[Hit]:
        """As `dharm.search`."""
        settings = _query_settings({"like": like, "topic": topic, "word": word, "top": top})
        _check_one(query, settings)
        if settings.word is not None:
            return self._words.near(_word_states(self._model, settings.word), settings.top)
        if self._documents is None:
            raise InputError(_NO_DOCUMENTS)
        return _nearest(self._model, self._documents, query, settings)

    @functools.cached_property
    def _words(self) -> CodedWords:
        return CodedWords(self._model)


def _nearest(
    model: TopicModel, documents: CodedDocuments, query: str | None, settings: QuerySettings
) -> list[Hit]:
    if settings.like is not None:
        return documents.like(settings.like, settings.top)
    if settings.topic is not None:
        code = np.zeros(model.layout.topics, np.float32)
        code[_topic_id(model, settings.topic)] = 1
    else:
        code = unit(model.coder()(_batch_of(model, str(query))))[0]
    if not code.any():
        log.warning("the model knows no word of the query, so nothing is near it")
        return []
    return documents.near(code, settings.top)


def _query_settings(asked: dict[str, Any]) -> QuerySettings:
    """An id is text, though in Python a number is the natural way to give some."""
    whole = [n for n in ("like", "topic") if isinstance(asked.get(n), numbers.Integral)]
    (settings,) = build(asked | {name: str(asked[name]) for name in whole}, QuerySettings)
    return settings


def _check_one(query: Any, settings: QuerySettings) -> None:
    if query is not None and not isinstance(query, str):
        raise InputError(f"a query is one text, not {type(query).__name__}")
    if (query is not None) + settings.given != 1:
        raise InputError('search for exactly one of "some text", --like ID, --topic K and --word W')


def _home_of(model: Model) -> str | None:
    named = isinstance(model, str | os.PathLike)
    return locate(model) if named and kind_of(model) == "home" else None


def _documents(
    model: TopicModel, home: str | None, inputs: Inputs, options: dict[str, Any]
) -> CodedDocuments:
    if inputs is None and home is None:
        raise InputError(_NO_DOCUMENTS)
    inputs, options = adapted(home if inputs is None else inputs, options, len(model.words))
    corpus = as_corpus(inputs)  # Opened once, so that an append cannot come between two readings.
    source, settings, placement = input_for(
        model, corpus or inputs, options, IndexSettings, model.reading(())
    )
    if settings.index is not None:
        if corpus is None:
            raise InputError(
                "--index needs a corpus, as raw files may change unnoticed; "
                "store them with `dharm ingest` and search that"
            )
        return kept_index(model, corpus, settings.index, source, placement)
    stored = None
    if home and corpus:
        stored = read_index(model, corpus, Home(home).place("indexes", model.version))
    return stored or coded_in_memory(model, source, placement)


def _batch_of(model: TopicModel, text: str) -> Minibatch:
    return model.features.batch(documents_from_texts([text], model.reading(()), model.words))


def _topic_id(model: TopicModel, topic: str) -> int:
    ids = {name.casefold(): k for k, name in model.names.items()}
    ids |= {str(k): k for k in range(model.layout.topics)}
    if (k := ids.get(topic.strip().casefold())) is not None:
        return k
    named = model.names and not topic.lstrip("-").isdigit()
    hint = suggest(topic, model.names.values()) if named else "`dharm topics` lists them"
    raise InputError(
        f"--topic: there is no topic {topic!r} among 0 to {model.layout.topics - 1}; {hint}"
    )


def _word_states(model: TopicModel, word: str) -> NDArray[np.integer]:
    """The word as it is spelt, or else as the model's tokeniser reads it."""
    word = encodable(word)
    states = model.features.lexicons[model.main].states(pa.array([word]))
    if states[0] < 0:
        states = _batch_of(model, word)[model.main].indices - model.layout.blocks[model.main].start
    if not len(states):
        similar = model.words.filter(pc.starts_with(model.words, word[:2].lower())).to_pylist()
        close = difflib.get_close_matches(word.lower(), similar, n=1, cutoff=0.75)
        hint = f"did you mean {close[0]!r}?" if close else "it leaves out stop words and rare words"
        raise InputError(f"--word: the model does not know {word!r}; {hint}")
    return states
