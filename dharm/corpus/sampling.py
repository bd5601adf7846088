"""Fit a new corpus's tokeniser to the first documents of its input."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from dharm.corpus.pieces import TextPiece
from dharm.parallel.cluster import Cluster
from dharm.readers import planning
from dharm.readers.settings import IngestSettings
from dharm.text.learning import GLANCED_DOCUMENTS, fitted, needs_sample
from dharm.text.schema import Schema

log = logging.getLogger("dharm")

# What the tokeniser learns from.
SAMPLE_TEXTS = 100_000
SAMPLE_CHARACTERS = 1 << 25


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

    def texts(most: int | None) -> Iterator[list[str]]:
        """Of one piece at a time, so that no more is read than is needed."""
        for bundle in from_start():
            for piece in bundle:
                yield from list(cluster.map(partial(_texts_of, most), [piece]))

    tokeniser = schema.tokeniser
    is_settled = settings.tokenised or settings.language is not None
    if not is_settled and (glance := next(texts(GLANCED_DOCUMENTS), None)):
        tokeniser = planning.tokeniser_for(settings, schema.fixed_vocabulary, glance)
        names = " and ".join(name.title() for name in tokeniser.languages)
        log.info(f"reading the text as {names} (--language overrides)")
    if needs_sample(tokeniser):
        tokeniser = fitted(tokeniser, list(_first(chain.from_iterable(texts(None)))))
    return replace(schema, tokeniser=tokeniser), chain(_drained(seen), bundles)


def _drained(items: list[Any]) -> Iterator[Any]:
    while items:
        yield items.pop(0)


def _first(texts: Iterator[str]) -> Iterator[str]:
    characters = 0
    for text in islice(texts, SAMPLE_TEXTS):
        yield text
        if (characters := characters + len(text)) >= SAMPLE_CHARACTERS:
            return


def _texts_of(most: int | None, piece: TextPiece) -> list[str]:
    """Each document's text, or with --apart its texts: of all, or of `most` from all over."""
    records = piece.records({})
    columns = [piece.values(records, field) for field in piece.request.schema.word_fields]
    rows = list(zip(*columns, strict=True))
    return list(chain.from_iterable(rows[:: len(rows) // most + 1] if most else rows))
