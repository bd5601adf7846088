"""Fit a new corpus's tokeniser to the first documents of its input."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from dharm.readers import planning
from dharm.readers.raw import Source
from dharm.readers.runs import Cursor
from dharm.readers.sections import Workers
from dharm.readers.settings import IngestSettings
from dharm.readers.texts import TextPiece
from dharm.text.learning import GLANCED_DOCUMENTS, fitted, needs_sample
from dharm.text.schema import Schema

log = logging.getLogger("dharm")

# What stems' spellings and phrases are learnt from.
SAMPLE_TEXTS = 100_000
SAMPLE_CHARACTERS = 1 << 25


class _Replan:
    """A source's plan with another schema. Its first use here goes on where a glance stopped."""

    def __init__(self, source: Source, schema: Schema, begun: Iterator[Any] | None = None) -> None:
        self._source, self._schema, self._begun = source, schema, begun

    def __call__(self, workers: Workers | None, bundled: bool) -> Iterator[TextPiece]:
        begun, self._begun = self._begun, None
        pieces = self._source.plan(workers, bundled) if workers or begun is None else begun
        return (replace(piece, schema=self._schema) for piece in pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Replan, (self._source, self._schema)


def with_fitted_tokeniser(source: Source, settings: IngestSettings) -> Source:
    """The same pieces of text, to be read with what this process learns from the first of them."""
    schema, pieces = source.schema, source.plan(None, False)
    if not schema.word_fields:
        return source
    tokeniser = schema.tokeniser
    if not settings.tokenised and settings.language is None and (first := next(pieces, None)):
        tokeniser = planning.tokeniser_for(settings, schema.fixed_vocabulary, _glance(first))
        names = " and ".join(name.title() for name in tokeniser.languages)
        log.info(f"reading the text as {names} (--language overrides)")
        pieces = chain(iter([first]), pieces)
    if needs_sample(tokeniser):
        tokeniser = fitted(tokeniser, list(_first_texts(source.plan(None, False))))
    schema = replace(schema, tokeniser=tokeniser)
    return replace(source, plan=_Replan(source, schema, pieces), schema=schema)


def _glance(piece: TextPiece) -> list[str]:
    """Some texts from all over the piece."""
    records = [(run, r) for run in piece.runs for r in Cursor().read(run, piece.schema)]
    chosen = records[:: len(records) // GLANCED_DOCUMENTS + 1]
    runs = [replace(run, start=0, stop=1, records=[record]) for run, record in chosen]
    return list(_texts_of(replace(piece, runs=runs)))


def _first_texts(pieces: Iterator[TextPiece]) -> Iterator[str]:
    characters = 0
    for text in islice(chain.from_iterable(map(_texts_of, pieces)), SAMPLE_TEXTS):
        yield text
        if (characters := characters + len(text)) >= SAMPLE_CHARACTERS:
            return


def _texts_of(piece: TextPiece) -> Iterator[str]:
    """Each document's text, or with --apart its texts."""
    _, _, *columns = piece.columns(Cursor())
    for texts in zip(*columns[: len(piece.schema.word_fields)], strict=True):
        yield from texts
