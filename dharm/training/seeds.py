"""Topics that the user asks for by a few of their words."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dharm.errors import InputError
from dharm.kernels.rows import Indices
from dharm.model.layout import Layout
from dharm.model.trained import TopicModel
from dharm.text.features import Features
from dharm.text.schema import Schema

log = logging.getLogger("dharm")


class Seed(NamedTuple):
    name: str | None
    rows: Indices  # of the table


def find_seeds(
    written: Sequence[str], schema: Schema, features: Features, layout: Layout
) -> tuple[Seed, ...]:
    """Each is written as "NAME: word word" or as "word word"."""
    names = [name.casefold() for name, _ in map(parse_seed, written) if name]
    if twice := [name for name in names if names.count(name) > 1 or name.isdigit()]:
        raise InputError(f"--seed-topic: the name {twice[0]!r} is a number, or is used twice")
    return tuple(_seed(text, schema, features, layout) for text in written)


def parse_seed(text: str) -> tuple[str | None, list[str]]:
    name, _, words = text.partition(":") if ":" in text else ("", "", text)
    return name.strip() or None, words.replace(",", " ").split()


def warn_of_strays(model: TopicModel, seeds: Sequence[Seed]) -> None:
    for k, (seed, best) in enumerate(
        zip(seeds, model.best_rows(10) if seeds else (), strict=False)
    ):
        if not np.isin(seed.rows, best).any():
            log.warning(
                f"none of the seed words of topic {k} is among its ten best, so the corpus has "
                "little on that subject; try more --topics or other words"
            )


def _seed(text: str, schema: Schema, features: Features, layout: Layout) -> Seed:
    name, words = parse_seed(text)
    frequency = layout.frequency()

    def rows_of(terms: list[str]) -> list[int]:
        found = (
            layout.blocks[b].start + state
            for b in layout.content
            for state in features.lexicons[b].states(pa.array(terms, pa.string())).tolist()
            if state >= 0
        )
        return [row for row in found if frequency[row]]

    rows = {word: rows_of([word]) or rows_of(schema.tokeniser.split(word)) for word in words}
    if not any(rows.values()):
        raise InputError(
            f"--seed-topic {text!r}: the model has none of these words; "
            "check their spelling, or lower --min-df"
        )
    if unknown := [word for word, found in rows.items() if not found]:
        log.warning(f"--seed-topic: left out, as the model lacks them: {', '.join(unknown)}")
    known = [row for found in rows.values() for row in found]
    return Seed(name, np.unique(np.array(known, np.int32)))
