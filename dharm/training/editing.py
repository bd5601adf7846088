"""Edits that read documents: splitting topics, settling merged ones, and keeping edits in a refit.

They move or add clusters among the encoded documents, and count the clusters' words again. The
weights and the encoder stay as they are.
"""

import contextlib
import heapq
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.errors import InputError
from dharm.kernels.rows import Floats, widen
from dharm.model import clustering
from dharm.model.clustering import ClusteringSample, Points
from dharm.model.readout import Axes
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.parallel.cluster import Cluster
from dharm.parallel.group import WorkerGroup
from dharm.parallel.threads import single_threaded
from dharm.store.corpus import Corpus
from dharm.text.documents import Documents
from dharm.training import readout
from dharm.training.data import TrainingData
from dharm.training.least_fit import with_least_fit
from dharm.training.passes import Passes
from dharm.training.pools import Stream
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import count_terms
from dharm.training.warm.lineage import renumbered
from dharm.training.warm.state_map import StateMap

log = logging.getLogger("dharm")

IMMOVABLE = np.float32(1e6)  # The pull of an anchor that no documents can move.


class Reading:
    """A corpus as a trained model sees it."""

    def __init__(self, model: TopicModel, passes: Passes, validation: list[Documents]) -> None:
        assert model.encoder is not None
        assert model.axes is not None
        self._passes, self._model, self._validation = passes, model, validation
        self._encoder, self._axes = model.encoder, model.axes
        self.rng = Stream.READOUT.generator(passes.settings.seed)

    @cached_property
    def sample(self) -> ClusteringSample:
        """Some documents, in the spaces of the model's own memberships and codes."""
        axes, units = self._axes, self._model.layout.units
        encoded = readout.encode_sample(self._passes, self._encoder, self._model.boilerplate)
        vectors = encoded.vectors[:, :units]
        weights = ClusteringSample.of(vectors, encoded.boilerplate, None).points.weights
        points = Points(clustering.directions(vectors, axes.member_whitening), weights)
        search = Points(widen(unit(vectors)), weights)
        metric = np.eye(units, dtype=np.float32)  # The encoder has been through the model's own.
        return ClusteringSample(
            axes.member_whitening, metric, points, search, _sharpness(axes.code_directions)
        )

    def best_number(self) -> int:
        """Of topics, as `--topics auto` chooses it in training."""
        points, rng = self.sample.points, Stream.NUMBER.generator(self._passes.settings.seed)
        most = max(len(points.vectors) // tuning.readout.least_documents, 1)
        topics, reason = clustering.best_number(points, most, rng)
        log.info(reason)
        return topics

    def with_centres(self, model: TopicModel, centres: Floats, kept: Sequence[int]) -> TopicModel:
        """A `model` with this encoder, given other clusters. The `kept` ones have not moved."""
        sample, old, kept = self.sample, model.axes, list(kept)
        assert old is not None
        new = sample.axes(centres, sample.code_centres(centres, sample.points.nearest(centres)))
        scale = _sharpness(old.member_directions) / _sharpness(new.member_directions)
        axes = Axes(
            new.code_directions,
            new.code_offset,
            old.member_whitening,
            new.member_directions * scale,
        )
        for name in ("code_directions", "code_offset", "member_directions"):
            getattr(axes, name)[..., kept] = getattr(old, name)[..., kept]
        occurrence, members, sizes = readout.count_topics(
            self._passes, self._encoder, axes, model.boilerplate, model.proportional
        )
        stability = clustering.stability(sample.points, centres, self.rng)
        if (known := model.ungrouped().stability) is not None:
            stability[kept] = known[kept]
        counted = replace(model.ungrouped(), occurrence=occurrence, members=members, sizes=sizes)
        counted = replace(counted, axes=axes, stability=stability, examples=[])
        return with_least_fit(counted, self._validation)


def _centres(model: TopicModel) -> Floats:
    """(clusters, width)"""
    assert model.axes is not None
    return widen(unit(model.axes.member_directions.T))


def _move(points: Points, centres: Floats, moved: Sequence[int]) -> None:
    """k-means, in place, in which all other centres stay where they are."""
    held = np.ones((len(centres), 1), np.float32)
    held[moved] = 0
    rounds, anchors = tuning.readout.clustering_rounds, IMMOVABLE * held * centres
    centres[moved] = clustering.k_means(points, centres, rounds, anchors)[moved]


def _sharpness(directions: Floats) -> float:
    return float(np.linalg.norm(directions, axis=0).max())


@contextlib.contextmanager
def reading_of(
    model: TopicModel, corpus: Corpus, cluster: Cluster, topics: int
) -> Iterator[Reading]:
    """Its sample is large enough for this many topics. What training held out is left out."""
    settings = replace(TrainSettings(**model.settings), seed_topic=(), topics=topics)
    counts = count_terms(corpus, settings.holdout or 0, str(settings.counts), cluster)
    for name in (field.name for field in model.reading().fields):
        if name not in counts.fields or not counts.fields[name].observed:
            raise InputError(
                f"these documents lack the model's field {name!r}; "
                "give those that it was trained on"
            )
    data = TrainingData.of(corpus, counts, settings, (model.features, model.layout))
    with single_threaded(), contextlib.closing(WorkerGroup(cluster, data.pools)) as workers:
        yield Reading(model, Passes(data, settings, workers), counts.sample)


class _Cut(NamedTuple):
    """How a topic would be split."""

    gain: float  # in its documents' summed cosines with their centre
    centres: Floats | None  # (2, width) for a topic of one cluster, with the larger part first
    leaving: NDArray[np.intp]  # for a merged topic, the clusters that would form the other part


class Splitter:
    """Splits a model's topics in two, one after another.

    A merged topic comes apart between its clusters. Of any other, the larger part keeps the id, and
    the smaller gets a new one.
    """

    def __init__(self, model: TopicModel, reading: Reading) -> None:
        self._model, self._reading, self._points = model, reading, reading.sample.points
        self._centres, self._owners = _centres(model), model.grouping.owners.copy()
        self._nearest = self._points.nearest(self._centres)
        self._cuts: dict[int, _Cut | None] = {}
        self._moved: set[int] = set()
        self.touched: set[int] = set()  # the ids of the parts

    @property
    def ids(self) -> list[int]:
        return np.unique(self._owners[self._owners >= 0]).tolist()

    def split(self, k: int) -> int:
        """Returns the id of the other part."""
        if (cut := self._cut(k)) is None:
            raise InputError(f"--split: topic {k} has too few different documents to make two")
        del self._cuts[k]
        if cut.centres is None:
            self._owners[cut.leaving] = new = int(cut.leaving[0])
        else:
            new, rows = len(self._owners), np.flatnonzero(self._nearest == k)
            self._owners = np.append(self._owners, new)
            self._centres = np.vstack([self._centres, cut.centres[1]])
            self._centres[k] = cut.centres[0]
            self._nearest[rows[self._points.take(rows).nearest(cut.centres) == 1]] = new
            self._moved |= {k, new}
        self.touched |= {k, new}
        return new

    def split_until(self, topics: int, spared: Collection[int]) -> None:
        """Each time, the topic that gains the most. The `spared` ones come last."""
        ranks, fresh = list[tuple[bool, float, int]](), self.ids
        for count in range(len(fresh), topics):
            for k in fresh:
                if cut := self._cut(k):
                    heapq.heappush(ranks, (k in spared, -cut.gain, k))
            if not ranks:
                raise InputError(f"--topics: the documents can bear no more than {count} topics")
            k = heapq.heappop(ranks)[2]
            fresh = [k, self.split(k)]

    def result(self) -> TopicModel:
        """The new clusters settle among the others, which stay where they are."""
        model, moved, centres = self._model, sorted(self._moved), self._centres
        edited = np.pad(model.grouping.edited, (0, len(centres) - len(model.grouping.edited)))
        edited[list(self.touched)] = True
        if moved:
            _move(self._points, centres, moved)
            kept = sorted(set(range(len(centres))) - self._moved)
            model = self._reading.with_centres(model, centres, kept)
        return self._with_former_names(model.grouped(self._owners, edited))

    def _with_former_names(self, model: TopicModel) -> TopicModel:
        """A name that came into a merged topic with a cluster leaves with it.

        `former_names` in the record has those names, by cluster.
        """
        former, names = dict(model.record.get("former_names", {})), dict(self._model.names)
        parts = {k: list(map(str, np.flatnonzero(self._owners == k))) for k in sorted(self.touched)}
        own = {k: [former[c] for c in clusters if c in former] for k, clusters in parts.items()}
        for k in parts:
            if names.get(k) in former.values() and names[k] not in own[k]:
                del names[k]
        for k, clusters in parts.items():
            if free := [name for name in own[k] if name not in names.values()]:
                names.setdefault(k, free[0])
            if len(clusters) == 1:
                former.pop(clusters[0], None)
        return replace(model, names=names, record=model.record | {"former_names": former})

    def _cut(self, k: int) -> _Cut | None:
        if k not in self._cuts:
            parts = np.flatnonzero(self._owners == k)
            self._cuts[k] = self._bisected(k) if len(parts) == 1 else self._unmerged(k, parts)
        return self._cuts[k]

    def _bisected(self, k: int) -> _Cut | None:
        points = self._points.take(np.flatnonzero(self._nearest == k))
        least = tuning.readout.least_documents
        if len(points.vectors) < 2 * least:
            return None
        cuts = []
        for _ in range(tuning.readout.split_tries):
            first = unit(clustering.rough_clusters(points, 2, self._reading.rng))
            centres = clustering.k_means(points, first, tuning.readout.clustering_rounds)
            sizes = np.bincount(sides := points.nearest(centres), minlength=2)
            if sizes.min() >= least:
                centres = centres[np.argsort(-sizes, kind="stable")]
                cuts.append(_Cut(_gain(points.sums(sides, 2)), centres, np.zeros(0, np.intp)))
        return max(cuts, key=lambda cut: cut.gain, default=None)

    def _unmerged(self, k: int, parts: NDArray[np.intp]) -> _Cut:
        sums, sides = self._points.sums(self._nearest, len(self._centres))[parts], parts.copy()
        for i, j in clustering.merges(sums, 2):
            sides[sides == parts[j]] = parts[i]
        leaves = sides != sides[parts == k]
        halves = np.stack([sums[leaves].sum(axis=0), sums[~leaves].sum(axis=0)])
        return _Cut(_gain(halves), None, parts[leaves])


def _gain(sums: Floats) -> float:
    return float(np.linalg.norm(sums, axis=1).sum() - np.linalg.norm(sums.sum(axis=0)))


def settled(model: TopicModel, merged: Collection[int], reading: Reading) -> TopicModel:
    """With the borders of the `merged` topics about where training would have drawn them.

    Each moves as one cluster would. Its own clusters then share out the documents that it has won.
    """
    points, centres, grouping = reading.sample.points, _centres(model), model.grouping
    parts = [np.flatnonzero(grouping.owners == k) for k in sorted(merged)]
    kept = np.setdiff1d(np.arange(len(centres)), np.concatenate(parts)).tolist()
    sums = points.sums(points.nearest(centres), len(centres)) + np.float32(1e-3) * centres
    wholes = unit(np.vstack([*(sums[own].sum(axis=0) for own in parts), centres[kept]]))
    _move(points, wholes, list(range(len(parts))))
    nearest = points.nearest(wholes)
    for k, own in enumerate(parts):
        won = points.take(np.flatnonzero(nearest == k))
        centres[own] = clustering.k_means(won, centres[own], tuning.readout.rough_rounds)
    return reading.with_centres(model, centres, kept).grouped(grouping.owners, grouping.edited)


def with_topics_of(
    parent: TopicModel, model: TopicModel, corpus: Corpus, cluster: Cluster
) -> TopicModel:
    """A `model` that was fitted afresh to `corpus`, with the ids and the edits of `parent`.

    A fresh clustering need not part the documents where the user did. So it is done again, with
    each edited cluster held to its old documents. The others start from fresh or old clusters.
    """
    grouping = parent.grouping
    edited = np.flatnonzero(grouping.edited).tolist()
    if edited and edited[-1] >= model.topics:
        log.warning("the job now asks for fewer topics than were edited, so the edits are dropped")
        return renumbered(model, parent)
    if not edited or model.encoder is None:
        return renumbered(model, parent).grouped(grouping.owners, grouping.edited)
    with reading_of(model, corpus, cluster, model.topics) as reading:
        means, own = _mean_documents(parent.ungrouped(), model), _centres(model)
        old = np.stack([reading.sample.toward(mean[None]) for mean in means])
        # The topics that the job seeds stay so, unless they are among the edited ones.
        asked = np.arange(len(model.settings["seed_topic"]))
        asked = np.setdiff1d(asked, (old[edited] @ own.T).argmax(axis=1))[: len(own) - len(edited)]
        points, seeds = reading.sample.points, np.vstack([old[edited], own[asked]])
        sizes = np.concatenate([model.shares, parent.ungrouped().shares])
        centres = _completed(seeds, np.vstack([own, old]), sizes, len(own))
        anchors = np.pad(tuning.readout.seed_pull * seeds, ((0, len(own) - len(seeds)), (0, 0)))
        centres = clustering.k_means(points, centres, tuning.readout.clustering_rounds, anchors)
        found = reading.with_centres(model, centres, ())
    places = enumerate(asked.tolist(), len(edited))
    found = replace(found, names={k: model.names[old] for k, old in places if old in model.names})
    return renumbered(found, parent, edited).grouped(grouping.owners, grouping.edited)


def _completed(seeds: Floats, others: Floats, sizes: NDArray[np.float64], count: int) -> Floats:
    """`count` centres: the seeds, and then each time the large one that is far from all so far."""
    centres, distances = list(seeds), 1 - (others @ seeds.T).max(axis=1)
    while len(centres) < count:
        centres.append(others[np.argmax(sizes * distances)])
        distances = np.minimum(distances, 1 - others @ centres[-1])
    return np.stack(centres)


def _mean_documents(parent: TopicModel, model: TopicModel) -> Floats:
    """(the parent's topics, units) how each one's mean document departs, by the other's encoder."""
    assert model.encoder is not None
    encoder = (
        model.encoder[:, : model.layout.units] * (model.layout.content_frequency() > 0)[:, None]
    )
    counts = StateMap(parent, model.features, model.layout).total(parent.occurrence)
    sums, members = counts.T @ encoder, np.maximum(parent.members, 1e-9).astype(np.float32)
    departures: Floats = sums / members[:, None] - sums.sum(axis=0) / members.sum()
    return departures
