"""Find the documents that best match a text, a document or a topic, or the words near a word."""

from __future__ import annotations

import functools
import numbers
from dataclasses import replace
from typing import Any

from dharm.analysis.conditions import Filter
from dharm.analysis.search.documents import SearchedDocuments
from dharm.analysis.search.indexing import (
    Needs,
    home_index,
    kept_index,
    raw_segments,
    stored_segments,
)
from dharm.analysis.search.queries import TextReader, topic_code, without_vectors, word_states
from dharm.analysis.search.ranking import Hit
from dharm.analysis.search.words import CodedWords
from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.opening import Model, as_model, home_of
from dharm.commands.reading import input_for
from dharm.commands.settings import IndexSettings, QuerySettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import as_corpus
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import public
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.home import Home
from dharm.store.index import Index
from dharm.store.locations import Location, locate

_NO_DOCUMENTS = (
    "after the model, give both the documents to search (a corpus, or raw files) and what to "
    'search for, as in `dharm search MODEL CORPUS "some text"`'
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
    match: str = QuerySettings.match,
    where: Strings = (),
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
    scheduler: Scheduler | None = None,
) -> list[Hit]:
    """The documents of `inputs` that best match the text `query`, best first.

    Each has its `id`, `score` and `snippet`, and says why it matched: the `words` that it shares
    with the query, and the `topic` that it shares most, with that topic's `label`.

    In place of a text give `like`, `topic` or `word`. The last needs no inputs, and gives `word`
    and `score`. If `model` is a job's home, the inputs are by default its corpus.
    """
    keywords = dict(locals())
    settings, home = _query_settings(keywords), home_of(model)
    if home and isinstance(inputs, str) and query is None and not settings.queries:
        inputs, query = None, inputs
    _check_one(query, settings)
    trained = as_model(model)
    if settings.word is not None:
        return CodedWords(trained).near(word_states(trained, settings.word), settings.top)
    if settings.topic is not None:
        topic_code(trained, settings.topic)  # Before the documents are read.
    opened = _Input(trained, home, inputs, keywords)
    return opened.answer(opened.load(opened.needs_of(query, settings)), query, settings)


class Searcher:
    """A model and its documents, loaded once to answer many queries.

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
        scheduler: Scheduler | None = None,
    ) -> None:
        """`model` and `inputs` are those of `dharm.search`. Without inputs it finds only words."""
        keywords = dict(locals())
        self._model, home = as_model(model), home_of(model)
        self._loaded = None
        if home or index or inputs is not None:
            opened = _Input(self._model, home, inputs, keywords)
            self._loaded = functools.partial(opened.answer, opened.load(opened.all_needs()))

    @public(QuerySettings)
    def search(
        self,
        query: str | None = None,
        *,
        like: str | int | None = None,
        topic: str | int | None = None,
        word: str | None = None,
        match: str = QuerySettings.match,
        where: Strings = (),
        top: int = QuerySettings.top,
    ) -> list[Hit]:
        """As `dharm.search`: give the text `query`, or else `like`, `topic` or `word`."""
        settings = _query_settings(dict(locals()))
        _check_one(query, settings)
        if settings.word is not None:
            return self._words.near(word_states(self._model, settings.word), settings.top)
        if self._loaded is None:
            raise InputError(_NO_DOCUMENTS)
        return self._loaded(query, settings)

    @functools.cached_property
    def _words(self) -> CodedWords:
        return CodedWords(self._model)


class _Input:
    """The documents to search: found, but not yet read."""

    def __init__(
        self, model: TopicModel, home: str | None, inputs: Inputs | None, options: dict[str, Any]
    ) -> None:
        if inputs is None and home is None:
            raise InputError(_NO_DOCUMENTS)
        self._model, self._home = model, home
        given = home if inputs is None else inputs
        self._given, self._options = adapted(given, options, len(model.words))
        # Opened once, so that an append cannot come between two readings.
        self._corpus = corpus = as_corpus(self._given)
        self._schema = corpus.schema if corpus else model.reading()
        self._read = TextReader(model, self._schema, corpus.vocabulary() if corpus else model.words)

    def all_needs(self) -> Needs:
        """What must be loaded to answer any query."""
        names = tuple(field.name for field in self._schema.attribute_fields)
        has_wing = self._model.layout.wing is not None
        return Needs(self._read.stemming, None, self._read.space, names, has_wing)

    def needs_of(self, query: str | None, settings: QuerySettings) -> Needs:
        """What must be loaded to answer this query."""
        has_words = settings.match != "topics" and settings.topic is None
        vectors = has_words and settings.match == "both" and self._model.layout.wing is not None
        vectors &= query is None or self._model.schema.embeds
        attributes = [*Filter.parse(settings.where, self._schema).fields]
        attributes += [f.name for f in self._schema.attribute_fields if vectors and f.is_language]
        return Needs(
            stemming=self._read.stemming if has_words else None,
            stems=None if query is None else list(self._read(query, "words").stems),
            space=None if settings.match == "words" else self._read.space,
            attributes=tuple(dict.fromkeys(attributes)),
            vectors=vectors,
        )

    def load(self, needs: Needs) -> SearchedDocuments:
        model, corpus, reading = self._model, self._corpus, self._model.reading(())
        if needs.space is None:  # Then no document need be embedded.
            reading = without_vectors(reading)
        location = IndexSettings.among(self._options).index
        placement = Placement.among(self._options)
        if corpus is None:
            if location is not None:
                raise InputError(
                    "--index needs a corpus, as raw files may change unnoticed; "
                    "store them with `dharm ingest` and search that"
                )
            more = (f for f in self._schema.fields if f.name in needs.attributes)
            reading = replace(reading, fields=tuple(dict.fromkeys([*reading.fields, *more])))
            source = input_for(model, self._given, self._options, reading)
            return SearchedDocuments(
                model, raw_segments(source, needs, placement), source.documents
            )
        if location is not None:
            index: Index | None = kept_index(locate(location))
        else:
            index = Index.find(home_index(Home(self._home))) if self._home else None
        segments = stored_segments(corpus, reading, needs, placement, index, location is not None)
        return SearchedDocuments(model, segments, corpus.documents)

    def answer(
        self, documents: SearchedDocuments, query: str | None, settings: QuerySettings
    ) -> list[Hit]:
        wanted = Filter.parse(settings.where, self._schema)
        if settings.like is not None:
            return documents.like(settings.like, settings.match, wanted, settings.top)
        if settings.topic is not None:
            return documents.of_topic(settings.topic, wanted, settings.top)
        text = self._read(str(query), settings.match)
        return documents.by_text(text, settings.match, wanted, settings.top)


def _query_settings(asked: dict[str, Any]) -> QuerySettings:
    """An id is text, though in Python a number is the natural way to give some."""
    whole = [n for n in ("like", "topic") if isinstance(asked.get(n), numbers.Integral)]
    return QuerySettings.among(asked | {name: str(asked[name]) for name in whole})


def _check_one(query: Any, settings: QuerySettings) -> None:
    if query is not None and not isinstance(query, str):
        raise InputError(f"a query is one text, not {type(query).__name__}")
    if (query is not None) + settings.queries != 1:
        raise InputError('search for exactly one of "some text", --like ID, --topic K and --word W')
    if settings.match == "words" and query is None and settings.like is None:
        raise InputError("--match words needs a text or --like; --topic and --word go by topics")
    if settings.where and settings.word is not None:
        raise InputError(
            '--where picks documents, and --word finds words; give "some text" instead'
        )
