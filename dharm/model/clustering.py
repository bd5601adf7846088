"""Find the topics: directions around which a sample of encoded documents clusters.

Spherical k-means alone ends wherever its first centres lead it. So it is run with many clusters to
spare, which are then merged as in Ward's method, and a few more rounds settle what is left.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.kernels.buffers import aligned_zeros
from dharm.kernels.rows import Floats, Indices, SparseRows, widen
from dharm.model.boilerplate import weight_of
from dharm.model.layout import Layout
from dharm.model.readout import Axes
from dharm.model.vectors import unit

COSINES_AT_ONCE = 1 << 22


class Points(NamedTuple):
    """Documents as directions."""

    vectors: Floats  # (documents, width) of length 1, with zeros beyond the units
    weights: Floats  # (documents,) less for one with boilerplate

    def some(self, count: int, rng: np.random.Generator) -> "Points":
        chosen = rng.permutation(len(self.vectors))[:count]
        return Points(self.vectors[chosen], self.weights[chosen])

    def nearest(self, centres: Floats) -> Indices:
        """(documents,) each one's cluster, given `centres`, (clusters, width)."""
        parts = np.array_split(
            self.vectors, len(self.vectors) * len(centres) // COSINES_AT_ONCE + 1
        )
        return np.concatenate([(part @ centres.T).argmax(axis=1) for part in parts], dtype=np.int32)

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
        points, search = (Points(widen(unit(sample @ m)), weights) for m in (whitening, metric))
        sharpness = (tuned if emphasis is None else tuning.predicting).code_sharpness
        return cls(whitening, metric, points, search, sharpness)

    def toward(self, vectors: Floats) -> Floats:
        """(width,) the direction that some rows of the encoder have in common."""
        return widen(unit(unit(vectors @ self.whitening).sum(axis=0, keepdims=True)))[0]

    def code_centres(self, centres: Floats) -> Floats:
        """(topics, width) the directions of the topics' documents, as codes see them."""
        return unit(self.search.sums(self.points.nearest(centres), len(centres)))

    def axes(self, centres: Floats, code_centres: Floats) -> Axes:
        units = len(self.metric)
        code_directions = np.ascontiguousarray(code_centres[:, :units].T * self.sharpness)
        some = self.search.vectors[
            :: len(self.search.vectors) * len(centres) // COSINES_AT_ONCE + 1
        ]
        return Axes(
            code_directions,
            code_offset=np.exp(some[:, :units] @ code_directions).mean(axis=0),
            member_whitening=np.linalg.solve(self.metric, self.whitening),
            member_directions=np.ascontiguousarray(
                centres[:, :units].T * tuning.readout.member_sharpness
            ),
        )


def find_topics(
    points: Points, topics: int, rng: np.random.Generator, seeds: Sequence[Floats] = ()
) -> Floats:
    """(topics, width) their centres. `seeds` get the first, and the others come largest first."""
    centres = _merged(rough_clusters(points, topics + tuning.readout.spare_clusters, rng), topics)
    anchors = np.zeros_like(centres)
    for k, seed in enumerate(seeds):
        centres[k + np.argmax(centres[k:] @ seed)] = centres[k]
        centres[k], anchors[k] = seed, tuning.readout.seed_pull * seed
    centres = k_means(points, centres, tuning.readout.clustering_rounds, anchors)
    sizes = np.bincount(points.nearest(centres), minlength=topics)
    sizes[: len(seeds)] = sizes.sum() + 1
    return centres[np.argsort(-sizes, kind="stable")]


def k_means(points: Points, centres: Floats, rounds: int, anchors: Floats | float = 0) -> Floats:
    """A row of `anchors` holds its centre back: one of length 1 pulls as the documents do."""
    for _ in range(rounds):
        sums = points.sums(points.nearest(centres), len(centres))
        centres = unit(unit(sums + np.float32(1e-3) * centres) + anchors)  # An empty one stays.
    return centres


def rough_clusters(points: Points, count: int, rng: np.random.Generator) -> Floats:
    """(count, width) the sums of their documents."""
    few = points.some(
        max(tuning.readout.few_documents, tuning.readout.least_documents * count), rng
    )
    centres = k_means(points, _first_centres(few, count, rng), tuning.readout.rough_rounds - 1)
    return points.sums(points.nearest(centres), count) + np.float32(1e-3) * centres


def _first_centres(points: Points, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each centre is a document that is far from all the earlier ones."""
    vectors, distances = points.vectors, 2 * points.weights
    columns, chosen = np.ascontiguousarray(vectors.T), []
    for uniforms in rng.random((count, tuning.readout.trial_centres)):
        running = np.cumsum(distances, dtype=np.float64)
        trials = np.searchsorted(running[:-1], uniforms * running[-1])
        after = np.minimum(distances, (1 - vectors[trials] @ columns) * points.weights)
        best = after.sum(axis=1).argmin()
        chosen.append(trials[best])
        distances = np.maximum(after[best], 0)
    return vectors[chosen]


def merges(sums: Floats) -> Iterator[tuple[int, int]]:
    """Pairs (i, j): cluster j joins cluster i, until one is left. `sums` are of their documents.

    A cluster's documents have cosines with its centre that add up to the length of their sum. Each
    merge is the one that loses the least of that.
    """
    gram = sums.astype(np.float64) @ sums.T.astype(np.float64)
    squares, gone = gram.diagonal().copy(), np.zeros(len(sums), np.bool_)

    def losses_of(i: int) -> NDArray[np.float64]:
        joined = np.sqrt(np.maximum(squares[i] + squares + 2 * gram[i], 0))
        losses = np.where(gone, np.inf, np.sqrt(squares[i]) + np.sqrt(squares) - joined)
        losses[i] = np.inf
        return losses

    losses = np.stack([losses_of(i) for i in range(len(sums))])
    for _ in range(len(sums) - 1):
        i, j = sorted(divmod(int(losses.argmin()), len(sums)))
        yield i, j
        squares[i] = max(squares[i] + squares[j] + 2 * gram[i, j], 0)
        gram[i] = gram[:, i] = gram[i] + gram[j]
        gone[j] = True
        losses[j] = losses[:, j] = np.inf
        losses[i] = losses[:, i] = losses_of(i)


def coarser(sums: Floats) -> Iterator[Floats]:
    """The sums of the clusters as they are, and after each of their `merges`."""
    sums, left = sums.copy(), np.ones(len(sums), np.bool_)
    yield sums[left]
    for i, j in merges(sums.copy()):
        sums[i] += sums[j]
        left[j] = False
        yield sums[left]


def _merged(sums: Floats, count: int) -> Floats:
    return unit(next(fewer for fewer in coarser(sums) if len(fewer) == count))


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
    size = min(
        max(tuning.readout.few_documents, 4 * tuning.readout.least_documents * topics),
        -(-len(points.vectors) // 2),
    )
    own, found = points.nearest(centres), []
    for _ in range(tuned.stability_runs):
        some = points.some(size, rng)
        others = _merged(rough_clusters(some, topics + tuned.spare_clusters, rng), topics)
        other = points.nearest(k_means(some, others, tuned.rough_rounds))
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
