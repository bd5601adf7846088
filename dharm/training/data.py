"""What a fit derives from its corpus before the first step. None of it changes afterwards."""

import math
from dataclasses import dataclass

import numpy as np

from dharm.corpus.views import is_held_out
from dharm.errors import InputError
from dharm.kernels.rows import Minibatch
from dharm.model.layout import Layout
from dharm.store.corpus import Corpus
from dharm.text.features import Features
from dharm.training.order import is_sorted_by_subject
from dharm.training.pools import Pools, StepPlan, Stream, deal_shards
from dharm.training.seeds import Seed, find_seeds
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import TermCounts
from dharm.training.vocabulary import choose_states
from dharm.training.wing import with_wing

STEP_CHUNK = 512  # Documents that are summed in float32 before rounding to fixed point.
PASS_CHUNK_ENTRIES = 500_000  # The same, in passes that change no weights.
MOST_CHUNKS = 2048  # In one step: more could overflow the fixed-point sum.
STEP_ENTRIES = 4_000_000
STEP_BYTES = 64e6  # Of the rows that a step sends. As much again comes back.


@dataclass(frozen=True, eq=False)
class TrainingData:
    corpus: Corpus  # the documents that the steps visit, and those held out among them
    features: Features  # the terms that are kept
    layout: Layout
    pools: Pools
    pool_sizes: tuple[int, ...]  # the training documents of each pool
    mean_entries: float  # of a document
    largest_step: float  # the most documents that a step should hold
    validation_sample: Minibatch | None  # some held-out documents, if there are any
    training_sample: Minibatch | None
    seeds: tuple[Seed, ...]
    visited_share: float  # of all the model's documents. It is below 1 in a warm start.

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        counts: TermCounts,
        settings: TrainSettings,
        states: tuple[Features, Layout] | None = None,
        earlier: Layout | None = None,
    ) -> "TrainingData":
        """`counts.fields` may include older documents than `corpus`, which no step visits.

        `states` are those of a trained model. Without them, they are chosen from the counts.
        `earlier` is the layout of the model that a warm start goes on from.
        """
        holdout = settings.holdout or 0
        if not sum(counts.training):
            raise InputError("every document is held out, as all are alike; pass --holdout 0")
        features, layout = states or with_wing(
            *choose_states(corpus, counts, settings), counts, earlier
        )
        entries = _mean_entries(corpus, features, layout)
        sample = features.joined_batch(counts.sample)
        dealing = deal_shards(corpus, lambda: is_sorted_by_subject(sample, layout))
        return cls(
            corpus,
            features,
            layout,
            Pools(corpus, dealing, features, holdout),
            tuple(sum(counts.training[s] for s in pool) for pool in dealing.shards),
            entries,
            _step_entries(layout) / entries,
            *_split_sample(counts, sample, holdout),
            find_seeds(settings.seed_topic, corpus.schema, features, layout),
            corpus.documents / counts.documents,
        )

    @property
    def documents(self) -> int:
        """Those that an epoch visits."""
        return sum(self.pool_sizes)

    def step_plan(self, settings: TrainSettings) -> StepPlan:
        batch = min(settings.batch or self.documents, self.documents)
        chunk = max(STEP_CHUNK, 2 * batch // MOST_CHUNKS)
        return StepPlan(
            self.pool_sizes, self.pools.at_once, batch, chunk, (settings.seed, Stream.STEPS)
        )

    def pass_plan(
        self, settings: TrainSettings, stream: Stream, most: float = math.inf
    ) -> StepPlan:
        """For a pass that changes no weights, in steps of at most `most` documents.

        They are no smaller than training's, so a batch that fills a cluster fills it here too.
        """
        batch = max(int(min(most, max(self.largest_step, self.step_plan(settings).batch))), 1)
        chunk = max(int(PASS_CHUNK_ENTRIES / self.mean_entries), 2 * batch // MOST_CHUNKS, 1)
        return StepPlan(self.pool_sizes, self.pools.at_once, batch, chunk, (settings.seed, stream))


def _mean_entries(corpus: Corpus, features: Features, layout: Layout) -> float:
    """The corpus counts those of its content, and tags or a wing beside that may be many too."""
    tags = (
        float(block.frequency.sum()) / block.observed
        for block, lexicon in zip(layout.blocks, features.lexicons, strict=True)
        if lexicon.kind == "tags" and not block.content
    )
    dimensions = layout.wing.states if layout.wing else 0
    return max(corpus.entries / corpus.documents + sum(tags) + dimensions, 1)


def _step_entries(layout: Layout) -> float:
    """The most entries whose distinct rows are expected to fit STEP_BYTES, at any vocabulary."""
    frequency = layout.frequency()
    share, entries = (frequency / frequency.sum()).astype(np.float32), float(STEP_ENTRIES)
    most = STEP_BYTES / (4 * layout.width)
    while layout.states > most and -np.expm1(np.float32(-entries) * share).sum() > most:
        entries *= 0.8
    return entries


def _split_sample(
    counts: TermCounts, sample: Minibatch, holdout: float
) -> tuple[Minibatch | None, Minibatch | None]:
    """The sample's held-out documents, and its others."""
    if not counts.sample:
        return None, None
    held = np.concatenate([is_held_out(documents, holdout) for documents in counts.sample])
    first, second = (
        tuple(rows.take(np.flatnonzero(mask)) for rows in sample) if mask.any() else None
        for mask in (held, ~held)
    )
    return first, second
