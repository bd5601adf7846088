"""Choose what a warm start trains on, so that its cost follows the change and not the history.

The steps visit the added documents and a sample of the old ones. The counts of all the others are
known from the parent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.corpus.views import change_between, is_held_out, sample, view
from dharm.kernels.rows import Floats, Indices, RowIndex, take_rows
from dharm.model.readout import Occurrence, occurrence_of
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


@dataclass(frozen=True, eq=False)
class Changes:
    """How the data differs from the parent's."""

    parent: TopicModel
    selection: Selection
    visited: TermCounts  # of the selection's documents alone
    changed: int  # documents that came or went
    occurrence: Floats  # the parent's, less that of the documents that went
    sizes: NDArray[np.float64]  # likewise
    new_topics: NewTopics


def select_changes(
    parent: Parent, corpus: Corpus, settings: TrainSettings, seeds: Sequence[str], cluster: Cluster
) -> Changes:
    model, change, tuned = parent.model, change_between(parent.corpus, corpus), tuning.warm_start
    holdout, changed = model.settings["holdout"], change.added.documents + change.removed.documents
    rng = np.random.default_rng((settings.seed, model.version))
    replayed = sample(change.kept, max(int(tuned.replayed * changed), tuned.least_replayed), rng)
    new, old, gone = (
        count_terms(part, holdout, str(settings.counts), cluster)
        for part in (change.added, replayed, change.removed)
    )
    now, visited = advanced(parent.counts, new, gone), add_term_counts([new, old])
    occurrence, sizes = occurrence_without(model, change.removed, cluster)

    field = model.features.lexicons[model.main]
    themes = find_themes(change.added, field, parent.counts, new, cluster) if model.axes else []
    shares = sizes / max(sizes.sum() + sum(new.training), 1)
    new_topics = place_themes(model, themes, seeds, now, shares, parent.most_topics)
    topics = max([model.layout.topics - 1, *new_topics.themes]) + 1

    selection = Selection(
        view(change.added, [*change.added.shards, *replayed.shards]),
        replace(now, training=visited.training, sample=visited.sample),
        replace(settings, topics=topics, seed_topic=(), holdout=holdout).with_defaults(
            {"epochs": 1.0}
        ),
    )
    return Changes(model, selection, visited, changed, occurrence, sizes, new_topics)


def occurrence_without(
    model: TopicModel, removed: Corpus, cluster: Cluster
) -> tuple[Floats, NDArray[np.float64]]:
    """The model's occurrence and sizes, less the part of these documents."""
    occurrence, sizes = model.occurrence.copy(), model.sizes.copy()
    if not removed.shards:
        return occurrence, sizes
    task, holdout = (
        Occurrence(model.layout, model.axes, model.boilerplate),
        model.settings["holdout"],
    )
    count = partial(_of_shard, task, model.coder("shares"), holdout, removed.location)
    for rows, values, shares in cluster.map(count, removed.shards):
        occurrence[rows] -= occurrence_of(values, model.layout.topics)
        sizes -= shares
    return np.maximum(occurrence, 0), np.maximum(sizes, 0)


def _of_shard(
    task: Occurrence, coder: Coder, holdout: float, location: str, shard: ShardInfo
) -> tuple[Indices, Floats, NDArray[np.floating]]:
    documents = read_shard(location, shard, ids=False)
    batch = coder.features.batch(documents.take(np.flatnonzero(~is_held_out(documents, holdout))))
    index = RowIndex(coder.layout.states)
    compute = task.prepare(batch, np.random.default_rng(0), index)
    rows = index.finish()
    with single_threaded():
        part = compute(take_rows(coder.table, rows))
    assert part.values is not None
    return rows, part.values, part.note
