import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dharm.model import clustering
from dharm.model.readout import exclusive
from dharm.model.vectors import unit


def space_of(centres, sizes):
    noise = 0.02 * np.random.default_rng(0).standard_normal((sum(sizes), centres.shape[1]))
    points = unit((np.repeat(centres, sizes, axis=0) + noise).astype(np.float32))
    eye = np.eye(centres.shape[1], dtype=np.float32)
    return clustering.ClusteringSample(
        eye, eye, points, points, 2.0, np.ones((len(points), 1), np.float32)
    )


def after_splitting(centres, anchored=False):
    """Topic 0 has the first two groups of documents, and topic 2 the last and tiny one."""
    directions = unit(np.float32([centres[0] + centres[1], centres[2], centres[3]])).T
    space = space_of(centres, [300, 300, 400, 10])
    return clustering._with_splits(space, directions, directions * [0, 0, anchored]).T


def test_a_tiny_topic_gives_way_only_to_a_real_split_and_never_if_seeded():
    parted = unit(np.float32([[1, 0.7, 0], [1, -0.7, 0], [-1, 0, 0], [0, 0, 1]]))
    assert (after_splitting(parted) @ parted[:3].T).max(axis=0).min() > 0.99
    assert after_splitting(parted, anchored=True)[2] @ parted[3] > 0.99
    whole = parted.copy()
    whole[:2] = [1, 0, 0]
    assert after_splitting(whole)[2] @ whole[3] > 0.99


@given(st.integers(0, 1000))
def test_exclusivity_keeps_a_words_best_score_its_order_and_what_shuns_it(seed):
    scores = np.random.default_rng(seed).standard_normal((20, 5)).astype(np.float32)
    after = exclusive(scores.copy())
    lowered = (scores > 0) & (scores < scores.max(axis=1, keepdims=True))
    assert (after[~lowered] == scores[~lowered]).all()
    assert (after[lowered] < scores[lowered]).all()
    assert (after.argsort(axis=1) == scores.argsort(axis=1)).all()
