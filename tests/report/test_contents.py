import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist, squareform

import dharm
from dharm.analysis.topics import attributes, top_rows, words
from dharm.analysis.topics.map import FAMILIES, HEIGHT, topic_map
from dharm.analysis.topics.timeline import MOST_POINTS, timeline
from dharm.commands.arguments import as_model
from dharm.commands.profile import profile
from dharm.model.vectors import unit
from dharm.report.contents import contents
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


def test_words_and_shares_are_those_of_topics_whatever_the_chunks(rich_model, monkeypatch):
    monkeypatch.setattr(top_rows, "CHUNK_ENTRIES", 100)
    shown = contents(as_model(rich_model))["topics"]
    for topic, listed in zip(shown, dharm.topics(rich_model, words=12, weights=True), strict=True):
        assert topic["id"] == listed["id"]
        assert topic["share"] == pytest.approx(listed["share"], abs=1e-6)
        assert [word for word, _ in topic["words"]] == listed["words"]
        assert [score for _, score in topic["words"]] == pytest.approx(listed["weights"], rel=1e-3)
        assert [word for word, _ in topic["negative"]] == listed["negative"][:5]


def test_periods_and_labels_are_those_of_profile(rich_model):
    facts = contents(as_model(rich_model))
    (line,), periods = facts["timelines"], profile(rich_model, "date")
    assert line["from"] == [period["value"] for period in periods]
    assert line["documents"] == [period["documents"] for period in periods]
    shares = np.array([period["topics"] for period in periods])
    assert np.transpose(line["shares"]) == pytest.approx(1e4 * shares, abs=1)
    for attribute in facts["attributes"]:
        profiles = {one["value"]: one for one in profile(rich_model, attribute["name"])}
        assert set(attribute["values"]) == set(profiles)
        for value, leading in zip(attribute["values"], attribute["topics"], strict=True):
            assert leading[0] == np.argmax(profiles[value]["topics"])
            assert leading[1] == pytest.approx(1000 * max(profiles[value]["topics"]), abs=1)


def test_what_is_embedded_is_bounded_but_every_listed_word_is_found(monkeypatch):
    monkeypatch.setattr(words, "SEARCHED_WORDS", 20)
    monkeypatch.setattr(attributes, "LISTED_VALUES", 10)
    facts = contents(generated.model(8, 3000, authors=2000, days=1000))
    index, (authors,), (line,) = facts["index"], facts["attributes"], facts["timelines"]
    listed = {word for topic in facts["topics"] for word, _ in topic["words"] + topic["negative"]}
    assert set(index["words"]) == listed | set(map(generated.spelt, range(20)))
    assert (index["total"], len(authors["values"]), authors["total"]) == (3000, 10, 2000)
    assert {value for some in authors["byTopic"] for value, _ in some} - set(authors["values"])
    assert len(line["at"]) <= MOST_POINTS
    assert sum(line["documents"]) == generated.DOCUMENTS
    assert (line["from"][0], line["to"][-1]) == ("1 Jan 2020", "26 Sep 2022")


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.integers(-3, 3)
    ),
    st.integers(1, 8),
    st.integers(1, 10),
)
def test_leaders_match_a_full_sort(scores, count, height):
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
    centres, radii, families = topic_map(directions @ directions.T, shares / shares.sum())
    assert radii**2 / (radii**2).sum() == pytest.approx(shares / shares.sum())
    assert radii.max() > 0.05
    room = squareform(pdist(centres)) - radii - radii[:, None]
    assert (room[~np.eye(topics, dtype=bool)] > -1e-9).all()
    assert (centres >= radii[:, None]).all()
    assert (centres + radii[:, None] <= (1, HEIGHT)).all()
    assert set(families) <= set(range(FAMILIES))


def test_alike_topics_lie_together():
    shown = contents(generated.model(40, 4000))["topics"]
    distances = squareform(pdist([topic["circle"][:2] for topic in shown]))
    nearest, groups = distances.argsort(axis=1)[:, 1], np.arange(40) // 10
    assert (groups[nearest] == groups).mean() > 0.7  # By chance, 0.23.
    assert all(topic["near"][0] // 10 == topic["id"] // 10 for topic in shown)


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
