"""The map of topics: circles that do not overlap, with area by share and alike topics together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm.analysis.topics.tree import cut
from dharm.kernels.rows import Floats
from dharm.model.vectors import unit

Reals = NDArray[np.float64]

HEIGHT = 0.8  # The map is 1 wide.
COVER = 0.52  # The share of the map that the circles cover, unless the largest would be too large.
CROWDED_COVER = 0.3  # Less with more than MOST_PLACED, so that their branches show.
LARGEST_RADIUS = 0.17
SPACING = 1.06  # The least distance between two centres, over the sum of their radii.
ROUNDS = 400
FEWEST_FOR_TSNE = 12
MOST_PLACED = 300  # Of more topics, so many branches of their tree are laid out, and then filled.
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class TopicMap(NamedTuple):
    """A circle for each topic, on a map that is 1 wide and HEIGHT high."""

    centres: Reals  # (topics, 2)
    radii: Reals  # (topics,)


def topic_map(directions: Floats, shares: Reals, joins: Sequence[tuple[int, int]]) -> TopicMap:
    """Lay out topics that have these unit directions, shares of the corpus, and tree."""
    if len(shares) <= MOST_PLACED:
        return _placed(directions @ directions.T, shares)
    branches = cut(joins, shares, MOST_PLACED)
    means = unit(np.stack([shares[own].astype(np.float32) @ directions[own] for own in branches]))
    wholes = _placed(means @ means.T, np.array([shares[own].sum() for own in branches]))
    centres = np.zeros((len(shares), 2))
    for own, centre, radius in zip(branches, *wholes, strict=True):
        centres[own] = centre + radius * _sunflower(shares[own])
    return _fitted(centres, np.sqrt(shares * CROWDED_COVER * HEIGHT / np.pi))


def _sunflower(areas: Reals) -> Reals:
    """(circles, 2) places that fill a unit disc evenly, from its middle outwards."""
    angles = GOLDEN_ANGLE * np.arange(len(areas))
    distances = np.sqrt((np.cumsum(areas) - areas / 2) / max(areas.sum(), 1e-30))
    return distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _placed(similarity: Floats, shares: Reals) -> TopicMap:
    radii = np.sqrt(shares * COVER * HEIGHT / np.pi)
    radii *= min(1, LARGEST_RADIUS / radii.max())
    if len(shares) == 1:
        return TopicMap(np.array([[1 / 2, HEIGHT / 2]]), radii)
    distances = np.sqrt(np.maximum(2 - similarity - similarity.T, 0), dtype=np.float64)
    np.fill_diagonal(distances, 0)
    return _fitted(_spread(_embedded(distances)), radii)


def _fitted(centres: Reals, radii: Reals) -> TopicMap:
    """Moved apart, and shrunk if any circles still overlap."""
    centres = _separated(centres, radii)
    first, second, gaps = _overlapping(centres, radii)
    crowding = (radii[first] + radii[second]) / np.linalg.norm(gaps, axis=1).clip(1e-9)
    return TopicMap(centres, radii / crowding.max(initial=1))


def _embedded(distances: Reals) -> Reals:
    """(topics, 2) classical scaling, refined by t-SNE where there are neighbourhoods to keep."""
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    topics = len(distances)
    centring = np.eye(topics) - 1 / topics
    variances, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = axes[:, :-3:-1] * np.sqrt(np.abs(variances[:-3:-1]))
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)  # Separates equal topics.
    if topics < FEWEST_FOR_TSNE:
        return points
    embedding = TSNE(
        perplexity=np.sqrt(topics),
        early_exaggeration=4,
        learning_rate=max(topics / 16, 5),
        max_iter=600,
        metric="precomputed",
        init=1e-4 * points / points[:, 0].std(),
        random_state=0,
    )
    with threadpool_limits(1):
        return embedding.fit_transform(distances).astype(np.float64)


def _spread(points: Reals) -> Reals:
    """Scaled into the middle of the map, and evened out so that no outlier crowds the rest."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    ranks = points.argsort(axis=0).argsort(axis=0) / (len(points) - 1)
    scaled = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-12)
    even = (ranks + scaled) / 2 - 1 / 2
    if len(points) == 2:
        even[:, 1] = 0
    return (1 / 2 + even * (1 - 0.8 / np.sqrt(len(points)))) * (1, HEIGHT)


def _separated(centres: Reals, radii: Reals) -> Reals:
    """Push overlapping circles apart, the smaller one further, and keep all on the map."""
    reach = SPACING * radii + min(1e-3, radii.mean() / 10)
    low, high = reach[:, None], (1, HEIGHT) - reach[:, None]
    for _ in range(ROUNDS if len(radii) <= MOST_PLACED else ROUNDS // 5):
        centres = centres.clip(low, high)
        first, second, gaps = _overlapping(centres, reach)
        lengths, wanted = np.linalg.norm(gaps, axis=1).clip(1e-9), reach[first] + reach[second]
        pushes = gaps * ((wanted - lengths) / lengths / wanted / 2)[:, None]
        np.add.at(centres, first, pushes * reach[second, None])
        np.add.at(centres, second, -pushes * reach[first, None])
    return centres.clip(low, high)


def _overlapping(centres: Reals, radii: Reals) -> tuple[NDArray[np.intp], NDArray[np.intp], Reals]:
    """The pairs of circles that overlap, and the vector from the second's centre to the first's."""
    from scipy.spatial import KDTree

    first, second = KDTree(centres).query_pairs(2 * radii.max(), output_type="ndarray").T
    gaps = centres[first] - centres[second]
    near = np.linalg.norm(gaps, axis=1) < radii[first] + radii[second]
    return first[near], second[near], gaps[near]
