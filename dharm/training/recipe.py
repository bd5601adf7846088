"""Everything that is decided before the first step."""

import enum
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dharm.corpus.views import is_held_out
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.blocks import Layout
from dharm.model.boilerplate import pace_of
from dharm.model.optimiser import Rule, annealed_rates
from dharm.model.sums import Task
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import Corpus
from dharm.text.documents import Documents
from dharm.text.features import Features
from dharm.training.objective import (
    conditionals_for,
    gradient_for,
    named_fields,
    written_conditionals,
)
from dharm.training.pools import Plan, Pools, deal_shards
from dharm.training.rates import default_steps
from dharm.training.seeds import Seed, find_seeds
from dharm.training.settings import TrainSettings
from dharm.training.sizing import ROUND_ENTRIES, STEP_CHUNK, default_length, round_entries
from dharm.training.term_counts import TermCounts, count_terms, default_holdout
from dharm.training.vocabulary import choose_states

MOST_CHUNKS = 2048  # In one round: more could overflow the fixed-point sum.
PASS_CHUNK_ENTRIES = 500_000
SECONDS_PER_ENTRY = 2e-7  # Of one epoch at 50 topics, roughly.
PREDICTING_PACES = (0.05, 1.3)  # The limits for a word, where the median word has 1.


class Stream(enum.IntEnum):
    """Each use of random numbers has a stream of its own."""

    WEIGHTS, SPECTRAL, STEPS, WATCH, READOUT, SKETCHES = range(6)


@dataclass(frozen=True, eq=False)
class Recipe:
    settings: TrainSettings  # with every default filled in
    corpus: Corpus
    features: Features
    layout: Layout
    pools: Pools
    sizes: tuple[int, ...]  # the training documents of each pool
    length: float  # entries a document
    round_entries: float  # the most that a round should hold
    watched: Minibatch | None  # some held-out documents
    guarded: Minibatch | None  # some training documents
    seeds: tuple[Seed, ...]
    visited: float  # the share of the model's documents that an epoch visits
    boilerplate: Floats  # (states,) zeros until it is measured
    pace: Floats | None = None  # (states,) in a later round, how freely each may move

    @property
    def documents(self) -> int:
        return sum(self.sizes)

    @property
    def batch(self) -> int:
        return min(self.settings.batch or self.documents, self.documents)

    @property
    def predicted(self) -> tuple[int, ...]:
        fields = [block.name for block in self.layout.blocks]
        return named_fields(self.settings.predict, fields, "--predict")

    @property
    def judged(self) -> list[tuple[int, ...]]:
        """The groups of blocks whose predictive likelihood the objective ought to raise."""
        layout, conditionals = self.layout, conditionals_for(self.settings, self.layout)
        modelled = {b for conditional in conditionals for b in conditional.targets}
        whole = any(len(c.targets) == len(layout.blocks) for c in conditionals)
        # Words that CD redraws given only their attributes are not asked to predict one another.
        related = set(layout.content) <= modelled and (whole or self.settings.gradient == "direct")
        return [layout.content] if related else [(b,) for b in layout.attributes if b in modelled]

    @cached_property
    def restraint(self) -> Floats:
        """(states,) scales each one's first weights and its steps.

        Boilerplate is held back. Where a field is to be predicted, common words are instead.
        """
        if not self.settings.favours_prediction:
            return pace_of(self.boilerplate)
        frequency = self.layout.content_frequency()
        rarity = np.log1p(self.documents / self.visited / (frequency + 1))
        paces = np.clip((rarity / np.median(rarity[frequency > 0])) ** 2, *PREDICTING_PACES)
        return np.where(frequency > 0, paces, 1).astype(np.float32)

    def rng(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng((self.settings.seed, stream))

    def plan(self) -> Plan:
        chunk = max(STEP_CHUNK, 2 * self.batch // MOST_CHUNKS)
        return Plan(self.sizes, self.batch, chunk, (self.settings.seed, Stream.STEPS))

    def pass_plan(self, stream: Stream, most: float = math.inf) -> Plan:
        """For passes that change no weights, in rounds of at most `most` documents.

        A round is no smaller than a step, so a batch that fills a cluster fills it here too.
        """
        batch = max(int(min(most, max(self.round_entries / self.length, self.batch))), 1)
        chunk = max(int(PASS_CHUNK_ENTRIES / self.length), 2 * batch // MOST_CHUNKS, 1)
        return Plan(self.sizes, batch, chunk, (self.settings.seed, stream))

    def gradient(self) -> Task:
        return gradient_for(self.settings, self.layout)

    def rule(self) -> Rule:
        settings, per_epoch = self.settings, self.plan().rounds_per_epoch()
        epochs = settings.epochs or 0
        steps = max(round(epochs * per_epoch), 1) if epochs else 0
        pinned = [b.span.stop - 1 for b in self.layout.blocks if b.kind != "bernoulli"]
        return Rule(
            rates=annealed_rates(settings.rate or 0, steps),
            momentum=settings.momentum or 0,
            prior=self.visited / (per_epoch * (settings.prior_variance or math.inf)),
            adaptive=settings.step_size == "adaptive",
            plain_size=per_epoch / self.documents,
            topics=settings.topics,
            potential_rate=1.0 if settings.potentials == "learned" else 0.0,
            pinned=tuple(pinned) if settings.pin_last else (),
            pace=self.restraint if self.pace is None else self.restraint * self.pace,
        )


def count_corpus(corpus: Corpus, settings: TrainSettings, cluster: Cluster) -> TermCounts:
    check_fields([field.name for field in corpus.schema.fields], settings)
    settings = _with_holdout(corpus, settings)
    return count_terms(corpus, settings.holdout or 0, str(settings.counts), cluster)


def _with_holdout(corpus: Corpus, settings: TrainSettings) -> TrainSettings:
    return settings.with_preset().with_defaults({"holdout": default_holdout(corpus.documents)})


def make_recipe(corpus: Corpus, settings: TrainSettings, census: TermCounts) -> Recipe:
    """The census's tallies may include older documents, which the steps then do not visit."""
    settings = _with_holdout(corpus, settings)
    holdout = settings.holdout or 0
    sizes = tuple(sum(census.training[s] for s in pool) for pool in deal_shards(corpus.shards))
    if not sum(sizes):
        raise InputError("every document is held out, as all are alike; pass --holdout 0")
    features, layout = choose_states(corpus, census, settings)
    length, entries = _mean_entries(corpus, layout), round_entries(layout)
    return Recipe(
        settings.with_defaults(
            default_length(settings, sum(sizes), entries / length) | default_steps(settings, layout)
        ),
        corpus,
        features,
        layout,
        Pools(corpus, features, holdout),
        sizes,
        length,
        entries,
        *_watched(census.watched, features, holdout),
        find_seeds(settings.seed_topic, corpus.schema, features, layout),
        corpus.documents / census.documents,
        np.zeros(layout.states, np.float32),
    )


def _watched(
    parts: list[Documents], features: Features, holdout: float
) -> tuple[Minibatch | None, Minibatch | None]:
    if not parts:
        return None, None
    blocks = features.joined_batch(parts)
    held = np.concatenate([is_held_out(documents, holdout) for documents in parts])
    first, second = (
        tuple(rows.take(np.flatnonzero(mask)) for rows in blocks) if mask.any() else None
        for mask in (held, ~held)
    )
    return first, second


def check_fields(fields: list[str], settings: TrainSettings) -> None:
    """Refuse a misspelt field before any work is done."""
    named_fields(settings.predict, fields, "--predict")
    written_conditionals(settings.conditional, fields)


def estimate_work(documents: int, entries: float, settings: TrainSettings) -> tuple[float, int]:
    """About the CPU seconds of training, and how many workers a step can occupy."""
    settings = settings.with_preset()
    settings = settings.with_defaults(
        default_length(settings, documents, ROUND_ENTRIES * documents / max(entries, 1))
    )
    passes = (settings.epochs or 0) * (2 if settings.gradient == "cd" else 1) + 1
    seconds = SECONDS_PER_ENTRY * entries * passes * (0.5 + settings.topics / 100)
    return seconds, max(round((settings.batch or documents) / STEP_CHUNK), 1)


def _mean_entries(corpus: Corpus, layout: Layout) -> float:
    tags = (block for block in layout.blocks if block.kind == "bernoulli" and not block.content)
    words = corpus.entries / corpus.documents
    return max(words + sum(float(block.frequency.sum()) / block.observed for block in tags), 1)
