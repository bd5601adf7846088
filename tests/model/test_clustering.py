import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm

from dharm.kernels.clusters import nearest_among, spread_out
from dharm.kernels.rows import widen
from dharm.model import clustering
from dharm.model.nearest import CentreIndex
from dharm.model.readout import exclusive
from dharm.model.vectors import unit


def blobs(sizes, noise=0.1, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    vectors = np.eye(32)[labels] + noise * rng.standard_normal((len(labels), 32))
    return clustering.Points(unit(widen(vectors)), np.ones(len(labels), np.float32)), labels


@pytest.mark.parametrize("seed", range(4))
def test_uneven_groups_are_found_whole_and_largest_first(seed):
    points, labels = blobs([900, 500, 300, 200, 120, 80, 60, 40])
    centres, owners = clustering.find_topics(points, 8, np.random.default_rng(seed))
    assert (points.nearest(centres) == labels).all() and (owners == labels).all()


def small_groups(groups, each):
    """Tight groups, twenty to a broad subject."""
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(groups), each)
    centres = rng.normal(size=(groups // 20, 32)).repeat(20, 0) + rng.normal(0, 0.7, (groups, 32))
    vectors = unit(widen(centres[labels] + rng.normal(0, 0.1, (len(labels), 32))))
    return clustering.Points(vectors, np.ones(len(labels), np.float32)), labels


def test_many_topics_are_found_by_region_and_copies_win_none():
    points, labels = small_groups(1200, 10)
    copied = points.take(np.r_[:12_000, np.zeros(5000, int)])
    centres, _ = clustering.find_topics(copied, 1200, np.random.default_rng(0))
    nearest = points.nearest(centres)
    assert len(np.unique(nearest)) > 0.99 * 1200
    assert len(np.unique(nearest * 1200 + labels)) < 1.1 * 1200  # Few groups are cut up,
    assert np.mean(np.bincount(nearest) == 10) > 0.85  # and few are joined.


@pytest.mark.parametrize(("centres", "least"), [(300, 0.999), (3000, 0.97)])
def test_the_index_finds_the_nearest_centres(centres, least):
    vectors = small_groups(centres, 2)[0].vectors
    places, products = CentreIndex.of(vectors[::2]).nearest(vectors[1::2], 4)
    exact = vectors[1::2] @ vectors[::2].T
    np.testing.assert_allclose(products, np.take_along_axis(exact, places, 1), atol=1e-5)
    assert np.mean(places == np.argsort(-exact)[:, :4]) >= least


@given(st.integers(0, 1000))
def test_first_centres_are_those_of_plain_greedy_k_means(seed):
    rng = np.random.default_rng(seed)
    vectors, weights = unit(widen(rng.normal(size=(21, 5)))), rng.random(21, np.float32)
    uniforms, distances = rng.random((4, 3)), 2 * weights
    for chosen, draws in zip(
        spread_out(vectors, widen(vectors.T), weights, uniforms), uniforms, strict=True
    ):
        trials = np.searchsorted(distances.cumsum()[:-1], draws * distances.sum())
        after = np.minimum(distances, (1 - vectors @ vectors.T) * weights)
        assert chosen in trials
        assert after[chosen].sum() <= after[trials].sum(axis=1).min() + 1e-5
        distances = after[chosen]
    near = rng.integers(0, 21, (21, 3), np.int32)
    best = np.take_along_axis(vectors @ vectors.T, near, 1).argmax(axis=1)
    assert (nearest_among(vectors, vectors, near) == near[np.arange(21), best]).all()


def test_a_seed_gets_the_first_topic_however_small():
    points, labels = blobs([900, 500, 300, 8])
    centres, _ = clustering.find_topics(points, 3, np.random.default_rng(0), [np.eye(32)[3]])
    assert centres[0].argmax() == 3
    assert (points.nearest(centres)[labels == 3] == 0).all()


@given(st.integers(0, 1000))
def test_each_merge_loses_the_least_that_any_could(seed):
    sums = np.random.default_rng(seed).standard_normal((7, 3)).astype(np.float32)
    for before, after in itertools.pairwise(clustering.coarser(sums)):
        pairs = itertools.combinations(before, 2)
        least = min(norm(a) + norm(b) - norm(a + b) for a, b in pairs)
        lost = norm(before, axis=1).sum() - norm(after, axis=1).sum()
        assert lost == pytest.approx(least, abs=1e-4)


@pytest.mark.parametrize("groups", [2, 5, 10])
def test_the_number_of_clear_groups_is_chosen(groups):
    choice = clustering.best_number(blobs([150] * groups)[0], 40, np.random.default_rng(0))
    assert choice.topics == groups
    assert f"chose {groups} topics" in choice.reason


def test_the_pieces_of_a_group_are_unstable_and_whole_groups_are_not():
    points, _ = blobs([1500, 100, 100])
    centres, _ = clustering.find_topics(points, 5, np.random.default_rng(0))
    stability = clustering.stability(points, centres, np.random.default_rng(1))
    is_piece = centres.argmax(axis=1) == 0
    assert is_piece.sum() == 3
    assert stability[is_piece].max() < 0.6 < 0.95 < stability[~is_piece].min()


@given(st.integers(0, 1000))
def test_exclusivity_keeps_a_words_best_score_its_order_and_what_shuns_it(seed):
    scores = np.random.default_rng(seed).standard_normal((20, 5)).astype(np.float32)
    after = exclusive(scores.copy(), scores, scores.max(axis=1, keepdims=True), 5)
    lowered = (scores > 0) & (scores < scores.max(axis=1, keepdims=True))
    assert (after[~lowered] == scores[~lowered]).all()
    assert (after[lowered] < scores[lowered]).all()
    assert (after.argsort(axis=1) == scores.argsort(axis=1)).all()
