"""The parts that describe topics. The report's tests check what they add up to."""

import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist, squareform

from dharm.analysis.topics import top_rows
from dharm.analysis.topics.map import HEIGHT, topic_map
from dharm.analysis.topics.timeline import timeline
from dharm.model.vectors import unit
from tests.report import generated


def with_periods(terms, unit, counts):
    model = generated.model(len(counts[0]), 20, days=len(terms))
    *others, time = model.features.lexicons
    lexicons = (*others, dataclasses.replace(time, terms=pa.array(terms), unit=unit))
    block = model.layout.blocks[2]
    model.occurrence[block.span] = counts
    block.frequency[:] = np.sum(counts, axis=1)
    return dataclasses.replace(
        model, features=dataclasses.replace(model.features, lexicons=lexicons)
    )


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


@pytest.mark.parametrize(
    ("terms", "unit", "start", "end"),
    [
        (["2019", "2020", "2023"], "year", "2019", "2023"),
        (["2019-Q4", "2020-Q1", "2020-Q4"], "quarter", "Q4 2019", "Q4 2020"),
        (["2019-12", "2020-01", "2020-04"], "month", "Dec 2019", "Apr 2020"),
        (["2020-W53", "2021-W01", "2021-W04"], "week", "28 Dec 2020", "31 Jan 2021"),
        (["2020-02-28", "2020-02-29", "2020-03-03"], "day", "28 Feb 2020", "3 Mar 2020"),
        (["-10..-1", "0..9", "30..39"], "10", "-10", "39"),
    ],
)
def test_a_gap_in_time_keeps_its_width(terms, unit, start, end):
    line = timeline(with_periods(terms, unit, [[50, 50]] * 3), 2)
    assert (line["at"], line["from"][0], line["to"][-1]) == ([0, 0.25, 1], start, end)


def test_stray_dates_are_left_out_and_only_clear_trends_are_named():
    counts = [[2, 0, 0, 0], [100, 400, 490, 10], [400, 100, 485, 15]]
    line = timeline(with_periods(["1970", "2020", "2021"], "year", counts), 2)
    assert (line["from"], line["thin"]) == (["2020", "2021"], {"periods": 1, "documents": 2})
    assert (line["rising"], line["falling"]) == ([0], [1])
    assert timeline(with_periods(["1970", "2020"], "year", counts[:2]), 2) is None
