"""The parts that describe topics. The report's tests check what they add up to."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from dharm.analysis.topics.map import HEIGHT, topic_map
from dharm.analysis.topics.words import departures_of
from dharm.model.clustering import merges
from dharm.model.vectors import unit
from tests.report import generated


@pytest.mark.parametrize("topics", [2, 9, 40])
def test_few_topics_keep_the_cosines_of_their_departures(topics):
    model = generated.model(topics, 600)
    counts = model.occurrence[:600].toarray()
    overall = counts.sum(axis=1, keepdims=True) / model.members.sum()
    plain, found = (
        unit((np.sqrt(counts / model.members) - np.sqrt(overall)).T),
        departures_of(model),
    )
    np.testing.assert_allclose(found @ found.T, plain @ plain.T, atol=2e-3)


def test_a_crowded_map_keeps_alike_topics_together_and_apart():
    rng, groups = np.random.default_rng(0), np.arange(900) % 30
    directions = unit((np.eye(30)[groups] + rng.normal(0, 0.05, (900, 30))).astype(np.float32))
    shares = rng.dirichlet(np.full(900, 5))
    centres, radii = topic_map(directions, shares, merges(directions))
    distances = squareform(pdist(centres)) + np.eye(900)
    assert (distances - radii - radii[:, None] > -1e-9).all()
    assert np.pi * (radii**2).sum() > 0.1
    assert (groups[distances.argmin(axis=1)] == groups).mean() > 0.8


@settings(max_examples=15)
@given(st.integers(1, 30), st.sampled_from([0, 1, 6]), st.sampled_from([0, 1]), st.integers(0, 99))
def test_circles_stay_apart_on_the_map_with_area_by_share(topics, skew, variety, seed):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, skew, topics) * (np.arange(topics) != 3)
    directions = unit((1 + variety * rng.normal(size=(topics, 5))).astype(np.float32))
    centres, radii = topic_map(directions, shares / shares.sum(), merges(directions))
    assert radii**2 / (radii**2).sum() == pytest.approx(shares / shares.sum())
    assert radii.max() > 0.05
    room = squareform(pdist(centres)) - radii - radii[:, None]
    assert (room[~np.eye(topics, dtype=bool)] > -1e-9).all()
    assert (centres >= radii[:, None]).all()
    assert (centres + radii[:, None] <= (1, HEIGHT)).all()
