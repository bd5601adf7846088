"""Models of any size, made up without training."""

import datetime as dt

import numpy as np
import pyarrow as pa
import scipy.sparse

from dharm.model.blocks import KINDS
from dharm.model.layout import Layout
from dharm.model.readout import Axes
from dharm.model.trained import TopicModel
from dharm.text.features import Features, Lexicon
from dharm.text.schema import Field, Schema

DOCUMENTS = 1_000_000
SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def spelt(number):
    """A different pronounceable word for each number."""
    number, word = number + len(SYLLABLES), ""
    while number:
        number, syllable = divmod(number, len(SYLLABLES))
        word += SYLLABLES[syllable]
    return word


def occurrence_of(documents, shares, rng, out):
    """Each state has its own topic, leans to that topic's group of ten, and has some of all."""
    topics = len(shares)
    own = rng.choice(topics, len(documents), p=shares)
    np.multiply(0.4 * documents[:, None], shares, out=out, dtype=np.float32, casting="same_kind")
    out[np.arange(len(own)), own] += 0.4 * documents
    kin = np.minimum(own // 10 * 10 + rng.integers(10, size=len(own)), topics - 1)
    out[np.arange(len(own)), kin] += 0.2 * documents


def model(topics, words, authors=50, days=30, seed=0):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, 0.5, topics)
    shares /= shares.sum()
    dates = [str(dt.date(2020, 1, 1) + dt.timedelta(day)) for day in range(days)]
    lexicons = (
        Lexicon("text", "words", pa.array(map(spelt, range(words)))),
        Lexicon("authors", "tags", pa.array(f"A. {spelt(k).title()}" for k in range(authors))),
        Lexicon("date", "time", pa.array(dates), "day"),
    )
    frequencies = (
        5 * DOCUMENTS / np.arange(100, words + 100),
        1 + 20_000 / np.arange(10, authors + 10),
        np.full(days, DOCUMENTS / days),
    )
    blocks, kinds = [], ("multinomial", "bernoulli", "discrete")
    for lexicon, kind, frequency in zip(lexicons, kinds, frequencies, strict=True):
        start = sum(block.states for block in blocks)
        blocks.append(KINDS[kind](lexicon.name, start, frequency, DOCUMENTS, not blocks))
    layout = Layout(tuple(blocks), topics)
    occurrence = np.empty((layout.states, topics), np.float32)
    for block in blocks[:2]:
        occurrence_of(block.frequency, shares, rng, occurrence[block.span])
    drift = shares * np.exp(np.linspace(-1, 1, days)[:, None] * rng.normal(0, 0.4, topics))
    occurrence[blocks[2].span] = DOCUMENTS / days * drift / drift.sum(axis=1, keepdims=True)
    unused = np.broadcast_to(np.float32(0), (layout.states, layout.width))
    eye = np.eye(topics, dtype=np.float32)
    curve = [{"step": 10 * k, "gain": 0.5 - 0.4 / k} for k in range(1, 101)]
    record = {"documents": DOCUMENTS, "held_out": 3000, "steps": 1000, "gain": 0.5, "curve": curve}
    snippets = (" ".join(map(spelt, rng.integers(words, size=30))) for _ in range(5 * topics))
    examples = [{"id": f"d{k}", "snippet": text, "score": 1} for k, text in enumerate(snippets)]
    return TopicModel(
        Schema(tuple(Field(x.name, x.kind, (x.name,)) for x in lexicons)),
        Features(lexicons, "log"),
        layout,
        table=unused,
        encoder=unused,
        axes=Axes(eye, eye[0], eye, eye),
        occurrence=scipy.sparse.csr_array(occurrence),
        members=DOCUMENTS * shares,
        sizes=DOCUMENTS * shares,
        stability=shares / shares.max(),
        proportional=True,
        boilerplate=unused[:, 0],
        settings={},
        record=record,
        examples=[examples[k::topics] for k in range(topics)],
    )


def changes(words=("orbit", "launch", "probe")):
    """What a job records of a version, with every kind of change."""
    words = list(words)
    return {
        "version": 8,
        "previous": 7,
        "documents": {"added": 1200, "removed": 30},
        "rose": [{"id": 1, "words": words, "before": 0.02, "now": 0.25}],
        "fell": [{"id": 2, "words": words, "before": 0.3, "now": 0.0}],
        "appeared": [
            {"id": 3, "words": words, "now": 0.12, "replaces": words},
            {"id": 4, "words": words, "now": 0.05, "replaces": None},
        ],
        "vanished": [{"id": 999, "words": words}],
        "drifted": [{"id": 0, "words": words, "kept": 0.45, "gained": words, "lost": words}],
        "new_words": {"count": 140, "words": words},
        "retired_words": {"count": 1, "words": words[:1]},
    }
