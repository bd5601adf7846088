"""Tell a batch of garbage from ordinary news, by how it looks under the live model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.coding import FOREIGN_VECTORS, has_foreign_vectors
from dharm.analysis.groups import gains, margin
from dharm.corpus.views import read_sample, sample
from dharm.jobs.spam import find_spam
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus
from dharm.text.documents import Documents
from dharm.text.features import Lexicon
from dharm.training.term_counts import TermCounts, count_terms
from dharm.training.warm.themes import bursting, find_themes


class _Look(NamedTuple):
    known: NDArray[np.float64]  # (documents,) the share of each one's words that the model has
    gains: NDArray[np.float64]  # (groups,)
    overlap: float  # the chance that a document's word is in another document


@dataclass(frozen=True)
class Screen:
    """Judges the batches of one round."""

    live: TopicModel
    known: TermCounts  # of its documents
    own: Corpus  # its documents, held out or not
    arrived: int  # the round's new documents
    cluster: Cluster

    def objection(self, batch: Corpus) -> str | None:
        """Why a batch should be set aside."""
        parts = read_sample(batch, tuning.screen.documents, self.cluster)
        look = self._look(parts)
        if look.overlap > (1 + (self._usual.overlap if self._usual else 0)) / 2:
            return f"its documents are near copies: any two share {look.overlap:.0%} of their words"
        some = sample(batch, tuning.screen.searched_documents, np.random.default_rng(0))
        counts = count_terms(some, 0, self.live.features.weighting, self.cluster)
        if spam := self._spam(some, counts):
            return spam
        with single_threaded():
            if has_foreign_vectors(self.live.coder(), parts):
                return FOREIGN_VECTORS
        unlike = self._unlikeness(look)
        if (
            unlike
            and batch.documents <= tuning.screen.theme_room * self.arrived
            and self._has_theme(some, counts)
        ):
            return None
        return unlike

    def spam_in(self, documents: Corpus) -> str | None:
        """What shows spam in a few documents, whatever else may be wrong with them."""
        weighting = self.live.features.weighting
        return self._spam(documents, count_terms(documents, 0, weighting, self.cluster))

    def _spam(self, batch: Corpus, counts: TermCounts) -> str | None:
        parts = [part.distinct() for part in read_sample(batch, batch.documents, self.cluster)]
        for field in self.live.schema.word_fields:
            words = Lexicon(field.name, field.kind, bursting(field.name, self.known, counts))
            if len(words.terms) and (spam := find_spam(self.live, self._usual_gain, parts, words)):
                return spam
        return None

    @cached_property
    def _usual_gain(self) -> float | None:
        """Less what chance may have added. None if the model is too weak to judge by."""
        if self._usual is None or len(self._usual.gains) < 2:
            return None
        sure = float(self._usual.gains.mean()) - margin(self._usual.gains)
        return sure if sure > tuning.screen.telling_gain else None

    def _unlikeness(self, look: _Look) -> str | None:
        if (usual := self._usual) is None:
            return None
        least = tuning.screen.strange * np.median(usual.known)
        if (strange := np.mean(look.known < least)) > tuning.screen.most_strange:
            return f"{strange:.0%} of its documents consist mostly of words that the model lacks"
        if len(look.gains) < 2 or (sure := self._usual_gain) is None:
            return None
        gain, expected = look.gains.mean(), usual.gains.mean()
        if gain + margin(look.gains) < tuning.screen.least_gain * sure:
            return (
                f"its words do not go together: their gain is {gain:.2f}, not about {expected:.2f}"
            )
        return None

    @cached_property
    def _usual(self) -> _Look | None:
        tuned = tuning.screen
        count = min(max(self.arrived, tuned.least_usual), tuned.documents)
        parts = read_sample(self.own, count, self.cluster, self.live.settings["holdout"])
        return self._look(parts) if sum(map(len, parts)) >= tuned.least_held_out else None

    @cached_property
    def _word_table(self) -> Floats:
        return self.live.word_table()

    def _look(self, parts: list[Documents]) -> _Look:
        layout, batch = self.live.layout, self.live.features.joined_batch(parts)
        names = [layout.blocks[b].name for b in layout.content]
        known = np.sum([batch[b].lengths() for b in layout.content], axis=0)
        whole = [np.sum([np.diff(p.fields[name].indptr) for name in names], axis=0) for p in parts]
        with single_threaded():
            scores = gains(layout, batch, layout.content, [self._word_table])[:, 0]
        return _Look(known / np.maximum(np.concatenate(whole), 1), scores, _overlap(parts, names))

    def _has_theme(self, batch: Corpus, counts: TermCounts) -> bool:
        field = self.live.features.lexicons[self.live.main]
        return bool(find_themes(batch, field, self.known, counts, self.cluster))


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
