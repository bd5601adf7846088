"""Find the documents nearest to a text, a document or a topic, and the words nearest to a word."""

from __future__ import annotations

import functools
import numbers
import os
from typing import Any

from dharm.analysis.search.documents import CodedDocuments
from dharm.analysis.search.indexing import coded_in_memory, kept_index, read_index
from dharm.analysis.search.queries import text_code, topic_code, word_states
from dharm.analysis.search.ranking import Hit
from dharm.analysis.search.words import CodedWords
from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.opening import Model, as_model, input_for
from dharm.commands.settings import IndexSettings, QuerySettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import as_corpus
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import public
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.store.home import Home
from dharm.store.locations import Location, locate
from dharm.store.staging import kind_of

_NO_DOCUMENTS = (
    "give the documents to search as well as the model: a corpus, or the files that it was "
    'trained on, as in `dharm search MODEL CORPUS "some text"`'
)


@public(QuerySettings, IndexSettings, IngestSettings, Placement)
def search(
    model: Model,
    inputs: Inputs | None = None,
    query: str | None = None,
    *,
    like: str | int | None = None,
    topic: str | int | None = None,
    word: str | None = None,
    top: int = QuerySettings.top,
    index: Location | None = None,
    text: Strings = (),
    id: str | None = None,
    vocab: Words | None = None,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    workers: int | None = None,
    scheduler: Location | None = None,
) -> list[Hit]:
    """The documents of `inputs` nearest to the text `query`, best first: `id`, `score`, `snippet`.

    In place of a text give `like`, `topic` or `word`. The last needs no inputs, and gives `word`
    and `score`. If `model` is a job's home, the inputs are by default its corpus.
    """
    keywords = dict(locals())
    settings, home = _query_settings(keywords), _home_of(model)
    if home and isinstance(inputs, str) and query is None and not settings.queries:
        inputs, query = None, inputs
    _check_one(query, settings)
    trained = as_model(model)
    if settings.word is not None:
        return CodedWords(trained).near(word_states(trained, settings.word), settings.top)
    if settings.topic is not None:
        topic_code(trained, settings.topic)  # Before the documents are read.
    return _nearest(trained, _documents(trained, home, inputs, keywords), query, settings)


class Searcher:
    """A model and its coded documents, loaded once to answer many queries.

    It keeps answering from what it loaded. Make another to see a new model or new documents.
    """

    @public(IndexSettings, IngestSettings, Placement)
    def __init__(
        self,
        model: Model,
        inputs: Inputs | None = None,
        *,
        index: Location | None = None,
        text: Strings = (),
        id: str | None = None,
        vocab: Words | None = None,
        format: str | None = None,
        sheet: str | None = None,
        ids_from: int | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
        workers: int | None = None,
        scheduler: Location | None = None,
    ) -> None:
        """`model` and `inputs` are those of `dharm.search`. Without inputs it finds only words."""
        keywords = dict(locals())
        self._model, home = as_model(model), _home_of(model)
        wanted = home or index or inputs is not None
        self._documents = _documents(self._model, home, inputs, keywords) if wanted else None

    @public(QuerySettings)
    def search(
        self,
        query: str | None = None,
        *,
        like: str | int | None = None,
        topic: str | int | None = None,
        word: str | None = None,
        top: int = QuerySettings.top,
    ) -> list[Hit]:
        """As `dharm.search`: give the text `query`, or else `like`, `topic` or `word`."""
        settings = _query_settings(dict(locals()))
        _check_one(query, settings)
        if settings.word is not None:
            return self._words.near(word_states(self._model, settings.word), settings.top)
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
        return documents.near(topic_code(model, settings.topic), settings.top)
    return documents.near(text_code(model, str(query)), settings.top)


def _query_settings(asked: dict[str, Any]) -> QuerySettings:
    """An id is text, though in Python a number is the natural way to give some."""
    whole = [n for n in ("like", "topic") if isinstance(asked.get(n), numbers.Integral)]
    return QuerySettings.among(asked | {name: str(asked[name]) for name in whole})


def _check_one(query: Any, settings: QuerySettings) -> None:
    if query is not None and not isinstance(query, str):
        raise InputError(f"a query is one text, not {type(query).__name__}")
    if (query is not None) + settings.queries != 1:
        raise InputError('search for exactly one of "some text", --like ID, --topic K and --word W')


def _home_of(model: Model) -> str | None:
    if isinstance(model, str | os.PathLike) and kind_of(model) == "home":
        return locate(model)
    return None


def _documents(
    model: TopicModel, home: str | None, inputs: Inputs | None, options: dict[str, Any]
) -> CodedDocuments:
    if inputs is None and home is None:
        raise InputError(_NO_DOCUMENTS)
    given, options = adapted(home if inputs is None else inputs, options, len(model.words))
    corpus = as_corpus(given)  # Opened once, so that an append cannot come between two readings.
    settings, placement = IndexSettings.among(options), Placement.among(options)
    source = input_for(model, corpus or given, options, model.reading(()))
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
