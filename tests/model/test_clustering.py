import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm

from dharm.kernels.rows import widen
from dharm.model import clustering
from dharm.model.readout import exclusive
from dharm.model.vectors import unit


def blobs(sizes, noise=0.1, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    vectors = np.eye(32)[labels] + noise * rng.standard_normal((len(labels), 32))
    return clustering.Points(unit(widen(vectors)), np.ones(len(labels), np.float32)), labels


@pytest.mark.parametrize("seed", range(4))
def test_uneven_groups_are_found_whole_and_largest_first(seed):
    points, labels = blobs([900, 500, 300, 200, 120, 80, 60, 40])
    centres = clustering.find_topics(points, 8, np.random.default_rng(seed))
    assert (points.nearest(centres) == labels).all()


def test_a_seed_gets_the_first_topic_however_small():
    points, labels = blobs([900, 500, 300, 8])
    centres = clustering.find_topics(points, 3, np.random.default_rng(0), [np.eye(32)[3]])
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
    centres = clustering.find_topics(points, 5, np.random.default_rng(0))
    stability = clustering.stability(points, centres, np.random.default_rng(1))
    is_piece = centres.argmax(axis=1) == 0
    assert is_piece.sum() == 3
    assert stability[is_piece].max() < 0.6 < 0.95 < stability[~is_piece].min()


@given(st.integers(0, 1000))
def test_exclusivity_keeps_a_words_best_score_its_order_and_what_shuns_it(seed):
    scores = np.random.default_rng(seed).standard_normal((20, 5)).astype(np.float32)
    after = exclusive(scores.copy(), scores, scores.max(axis=1, keepdims=True))
    lowered = (scores > 0) & (scores < scores.max(axis=1, keepdims=True))
    assert (after[~lowered] == scores[~lowered]).all()
    assert (after[lowered] < scores[lowered]).all()
    assert (after.argsort(axis=1) == scores.argsort(axis=1)).all()
