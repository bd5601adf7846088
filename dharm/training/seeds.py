"""Topics that the user asks for by a few of their words."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dharm.errors import InputError
from dharm.formats.schema import Schema
from dharm.model.blocks import Layout
from dharm.model.rows import Indices
from dharm.text.features import Features

log = logging.getLogger("dharm")


class Seed(NamedTuple):
    name: str | None
    rows: Indices  # of the table


def find_seeds(
    written: Sequence[str], schema: Schema, features: Features, layout: Layout
) -> tuple[Seed, ...]:
    """Each is written as "NAME: word word" or as "word word"."""
    return tuple(_seed(text, schema, features, layout) for text in written)


def _seed(text: str, schema: Schema, features: Features, layout: Layout) -> Seed:
    name, _, words = text.partition(":") if ":" in text else ("", "", text)
    frequency = layout.frequency()

    def rows_of(terms: list[str]) -> list[int]:
        found = (
            layout.blocks[b].start + state
            for b in layout.content
            for state in features.lexicons[b].states(pa.array(terms, pa.string())).tolist()
            if state >= 0
        )
        return [row for row in found if frequency[row]]

    rows = {
        word: rows_of([word]) or rows_of(schema.tokeniser.split(word))
        for word in words.replace(",", " ").split()
    }
    if not any(rows.values()):
        raise InputError(
            f"--seed-topic {text!r}: the model has none of these words; "
            "check their spelling, or lower --min-df"
        )
    if unknown := [word for word, found in rows.items() if not found]:
        log.warning(f"--seed-topic: left out, as the model lacks them: {', '.join(unknown)}")
    known = [row for found in rows.values() for row in found]
    return Seed(name.strip() or None, np.unique(np.array(known, np.int32)))
