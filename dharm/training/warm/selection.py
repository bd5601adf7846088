"""Choose what a warm start trains on, so that its cost follows the change and not the history.

The steps visit the added documents and a sample of the old ones. The counts of all the others are
known from the parent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dharm import tuning
from dharm.corpus.views import change_between, is_held_out, sample, view
from dharm.kernels.rows import RowIndex, take_rows
from dharm.model import sparse
from dharm.model.grouping import Grouping
from dharm.model.shares import Occurrence, PartCounted
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.training.settings import TrainSettings
from dharm.training.start import Selection
from dharm.training.term_counts import TermCounts, add_term_counts, count_terms
from dharm.training.warm.new_topics import NewTopics, place_themes
from dharm.training.warm.running_counts import advanced
from dharm.training.warm.themes import find_themes


class Parent(NamedTuple):
    """The model that a warm start goes on from."""

    model: TopicModel
    counts: TermCounts  # of all its documents
    corpus: Corpus  # those of them that are still at hand
    most_topics: int  # how far new themes may raise its number of topics
    renewing: bool = False  # whether to visit all documents, and take them all for changed

    def inherited(self, asked: TrainSettings) -> TrainSettings:
        """Weights that were trained without matching go on without it."""
        return asked if self.model.settings["matching"] else replace(asked, matching=0)


@dataclass(frozen=True, eq=False)
class Changes:
    """How the data differs from the parent's."""

    parent: TopicModel  # with each cluster as a topic
    grouping: Grouping  # the parent's edits
    selection: Selection
    visited: TermCounts  # of the selection's documents alone
    changed: int  # documents that came or went
    remaining: TopicModel  # the parent, less its counts of the documents that went
    new_topics: NewTopics


def select_changes(
    parent: Parent, corpus: Corpus, settings: TrainSettings, seeds: Sequence[str], cluster: Cluster
) -> Changes:
    model, grouping = parent.model.ungrouped(), parent.model.grouping
    change, tuned = change_between(parent.corpus, corpus), tuning.warm_start
    holdout, changed = model.settings["holdout"], change.added.documents + change.removed.documents
    rng = np.random.default_rng((settings.seed, model.version))
    replayed = sample(change.kept, max(int(tuned.replayed * changed), tuned.least_replayed), rng)
    if parent.renewing:
        replayed, changed = change.kept, corpus.documents
    new, old, gone = (
        count_terms(part, holdout, str(settings.counts), cluster)
        for part in (change.added, replayed, change.removed)
    )
    now, visited = advanced(parent.counts, new, gone), add_term_counts([new, old])
    remaining = without_documents(model, change.removed, cluster)

    field = model.features.lexicons[model.main]
    themes = find_themes(change.added, field, parent.counts, new, cluster) if model.axes else []
    shares = remaining.sizes / max(remaining.sizes.sum() + sum(new.training), 1)
    shares[grouping.edited] = 1  # However they fade, their ids are not for new themes.
    new_topics = place_themes(model, themes, seeds, now, shares, parent.most_topics)
    topics = max([model.topics - 1, *new_topics.themes]) + 1

    units = model.layout.units + len(new_topics.themes)
    settings = replace(settings, topics=topics, units=units, seed_topic=(), holdout=holdout)
    selection = Selection(
        view(change.added, [*change.added.shards, *replayed.shards]),
        replace(now, training=visited.training, sample=visited.sample, embedded=visited.embedded),
        settings.with_defaults({"epochs": 1.0}),
    )
    return Changes(model, grouping, selection, visited, changed, remaining, new_topics)


def without_documents(model: TopicModel, removed: Corpus, cluster: Cluster) -> TopicModel:
    """With the part of these documents taken out of its occurrence, members and sizes."""
    if not removed.shards:
        return model
    layout, occurrence, totals = model.layout, model.occurrence, []
    for kind, blocks, total in (
        ("cluster" if model.proportional else "shares", layout.content, model.members),
        ("shares", layout.attributes, model.sizes),
    ):
        coder = model.coder(kind)
        task = Occurrence(layout, blocks, coder.coding.sparse, model.boilerplate)
        count = partial(_of_shard, task, coder, model.settings["holdout"], removed.location)
        parts: list[PartCounted] = []
        for part in cluster.map(count, removed.shards):
            parts = PartCounted.compacted([*parts, part])
        gone = PartCounted.added(parts).whole()
        occurrence = occurrence - gone.occurrence
        totals.append(np.maximum(total - gone.totals, 0))
    occurrence = sparse.only(occurrence, occurrence.data > 1e-4)  # Less is left by rounding.
    return replace(model, occurrence=occurrence, members=totals[0], sizes=totals[1])


def _of_shard(
    task: Occurrence, coder: Coder, holdout: float, location: str, shard: ShardInfo
) -> PartCounted:
    documents = read_shard(location, shard, ids=False)
    batch = coder.features.batch(documents.take(np.flatnonzero(~is_held_out(documents, holdout))))
    index = RowIndex(coder.layout.states)
    compute = task.prepare(batch, np.random.default_rng(0), index)
    rows = index.finish()
    with single_threaded():
        part: PartCounted = compute(take_rows(coder.table, rows)).note
    return part
