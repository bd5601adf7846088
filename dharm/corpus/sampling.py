"""Fit a new corpus's tokeniser to the first documents of its input."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from dharm.corpus.pieces import PIECE_CHARACTERS, TextPiece
from dharm.parallel.cluster import Cluster
from dharm.readers import planning
from dharm.readers.matrices import MOST_DOCUMENTS
from dharm.readers.settings import IngestSettings
from dharm.text.identification import language_of
from dharm.text.learning import GLANCED_DOCUMENTS, fitted, needs_sample
from dharm.text.schema import Schema

log = logging.getLogger("dharm")

# What the tokeniser learns from.
SAMPLE_TEXTS = 100_000
SAMPLE_CHARACTERS = 1 << 25

Row = tuple[str, ...]  # A document's text, or with --apart its texts.


def with_fitted_tokeniser(
    schema: Schema, settings: IngestSettings, bundles: Iterator[list[Any]], cluster: Cluster
) -> tuple[Schema, Iterator[list[Any]]]:
    """The schema with what the first pieces show, and the same bundles from their start."""
    seen: list[list[Any]] = []

    def from_start() -> Iterator[list[Any]]:
        yield from seen.copy()
        for bundle in bundles:
            seen.append(bundle)
            yield bundle

    def rows(most: int | None) -> Iterator[list[Row]]:
        """Of one piece at a time, so that no more is read than is needed."""
        for bundle in from_start():
            for piece in bundle:
                yield from list(cluster.map(partial(_rows_of, most), [piece]))

    tokeniser, glance = schema.tokeniser, []
    is_settled = settings.tokenised or settings.language is not None
    if schema.vector_field:  # Vectors take up most of a piece, so look as far as one without them.
        first = _first(chain.from_iterable(rows(None)), MOST_DOCUMENTS, PIECE_CHARACTERS)
        glance = _spread(list(first), GLANCED_DOCUMENTS)
    elif not is_settled:
        glance = next(rows(GLANCED_DOCUMENTS), [])
    if glance and not is_settled:
        texts = list(chain.from_iterable(glance))
        tokeniser = planning.tokeniser_for(settings, schema.fixed_vocabulary, texts)
        names = " and ".join(name.title() for name in tokeniser.languages)
        log.info(f"reading the text as {names} (--language overrides)")
    if needs_sample(tokeniser):
        apart = ((text,) for some in rows(None) for row in some for text in row)
        sample = _first(apart, SAMPLE_TEXTS, SAMPLE_CHARACTERS)
        tokeniser = fitted(tokeniser, list(chain.from_iterable(sample)))
    schema = replace(schema, tokeniser=tokeniser)
    is_mixed = schema.vector_field is not None and len(tokeniser.languages) > 1
    if is_mixed and any(language_of(row, tokeniser.languages) for row in glance):
        schema = schema.with_language()
    return schema, chain(_drained(seen), bundles)


def _drained(items: list[Any]) -> Iterator[Any]:
    while items:
        yield items.pop(0)


def _first(rows: Iterable[Row], most: int, characters: int) -> Iterator[Row]:
    for row in islice(rows, most):
        yield row
        if (characters := characters - sum(map(len, row))) <= 0:
            return


def _spread(rows: list[Row], most: int) -> list[Row]:
    return rows[:: len(rows) // most + 1]


def _rows_of(most: int | None, piece: TextPiece) -> list[Row]:
    """Of all its documents, or of `most` from all over."""
    records = piece.records({})
    columns = [piece.values(records, field) for field in piece.request.schema.word_fields]
    rows = list(zip(*columns, strict=True))
    return _spread(rows, most) if most else rows
