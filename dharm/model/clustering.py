"""Find the topics: T directions around which a sample of encoded documents clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Floats
from dharm.model.boilerplate import weight_of
from dharm.model.layout import Layout
from dharm.model.readout import Axes
from dharm.model.vectors import nearest_rotation, softmax, unit


class ClusteringSample(NamedTuple):
    """A sample of encoded documents, seen in the two ways that shares and codes need."""

    whitening: Floats  # (T, T)
    metric: Floats  # (T, T) to be applied to the encoder
    white: Floats  # (documents, T) of length 1, for shares
    search: Floats  # (documents, T) likewise, for codes
    sharpness: float
    weights: Floats  # (documents, 1) less for one with boilerplate

    @classmethod
    def of(cls, sample: Floats, boilerplate: Floats, emphasis: Floats | None) -> "ClusteringSample":
        """`emphasis`, (T, T), says which directions matter for search. Without it, all do."""
        weights = weight_of(boilerplate) ** tuning.boilerplate.clustering_power
        sample = unit(sample)
        covariance = sample.T @ sample / len(sample)
        whitening = _power(covariance, -1 / 2, tuning.readout.variance_floor)
        if emphasis is None:
            metric = _power(
                covariance, -tuning.readout.code_whitening / 2, tuning.readout.variance_floor
            )
        else:
            metric = _power(emphasis, 1 / 2, tuning.predicting.emphasis_floor)
        sharpness = (
            tuning.readout.code_sharpness if emphasis is None else tuning.predicting.code_sharpness
        )
        white, search = unit(sample @ whitening), unit(sample @ metric)
        return cls(whitening, metric, white, search, sharpness, weights)

    def shares(self, directions: Floats) -> Floats:
        return softmax(self.white @ (tuning.readout.share_sharpness * directions))

    def toward(self, vectors: Floats) -> Floats:
        """(T,) the direction that some rows of the encoder have in common."""
        return unit(unit(vectors @ self.whitening).sum(axis=0, keepdims=True))[0]

    def centres(self, directions: Floats) -> Floats:
        """(T, T) the columns are the directions of the topics' documents, for codes."""
        return unit(self.shares(directions).T @ (self.search * self.weights)).T

    def axes(self, directions: Floats, centres: Floats) -> Axes:
        code_directions = np.ascontiguousarray(centres * self.sharpness)
        return Axes(
            code_directions,
            code_offset=np.exp(self.search @ code_directions).mean(axis=0),
            share_whitening=np.linalg.solve(self.metric, self.whitening),
            share_directions=np.ascontiguousarray(directions * tuning.readout.share_sharpness),
        )


def fit_axes(
    space: ClusteringSample, rng: np.random.Generator, seeds: Sequence[Floats] = ()
) -> Axes:
    """`seeds` are directions that get the first topics. The others come in order of their share."""
    directions = sparse_rotation(space.white * np.cbrt(space.weights), rng)
    anchors = np.zeros_like(directions)
    for k, seed in enumerate(seeds):
        nearest = k + np.argmax(seed @ directions[:, k:])
        directions[:, nearest] = directions[:, k]
        directions[:, k], anchors[:, k] = seed, tuning.readout.seed_pull * seed
    directions = soft_k_means(space, directions, anchors, tuning.readout.clustering_rounds)
    for _ in range(tuning.readout.splittings):
        directions = _with_splits(space, directions, anchors)
    sizes = space.shares(directions).sum(axis=0)
    sizes[: len(seeds)] = np.inf
    directions = directions[:, np.argsort(-sizes, kind="stable")]
    return space.axes(directions, space.centres(directions))


def _with_splits(space: ClusteringSample, directions: Floats, anchors: Floats) -> Floats:
    """The smallest topics are given up for halves of the largest. An anchored one is left alone."""
    shares, topics = space.shares(directions), directions.shape[1]
    sizes, owners = shares.mean(axis=0), shares.argmax(axis=1)
    twinned = (directions.T @ directions > tuning.readout.twin_cosine).sum(axis=0) > 1
    free = [k for k in np.argsort(sizes, kind="stable") if not anchors[:, k].any()]
    of_even, of_corpus = tuning.readout.small_topic
    small = [k for k in free if sizes[k] < min(of_even / topics, of_corpus)]
    large = [k for k in free[::-1] if sizes[k] > 1 / topics and not twinned[k]]
    pairs, tried = list(zip(small, large, strict=False)), directions.copy()
    if not pairs:
        return directions
    for gone, split in pairs:
        step = _widest_spread(space.white[owners == split])
        tried[:, gone], tried[:, split] = tried[:, split] + step, tried[:, split] - step
    tried = soft_k_means(space, unit(tried.T).T, anchors, tuning.readout.rounds_after_splitting)
    for pair in map(list, pairs):
        if tried[:, pair[0]] @ tried[:, pair[1]] > tuning.readout.twin_cosine:
            tried[:, pair] = directions[:, pair]
    return tried


def _widest_spread(points: Floats) -> Floats:
    """(T,) about the first principal axis, with the length of the deviation along it."""
    count = np.float32(max(len(points), 1))
    centred = points - points.sum(axis=0) / count
    axis = centred[:1].sum(axis=0, keepdims=True)
    for _ in range(8):
        axis = unit(axis @ centred.T @ centred)
    return axis[0] * np.sqrt(np.square(centred @ axis[0]).sum() / count)


def _power(matrix: Floats, power: float, floor: float) -> Floats:
    """Of a covariance, scaled to a mean variance of 1, with `floor` added to each variance."""
    variances, principal = np.linalg.eigh(matrix.astype(np.float64))
    variances = np.maximum(variances, 0) / max(variances.mean(), 1e-30) + floor
    return ((principal * variances**power) @ principal.T).astype(np.float32)


def emphasis_of(layout: Layout, table: Floats, predicted: Sequence[int]) -> Floats:
    """(T, T) the covariance of the predicted states' weights: the directions that part them."""
    total = np.zeros((layout.topics,) * 2)
    for block in (layout.blocks[b] for b in predicted):
        weights = table[block.span, : layout.topics]
        spread = weights - block.probability @ weights
        total += (spread.T * block.probability) @ spread
    return total.astype(np.float32)


def sparse_rotation(points: Floats, rng: np.random.Generator) -> Floats:
    """The rotation that raises Σ max(z, 0)³: each axis gets a heavy positive tail."""
    rotation = nearest_rotation(rng.standard_normal((points.shape[1],) * 2, np.float32))
    for _ in range(tuning.readout.rotation_rounds):
        rotation = nearest_rotation(points.T @ np.maximum(points @ rotation, 0) ** 2)
    return rotation


def soft_k_means(
    space: ClusteringSample, directions: Floats, anchors: Floats, rounds: int
) -> Floats:
    """Soft spherical k-means, which frees the axes from being at right angles.

    A column of `anchors` holds its topic back: one of length 1 pulls as hard as the documents do.
    """
    points = space.white * space.weights
    for _ in range(rounds):
        pulls = space.shares(directions).T @ points + np.float32(1e-3) * directions.T
        directions = unit(unit(pulls) + anchors.T).T
    return directions
