"""The statistics of trends, on shares that are made up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dharm.analysis.trends.axis import Axis
from dharm.analysis.trends.contrast import contrast
from dharm.analysis.trends.levels import levels
from dharm.model.grouping import Grouping
from tests.analysis import simulated

seeds = st.integers(0, 10_000)


@pytest.fixture(scope="module")
def pool():
    return simulated.made_up_pool(20, np.random.default_rng(0), 3000)


def some_documents(seed, periods, documents=80):
    rng = np.random.default_rng(seed)
    sources = rng.integers(rng.integers(1, 4), size=documents)
    return np.arange(documents) % periods, sources, rng.dirichlet([0.3] * 4, documents)


def two_topics(*groups):
    """Each group is a period, a source, and its documents of the first and of the second topic."""
    rows = [(p, s, k) for p, s, *counts in groups for k in (0, 1) for _ in range(counts[k])]
    periods, sources, topics = np.transpose(rows)
    return simulated.findings(periods, sources, np.eye(2)[topics])


@pytest.mark.parametrize(("each", "joining"), [(30, False), (200, True)])
def test_intervals_cover_the_truth(pool, each, joining):
    rng = np.random.default_rng(1)
    runs = [simulated.coverage(pool, rng, each, joining=joining) for _ in range(80)]
    assert np.mean(runs, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize("sizes", [[100] * 10, [950, 50]], ids=["even", "uneven"])
def test_shuffled_dates_seldom_give_a_trend(pool, sizes):
    rng, periods = np.random.default_rng(2), np.repeat(range(len(sizes)), sizes)
    assert np.mean([simulated.false_alarm(pool, periods, rng) for _ in range(100)]) <= 0.05


@given(seeds, st.integers(2, 5))
def test_changes_and_levels_are_those_of_least_squares(seed, count):
    periods, sources, shares = some_documents(seed, count)
    cells, of_source = simulated.cells_of(periods, sources, shares), np.eye(3)[sources]
    later = np.linalg.lstsq(np.column_stack([periods > 0, of_source]), shares)[0][0]
    found = contrast(cells.take(cells.point == 0), cells.take(cells.point > 0))
    np.testing.assert_allclose(found.change, later, atol=1e-9)

    fitted = np.linalg.lstsq(np.column_stack([np.eye(count)[periods], of_source]), shares)[0]
    whole = cells.as_one_point()
    expected = np.clip(fitted[:count] + of_source.mean(axis=0) @ fitted[count:], 0, 1)
    np.testing.assert_allclose(
        levels(cells, whole.stratum, whole.documents).share, expected, atol=1e-9
    )


@given(seeds, st.integers(2, 6), st.integers(6, 40))
def test_any_history_gives_ordered_intervals(seed, count, documents):
    periods, _, shares = some_documents(seed, count, documents)
    sources = np.random.default_rng(seed).integers(1 + seed % 12, size=documents)
    found = simulated.findings(periods, sources, shares * [1, 1, 1, 0])
    share, low, high, _ = found.levels
    assert ((low >= 0) & (low <= share) & (share <= high) & (high <= 1)).all()
    for one in found.comparison:
        assert ((one.low <= one.change) & (one.change <= one.high)).all()
    assert found.verdicts[3] == "flat"


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(0, 0, 200, 800), (1, 0, 300, 700)], "rising"),
        ([(0, 0, 2, 8), (1, 0, 4, 6)], "flat"),  # chance
        ([(0, 0, 50_000, 50_000), (1, 0, 52_000, 48_000)], "flat"),  # sure, but slight
        ([(0, 0, 900, 100), (1, 0, 970, 30)], "rising"),
        ([(0, 0, 200, 800), (1, 0, 200, 800), (1, 1, 900, 100)], "mix"),
        ([(0, 0, 200, 800), (1, 0, 300, 700), (1, 1, 0, 500)], "rising"),  # hidden by the mix
        ([(0, 0, 2000, 18_000), (1, 0, 2400, 17_600), (1, 1, 9000, 0)], "mix"),  # a trace is left
        ([(0, 0, 500, 9500), (1, 0, 1000, 9000), (1, 1, 20_000, 0)], "rising"),  # more is left
        ([(0, 0, 200, 800), (1, 1, 800, 200)], "mix"),  # no source is on both sides
    ],
)
def test_verdicts(groups, verdict):
    assert two_topics(*groups).verdicts[0] == verdict


def test_points_keep_their_level_when_a_source_joins():
    found = two_topics(
        (0, 0, 20, 80), (1, 0, 20, 80), (2, 0, 10, 40), (2, 1, 150, 0), (3, 2, 90, 0)
    )
    assert found.observed[:, 0] == pytest.approx([0.2, 0.2, 0.8, 1])
    assert found.levels.share[:3, 0] == pytest.approx([0.2] * 3)
    assert found.thin.tolist() == [False, False, False, True]  # Its only source is unheard of.


def test_partial_and_small_periods_are_thin():
    sizes = [200, 500, 450, 100, 520, 700, 900, 30]
    found = two_topics(*((period, 0, n // 2, n // 2) for period, n in enumerate(sizes)))
    assert np.flatnonzero(found.thin).tolist() == [0, 3, 7]


@given(seeds)
def test_merging_and_hiding_keep_the_sums_and_never_narrow_an_interval(seed):
    periods, sources, shares = some_documents(seed, 3)
    grouping = Grouping(np.array([0, 0, -1, 3]), np.ones(4, np.bool_), shares.sum(axis=0))
    bound = simulated.cells_of(periods, sources, shares).regrouped(grouping)
    exact = simulated.cells_of(periods, sources, grouping.shares(shares))
    np.testing.assert_allclose(bound.sums, exact.sums)
    assert (bound.squares >= exact.squares - 1e-12).all()


@pytest.mark.parametrize(
    ("terms", "unit", "span"),
    [
        (["2019", "2020", "2023"], "year", "2019 – 2023"),
        (["2019-Q4", "2020-Q1", "2020-Q4"], "quarter", "Q4 2019 – Q4 2020"),
        (["2019-12", "2020-01", "2020-04"], "month", "Dec 2019 – Apr 2020"),
        (["2020-W53", "2021-W01", "2021-W04"], "week", "28 Dec 2020 – 31 Jan 2021"),
        (["2020-02-28", "2020-02-29", "2020-03-03"], "day", "28 Feb 2020 – 3 Mar 2020"),
        (["-10..-1", "0..9", "30..39"], "10", "-10 – 39"),
        (["0.1", "0.2", "0.5"], "0.1", "0.1 – 0.5"),
    ],
)
def test_a_gap_in_time_keeps_its_width(terms, unit, span):
    axis = Axis.of(terms, unit)
    assert (axis.places.tolist(), axis.span(0, -1)) == ([0, 1, 4], span)


def test_evenly_spaced_periods_have_no_gaps():
    assert Axis.of(["1990", "1995", "2000", "2010"], "year").places.tolist() == [0, 1, 2, 4]


def test_stray_dates_are_not_drawn():
    axis = Axis.of(["1970", "2018", "2020", "2021", "2022", "2099"], "year")
    assert axis.drawn(np.array([1, 1, 0, 0, 1, 1], np.bool_)) == slice(1, 5)
