import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import dharm
from dharm.analysis.topics import attributes, words
from dharm.analysis.topics.top_rows import leading_topics
from dharm.commands.opening import as_model
from dharm.commands.profile import profile
from dharm.model.sparse import Sparse
from dharm.report.contents import contents
from dharm.training.share_sums import MOST_POINTS
from tests.report import generated


def test_words_and_shares_are_those_of_topics(rich_model):
    shown = contents(as_model(rich_model))["topics"]
    for topic, listed in zip(shown, dharm.topics(rich_model, words=12, weights=True), strict=True):
        assert topic["id"] == listed["id"]
        assert topic["share"] == pytest.approx(listed["share"], abs=1e-6)
        assert [word for word, _ in topic["words"]] == listed["words"]
        assert [score for _, score in topic["words"]] == pytest.approx(listed["weights"], rel=1e-3)
        assert [word for word, _ in topic["negative"]] == listed["negative"][:5]


def test_labels_are_those_of_profile(rich_model):
    facts = contents(as_model(rich_model))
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
    index, (authors,), line = facts["index"], facts["attributes"], facts["timeline"]
    listed = {word for topic in facts["topics"] for word, _ in topic["words"] + topic["negative"]}
    assert set(index["words"]) == listed | set(map(generated.spelt, range(20)))
    assert (index["total"], len(authors["values"]), authors["total"]) == (3000, 10, 2000)
    assert {value for some in authors["byTopic"] for value, _ in some} - set(authors["values"])
    assert len(line["places"]) <= MOST_POINTS
    assert sum(line["documents"]) == generated.DOCUMENTS
    assert (line["from"][0], line["to"][-1]) == ("Jan 2020", "Sep 2022")


def test_alike_topics_lie_together():
    shown = contents(generated.model(40, 4000))["topics"]
    distances = squareform(pdist([topic["circle"][:2] for topic in shown]))
    nearest, groups = distances.argsort(axis=1)[:, 1], np.arange(40) // 10
    assert (groups[nearest] == groups).mean() > 0.7  # By chance, 0.23.
    assert all(topic["near"][0] // 10 == topic["id"] // 10 for topic in shown)


def test_a_word_that_is_spread_over_many_topics_lists_several():
    shares = np.pad(np.float32([[0.025, 0.02, 0.01]]), ((0, 0), (0, 997)))
    assert leading_topics(Sparse(shares), 4) == [(0, 25, 1, 20, 2, 10)]
    assert leading_topics(Sparse(shares[:, :50]), 4) == [(0, 25)]
