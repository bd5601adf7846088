"""Tell a batch of garbage from ordinary news, by how it looks under the live model."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.documents import Documents
from dharm.metrics.groups import gains, margin
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.retraining.data import read_sample
from dharm.retraining.memory import census_of
from dharm.retraining.themes import find_themes
from dharm.store.corpus import Corpus
from dharm.trained import TopicModel
from dharm.training.census import take_census

DOCUMENTS = 1000
LEAST_HELD_OUT = 5  # With fewer, nobody knows what is usual.
STRANGE = 0.5  # A document is strange if its known share is below this share of the usual one.
MOST_STRANGE = 0.5
LEAST_GAIN = 0.25  # Of the usual gain.
TELLING_GAIN = 0.05  # A model that gains less on its own documents cannot judge others'.
THEME_ROOM = 0.25  # The share of a round's documents that a batch on a foreign theme may be.


class _Look(NamedTuple):
    known: NDArray[np.float64]  # (documents,) the share of each one's words that the model has
    gains: NDArray[np.float64]  # (groups,)
    overlap: float  # the chance that a document's word is in another document


class Screen:
    """`own` are the documents that the live model was trained on, with those held out."""

    def __init__(self, live: TopicModel, own: Corpus, cluster: Cluster) -> None:
        self._live, self._own, self._cluster = live, own, cluster

    def objection(self, batch: Corpus, arrived: int) -> str | None:
        """Why a batch should be set aside. `arrived` counts all new documents of the round."""
        look = self._look(read_sample(batch, DOCUMENTS, self._cluster))
        if look.overlap > (1 + (self._usual.overlap if self._usual else 0)) / 2:
            return f"its documents are near copies: any two share {look.overlap:.0%} of their words"
        unlike = self._unlikeness(look)
        if unlike and batch.documents <= THEME_ROOM * arrived and self._has_theme(batch):
            return None
        return unlike

    def _unlikeness(self, look: _Look) -> str | None:
        if (usual := self._usual) is None:
            return None
        least = STRANGE * np.median(usual.known)
        if (strange := np.mean(look.known < least)) > MOST_STRANGE:
            return f"{strange:.0%} of its documents consist mostly of words that the model lacks"
        if min(len(look.gains), len(usual.gains)) < 2:
            return None
        gain, expected = look.gains.mean(), usual.gains.mean()
        sure = expected - margin(usual.gains)
        if sure > TELLING_GAIN and gain + margin(look.gains) < LEAST_GAIN * sure:
            return (
                f"its words do not go together: their gain is {gain:.2f}, not about {expected:.2f}"
            )
        return None

    @cached_property
    def _usual(self) -> _Look | None:
        parts = read_sample(self._own, DOCUMENTS, self._cluster, self._live.settings["holdout"])
        return self._look(parts) if sum(map(len, parts)) >= LEAST_HELD_OUT else None

    def _look(self, parts: list[Documents]) -> _Look:
        layout, batch = self._live.layout, self._live.features.joined_batch(parts)
        names = [layout.blocks[b].name for b in layout.content]
        known = np.sum([batch[b].lengths() for b in layout.content], axis=0)
        whole = [np.sum([np.diff(p.fields[name].indptr) for name in names], axis=0) for p in parts]
        with single_threaded():
            scores = gains(layout, batch, layout.content, [self._live.table])[:, 0]
        return _Look(known / np.maximum(np.concatenate(whole), 1), scores, _overlap(parts, names))

    def _has_theme(self, batch: Corpus) -> bool:
        live = self._live
        census = take_census(batch, 0, live.features.weighting, self._cluster)
        field = live.features.lexicons[live.main]
        return bool(find_themes(batch, field, census_of(live), census, self._cluster))


def _overlap(parts: list[Documents], names: list[str]) -> float:
    pairs = entries = 0.0
    for name in names:
        fields = [part.fields[name] for part in parts]
        terms = pa.concat_arrays([field.terms for field in fields]).dictionary_encode()
        found = [np.bincount(field.indices, minlength=len(field.terms)) for field in fields]
        documents = np.bincount(terms.indices.to_numpy(), np.concatenate(found))
        pairs += float(documents @ (documents - 1))
        entries += float(documents.sum())
    return float(pairs / max(entries * (sum(map(len, parts)) - 1), 1))
