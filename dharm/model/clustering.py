"""Find the topics: directions around which a sample of encoded documents clusters.

Spherical k-means alone ends wherever its first centres lead it. So it is run with many clusters to
spare, which are then merged as in Ward's method, and a few more rounds settle what is left. For
many topics, the sample is first cut into regions, and each region gets its part of them that way.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.clusters import cheapest_merges, nearest_among, spread_out
from dharm.kernels.rows import Floats, Indices, SparseRows, padded_width, widen
from dharm.model.boilerplate import weight_of
from dharm.model.layout import Layout, slabs
from dharm.model.nearest import CentreIndex
from dharm.model.readout import Axes
from dharm.model.vectors import unit

COSINES_AT_ONCE = 1 << 22


class Points(NamedTuple):
    """Documents as directions."""

    vectors: Floats  # (documents, width) of length 1, with zeros beyond the units
    weights: Floats  # (documents,) less for one with boilerplate

    def take(self, rows: NDArray[np.intp]) -> "Points":
        return Points(self.vectors[rows], self.weights[rows])

    def some(self, count: int, rng: np.random.Generator) -> "Points":
        return self.take(rng.permutation(len(self.vectors))[:count])

    def nearest(self, centres: Floats) -> Indices:
        """(documents,) each one's cluster, given `centres`, (clusters, width)."""
        return CentreIndex.of(centres).nearest(self.vectors, 1).places[:, 0]

    def sums(self, owners: Indices, clusters: int) -> Floats:
        """(clusters, width) the weighted sum of each one's documents."""
        sums = aligned_zeros(clusters, self.vectors.shape[1])
        rows = SparseRows(np.arange(len(owners) + 1), owners, self.weights)
        rows.add_transposed(self.vectors, sums)
        return sums


class ClusteringSample(NamedTuple):
    """A sample of encoded documents, as the topics and as the codes see them."""

    whitening: Floats  # (units, units) gives `points`
    metric: Floats  # (units, units) gives `search`. It is to be applied to the encoder.
    points: Points
    search: Points
    sharpness: float  # of the codes

    @classmethod
    def of(
        cls, sample: Floats, boilerplate: Floats, emphasis: Floats | None, lead: float = 0.0
    ) -> "ClusteringSample":
        """`emphasis`, (units, units), says which directions matter for search. Else, all do.

        `lead` is the layout's.
        """
        tuned, sample = tuning.readout.led_by(lead), unit(sample)
        weights = weight_of(boilerplate)[:, 0] ** tuning.boilerplate.clustering_power
        covariance = sample.T @ sample
        whitening = _power(covariance, -tuned.topic_whitening / 2, tuned.variance_floor)
        if emphasis is None:
            metric = _power(covariance, -tuned.code_whitening / 2, tuned.variance_floor)
        else:
            metric = _power(emphasis, 1 / 2, tuning.predicting.emphasis_floor)
        points, search = (Points(directions(sample, m), weights) for m in (whitening, metric))
        sharpness = (tuned if emphasis is None else tuning.predicting).code_sharpness
        return cls(whitening, metric, points, search, sharpness)

    def toward(self, vectors: Floats) -> Floats:
        """(width,) the direction that some rows of the encoder have in common."""
        return widen(unit(unit(vectors @ self.whitening).sum(axis=0, keepdims=True)))[0]

    def code_centres(self, centres: Floats, owners: Indices) -> Floats:
        """(topics, width) the directions of the topics' documents, as codes see them."""
        return unit(self.search.sums(owners, len(centres)))

    def axes(self, centres: Floats, code_centres: Floats) -> Axes:
        units = len(self.metric)
        code_directions = np.ascontiguousarray(code_centres[:, :units].T * self.sharpness)
        stride = len(self.search.vectors) * len(centres) // COSINES_AT_ONCE + 1
        some = self.search.vectors[::stride]
        return Axes(
            code_directions,
            code_offset=np.exp(some[:, :units] @ code_directions).mean(axis=0),
            member_whitening=np.linalg.solve(self.metric, self.whitening),
            member_directions=np.ascontiguousarray(
                centres[:, :units].T * tuning.readout.member_sharpness
            ),
        )


def directions(vectors: Floats, matrix: Floats) -> Floats:
    """(documents, width) vectors × matrix, at length 1. Many topics have a very large sample."""
    found = aligned_zeros(len(vectors), padded_width(matrix.shape[1]))
    for rows in slabs(len(vectors)):
        found[rows, : matrix.shape[1]] = unit(vectors[rows] @ matrix)
    return found


def find_topics(
    points: Points, topics: int, rng: np.random.Generator, seeds: Sequence[Floats] = ()
) -> tuple[Floats, Indices]:
    """Their centres, and each document's topic. `seeds` get the first, and then the largest do."""
    centres = _rough_topics(points, topics, rng)
    anchors = np.zeros_like(centres)
    for k, seed in enumerate(seeds):
        centres[k + np.argmax(centres[k:] @ seed)] = centres[k]
        centres[k], anchors[k] = seed, tuning.readout.seed_pull * seed
    centres, owners = _settled(points, centres, tuning.readout.clustering_rounds, anchors)
    sizes = np.bincount(owners, minlength=topics)
    sizes[: len(seeds)] = sizes.sum() + 1
    order = np.argsort(-sizes, kind="stable")
    return centres[order], np.argsort(order).astype(np.int32)[owners]


def k_means(points: Points, centres: Floats, rounds: int, anchors: Floats | float = 0) -> Floats:
    """A row of `anchors` holds its centre back: one of length 1 pulls as the documents do."""
    return _settled(points, centres, rounds, anchors)[0]


def _settled(
    points: Points, centres: Floats, rounds: int, anchors: Floats | float
) -> tuple[Floats, Indices]:
    """With each document's cluster, which is one of the few that were nearest at the start."""
    centres = np.ascontiguousarray(centres)
    count = min(tuning.readout.reachable_centres, len(centres))
    near = CentreIndex.of(centres).nearest(points.vectors, count).places
    for _ in range(rounds):
        sums = points.sums(nearest_among(points.vectors, centres, near), len(centres))
        centres = unit(unit(sums + np.float32(1e-3) * centres) + anchors)  # An empty one stays.
    return centres, nearest_among(points.vectors, centres, near)


def rough_clusters(
    points: Points, count: int, rng: np.random.Generator, few: int = tuning.readout.few_documents
) -> Floats:
    """(count, width) the sums of their documents. They start at some of `few` documents.

    That is greedy k-means++: each first centre is far from all the earlier ones.
    """
    tuned = tuning.readout
    vectors, weights = points.some(max(few, tuned.least_documents * count), rng)
    uniforms = rng.random((count, tuned.trial_centres))
    centres = vectors[spread_out(vectors, widen(vectors.T), weights, uniforms)]
    for _ in range(tuned.rough_rounds):
        sums = points.sums(points.nearest(centres), count) + np.float32(1e-3) * centres
        centres = unit(sums)
    return sums


def _rough_topics(points: Points, topics: int, rng: np.random.Generator) -> Floats:
    """(topics, width) centres that are yet to settle."""
    tuned = tuning.readout
    if topics <= tuned.topics_at_once:
        return _merged(rough_clusters(points, topics + tuned.spare_clusters, rng), topics)
    regions = topics // tuned.region_topics
    sample = points.some(max(tuned.documents, tuned.documents_per_topic * regions), rng)
    owners = points.nearest(unit(rough_clusters(sample, regions, rng)))
    # Copies of a document need no more topics than it does.
    distinct = np.unique(points.vectors.sum(axis=1, dtype=np.float64), return_index=True)[1]
    running = np.cumsum(np.bincount(owners[distinct], points.weights[distinct], regions))
    quotas = np.diff(np.rint(running * (topics / running[-1])).astype(int), prepend=0)
    members = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners)))
    found = []
    for region in np.flatnonzero(quotas):
        count = round(quotas[region] * (1 + tuned.region_spare))
        few = 2 * tuned.least_documents * count
        sums = rough_clusters(points.take(members[region]), count, rng, few)
        found.append(_merged(sums, quotas[region]))
    return np.concatenate(found)


def merges(sums: Floats, left: int = 1) -> list[tuple[int, int]]:
    """Pairs (i, j): cluster j joins cluster i, until so many are `left`.

    `sums` are of the clusters' documents, whose cosines with their centre add up to the length of
    that sum. Each merge is the one that loses the least of that.
    """
    return [(i, j) for i, j in cheapest_merges(widen(sums), int(len(sums) - left)).tolist()]


def coarser(sums: Floats) -> Iterator[Floats]:
    """The sums of the clusters as they are, and after each of their `merges`."""
    sums, left = sums.copy(), np.ones(len(sums), np.bool_)
    yield sums[left]
    for i, j in merges(sums):
        sums[i] += sums[j]
        left[j] = False
        yield sums[left]


def _merged(sums: Floats, count: int) -> Floats:
    sums = widen(sums)
    gone = cheapest_merges(sums, int(len(sums) - count))[:, 1]
    return unit(np.delete(sums, gone, axis=0))


class Choice(NamedTuple):
    topics: int
    reason: str


def best_number(points: Points, most: int, rng: np.random.Generator) -> Choice:
    """The number of topics, up to `most`, at which documents lie most clearly in one of them.

    That is the silhouette in its simplified form, 1 − a/b, where a and b are a document's cosine
    distances to the nearest centre and to the next. The centres are found without that document,
    which would otherwise speak for a small cluster that it is part of. The score is the silhouette
    times 1 − 1/k, the share of pairs that k topics tell apart: two clear halves say little.
    """
    tuned, sample = tuning.readout, points.some(len(points.vectors), rng)
    scored = -(-len(sample.vectors) // 3)
    if (most := min(most, tuned.most_chosen)) < 3:
        return Choice(most, f"chose {most} as the number of topics, as there are few documents")
    rest = Points(sample.vectors[scored:], sample.weights[scored:])
    numbers, scores = {*range(2, min(most, 12)), *map(round, np.geomspace(2, most, 28))}, {}
    for sums in coarser(rough_clusters(rest, most + tuned.spare_clusters, rng)):
        if len(sums) in numbers:
            centres = k_means(rest, unit(sums), tuned.rough_rounds)
            second, first = np.partition(sample.vectors[:scored] @ centres.T, -2)[:, -2:].T
            silhouette = float(np.mean((first - second) / np.maximum(1 - second, 1e-3)))
            scores[len(sums)] = silhouette * (1 - 1 / len(sums))
    best = max(scores.values())
    topics = max(n for n, score in scores.items() if score >= (1 - tuned.near_best) * best)
    others = dict.fromkeys(min(scores, key=lambda n: abs(n - k * topics)) for k in (0.5, 2))
    rivals = " and ".join(f"{scores[n]:.2f} with {n}" for n in others if n != topics)
    return Choice(
        topics,
        f"chose {topics} topics, as documents then lie most clearly in one: the silhouette "
        f"score is {scores[topics]:.2f}, against {rivals}",
    )


def stability(points: Points, centres: Floats, rng: np.random.Generator) -> Floats:
    """(topics,) how well each comes back when other parts of the sample are clustered afresh.

    It is the Jaccard index of a topic's documents and those of the most alike cluster, on average.
    """
    topics, tuned = len(centres), tuning.readout
    wanted = 4 * tuned.least_documents * topics
    size = min(max(tuned.few_documents, wanted), -(-len(points.vectors) // 2))
    compared = points.some(max(tuned.documents, wanted), rng)
    own, found = compared.nearest(centres), []
    for _ in range(tuned.stability_runs if topics <= tuned.topics_at_once else 1):
        some = points.some(size, rng)
        others = k_means(some, _rough_topics(some, topics, rng), tuned.rough_rounds)
        other = compared.nearest(others)
        pairs, both = np.unique(own.astype(np.int64) * topics + other, return_counts=True)
        first, second = np.divmod(pairs, topics)
        best = np.zeros(topics)
        either = np.bincount(own)[first] + np.bincount(other)[second] - both
        np.maximum.at(best, first, both / either)
        found.append(best)
    return np.mean(found, axis=0).astype(np.float32)


def _power(matrix: Floats, power: float, floor: float) -> Floats:
    """Of a covariance, scaled to a mean variance of 1, with `floor` added to each variance."""
    variances, principal = np.linalg.eigh(matrix.astype(np.float64))
    variances = np.maximum(variances, 0) / max(variances.mean(), 1e-30) + floor
    return ((principal * variances**power) @ principal.T).astype(np.float32)


def emphasis_of(layout: Layout, table: Floats, predicted: Sequence[int]) -> Floats:
    """(units, units) the covariance of the predicted states' weights: what parts them."""
    total = np.zeros((layout.units,) * 2)
    for block in (layout.blocks[b] for b in predicted):
        weights = table[block.span, : layout.units]
        spread = weights - block.probability @ weights
        total += (spread.T * block.probability) @ spread
    return total.astype(np.float32)
