import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dharm.analysis.search.ranking import nearest


@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), max_size=30), st.integers(1, 35))
def test_the_ranking_is_that_of_a_full_stable_sort(rows, top):
    codes = np.array([[value / 4, 0] for value, _ in rows], np.float32).reshape(-1, 2)
    barred = np.flatnonzero([bar for _, bar in rows])
    found, scores = nearest(codes, np.array([1, 0], np.float32), top, barred)
    expected = sorted((k for k, row in enumerate(rows) if not row[1]), key=lambda k: -rows[k][0])
    assert found.tolist() == expected[:top]
    assert scores == [rows[k][0] / 4 for k in expected[:top]]
