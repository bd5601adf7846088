"""Take a model on to changed data, at a cost that follows the change and not the history.

The steps visit the added documents and half as many old ones, from the live weights. A state
moves less the more of its evidence lies in documents that the round does not visit.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm.corpus.views import Change, is_held_out, sample, view
from dharm.kernels.rows import Floats, Indices, RowIndex, take_rows, widen
from dharm.model.optimiser import Optimiser
from dharm.model.readout import Occurrence, occurrence_of
from dharm.model.start import random_table
from dharm.model.trained import Coder, TopicModel
from dharm.parallel.cluster import Cluster
from dharm.parallel.group import Meter, WorkerGroup
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus, ShardInfo, read_shard
from dharm.training.fit import Run, follow
from dharm.training.recipe import Recipe, Stream, count_corpus, make_recipe
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import TermCounts, add_term_counts
from dharm.training.warm import running_counts as memory
from dharm.training.warm.carrying import Carrier
from dharm.training.warm.newcomers import welcome
from dharm.training.warm.readout import Heritage
from dharm.training.warm.themes import Theme, find_themes, word_rows

LEAST_REPLAYED = 3000
PACE = 2.0  # Times the share of a state's evidence that the round visits, up to 1.


def update(
    live: TopicModel,
    known: TermCounts,
    change: Change,
    settings: TrainSettings,
    run: Run,
    most_topics: int,
) -> tuple[TopicModel, TermCounts, Meter]:
    """`known` is the census of the live model's documents; that of the new model's is returned."""
    asked = settings
    settings = replace(run.settings(settings), topics=live.layout.topics, seed_topic=())
    settings = replace(settings, holdout=live.settings["holdout"])
    rng = np.random.default_rng((settings.seed, live.version))
    changed = change.added.documents + change.removed.documents
    replayed = sample(change.kept, max(changed // 2, LEAST_REPLAYED), rng)
    new, old, gone = (
        count_corpus(part, settings, run.cluster) if part.shards else add_term_counts([])
        for part in (change.added, replayed, change.removed)
    )
    now, visited = memory.advanced(known, new, gone), add_term_counts([new, old])
    occurrence, sizes = _without(live, change.removed, run.cluster)
    field = live.features.lexicons[live.main]
    found = find_themes(change.added, field, known, new, run.cluster) if live.axes else []
    shares = sizes / max(sizes.sum() + sum(new.training), 1)
    places, names, seeds = welcome(live, found, asked.seed_topic, now, shares, most_topics)
    settings = replace(settings, topics=max([live.layout.topics - 1, *places]) + 1)

    documents = view(change.added, [*change.added.shards, *replayed.shards])
    counts = replace(visited, tallies=now.tallies, documents=now.documents)
    recipe = make_recipe(documents, settings.with_defaults({"epochs": 1.0}), counts)
    heritage = _heritage(live, recipe, now, visited, occurrence, sizes, places, changed)
    share = (heritage.visited + 1e-9) / (recipe.layout.frequency() + 1e-9)
    pace = np.where(heritage.carrier.known, np.minimum(PACE * share, 1), 1)
    boilerplate = heritage.carrier.mean(widen(live.boilerplate[:, None]))[:, 0].copy()
    recipe = replace(recipe, pace=pace.astype(np.float32), boilerplate=boilerplate)
    model, meter = follow(recipe, run, partial(_start, heritage, places), heritage.read_out)
    trained = round(recipe.documents + heritage.others)
    record = {
        **model.record,
        "documents": trained,
        "held_out": now.documents - trained,
        "visited": recipe.documents,
        "fresh_topics": sorted(places),
    }
    used = {**model.settings, "seed_topic": seeds}
    return replace(model, record=record, names=names, settings=used), now, meter


def _without(
    live: TopicModel, removed: Corpus, cluster: Cluster
) -> tuple[Floats, NDArray[np.float64]]:
    """The live model's occurrence and sizes, less the part of these documents."""
    occurrence, sizes, coder = live.occurrence.copy(), live.sizes.copy(), live.coder("shares")
    if not removed.shards:
        return occurrence, sizes
    if coder.axes is not None:  # They then weigh as they did when they were counted.
        coder = replace(coder, table=coder.table.copy())
        coder.table[:, live.layout.topics] = live.boilerplate
    count = partial(_occurrence, coder, live.settings["holdout"], removed.location)
    for rows, values, shares in cluster.map(count, removed.shards):
        occurrence[rows] -= occurrence_of(values, live.layout.topics)
        sizes -= shares
    return np.maximum(occurrence, 0), np.maximum(sizes, 0)


def _occurrence(
    coder: Coder, holdout: float, location: str, shard: ShardInfo
) -> tuple[Indices, Floats, NDArray[np.floating]]:
    documents = read_shard(location, shard, ids=False)
    batch = coder.features.batch(documents.take(np.flatnonzero(~is_held_out(documents, holdout))))
    index = RowIndex(coder.layout.states)
    compute = Occurrence(coder.layout, coder.axes).prepare(batch, np.random.default_rng(0), index)
    rows = index.finish()
    with single_threaded():
        part = compute(take_rows(coder.table, rows))
    assert part.values is not None
    return rows, part.values, part.note


def _heritage(
    live: TopicModel,
    recipe: Recipe,
    now: TermCounts,
    visited: TermCounts,
    occurrence: Floats,
    sizes: NDArray[np.float64],
    places: dict[int, Theme],
    changed: int,
) -> Heritage:
    features, layout = recipe.features, recipe.layout
    carrier = Carrier(live, features, layout)
    for k in places.keys() & range(live.layout.topics):
        occurrence[:, k] = sizes[k] = 0
    (documents, _), (seen, frequency) = (
        memory.by_state(census, features, layout) for census in (now, visited)
    )
    trained = 1 - (recipe.settings.holdout or 0)
    unvisited = np.maximum(documents - seen, 0) * trained
    for b in layout.attributes:  # Their frequency is an exact count of documents.
        span = layout.blocks[b].span
        unvisited[span] = np.maximum(layout.blocks[b].frequency - frequency[span], 0)
    field, block = features.lexicons[live.main], layout.blocks[live.main]
    themes = {k: word_rows(theme.words, field, block) for k, theme in places.items()}
    others = (now.documents - visited.documents) * trained
    return Heritage(
        live,
        carrier,
        carrier.total(occurrence),
        sizes,
        frequency,
        unvisited,
        others,
        themes,
        changed / now.documents,
    )


def _start(
    heritage: Heritage, places: dict[int, Theme], recipe: Recipe, workers: WorkerGroup
) -> Optimiser:
    layout, live, rule = recipe.layout, heritage.live, recipe.rule()
    fitted, kept = recipe.settings.potentials != "constant", live.layout.topics
    table = random_table(layout, 1e-3, fitted, recipe.rng(Stream.WEIGHTS))
    old, known = heritage.carrier.mean(live.table), heritage.carrier.known
    table[known, :kept] = old[known, :kept]
    if recipe.settings.potentials == "learned":
        table[known, layout.topics] = old[known, kept]
    frequency = layout.content_frequency()
    for k, rows in heritage.themes.items():
        table[:, k] = 0
        table[rows, k] = places[k].weight(frequency[rows].sum() / frequency.sum())
    table[list(rule.pinned), : layout.topics] = 0
    return Optimiser(table, rule)
