"""The parts that describe topics. The report's tests check what they add up to."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist, squareform

from dharm.analysis.topics import top_rows
from dharm.analysis.topics.map import HEIGHT, topic_map
from dharm.model.vectors import unit


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.integers(-3, 3)
    ),
    st.integers(1, 8),
    st.integers(1, 10),
)
def test_top_rows_match_a_full_sort(scores, count, height):
    best = top_rows.TopRows(scores.shape[1], count)
    for start in range(0, len(scores), height):
        best.add(start, scores[start : start + height])
    assert np.array_equal(best.rows, np.argsort(-scores, axis=0, kind="stable")[:count].T)


@settings(max_examples=15)
@given(st.integers(1, 30), st.sampled_from([0, 1, 6]), st.sampled_from([0, 1]), st.integers(0, 99))
def test_circles_stay_apart_on_the_map_with_area_by_share(topics, skew, variety, seed):
    rng = np.random.default_rng(seed)
    shares = rng.lognormal(0, skew, topics) * (np.arange(topics) != 3)
    directions = unit((1 + variety * rng.normal(size=(topics, 5))).astype(np.float32))
    centres, radii = topic_map(directions @ directions.T, shares / shares.sum())
    assert radii**2 / (radii**2).sum() == pytest.approx(shares / shares.sum())
    assert radii.max() > 0.05
    room = squareform(pdist(centres)) - radii - radii[:, None]
    assert (room[~np.eye(topics, dtype=bool)] > -1e-9).all()
    assert (centres >= radii[:, None]).all()
    assert (centres + radii[:, None] <= (1, HEIGHT)).all()
