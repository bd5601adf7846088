"""Every command's ways for many topics, with the limits lowered so that 240 are many."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dharm
from dharm import tuning
from dharm.analysis import coding
from dharm.analysis.search.topic_space import TopicSpace
from dharm.analysis.topics import top_rows
from dharm.commands import transform
from dharm.errors import InputError
from dharm.report import notebook
from dharm.report.document import page
from tests.report import generated

TOPICS, EACH = 240, 12


def words_of(subject):
    return [f"zz{chr(97 + subject // 26)}{chr(97 + subject % 26)}{end}" for end in "abcdef"]


@pytest.fixture(scope="module", autouse=True)
def cells():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "nearest", replace(tuning.nearest, exact_centres=50, cell_centres=12))
        yield


@pytest.fixture(scope="module")
def many(cells, tmp_path_factory):
    """A corpus sorted by subject, and its model."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("many")
    texts = [" ".join(rng.choice(words_of(k // EACH), 15)) for k in range(TOPICS * EACH)]
    frame = pd.DataFrame({"id": list(map(str, range(len(texts)))), "text": texts})
    corpus = dharm.ingest(frame, folder / "corpus")
    dharm.train(corpus, folder / "model", topics=TOPICS, epochs=2)
    return folder / "model", corpus


def test_each_subject_gets_a_topic_and_its_documents(many):
    topics, assigned = dharm.topics(many[0], words=6), dharm.assign(*many).to_pandas()
    whole = {topic["words"][0][:4] for topic in topics if len({w[:4] for w in topic["words"]}) == 1}
    assert len(whole) > 0.95 * TOPICS
    subjects = [words_of(int(id) // EACH)[0][:4] for id in assigned["id"]]
    assert (assigned["label"].str[:4] == subjects).mean() > 0.9


def test_search_by_a_sample_of_the_topics_finds_the_same_subject(many, monkeypatch):
    monkeypatch.setattr(tuning, "search", replace(tuning.search, compared_topics=100))
    alike = dharm.search(*many, like="600", match="topics", top=5)
    of_topic = dharm.search(*many, topic=str(alike[0]["topic"]), top=5)
    assert {int(hit["id"]) // EACH for hit in alike + of_topic} == {600 // EACH}


def test_wide_codes_come_in_slices_or_are_refused(many, monkeypatch):
    whole = dharm.transform(*many, kind="shares")
    monkeypatch.setattr(coding, "WIDE", 100)
    monkeypatch.setattr(coding, "ENTRIES_AT_ONCE", 100_000)
    np.testing.assert_allclose(dharm.transform(*many, kind="shares"), whole, atol=1e-5)
    monkeypatch.setattr(transform, "memory_limit", lambda: whole.nbytes)
    with pytest.raises(InputError, match="pass an output file"):
        dharm.transform(*many)


def test_only_the_default_readout_has_more_topics_than_units_can_be(many):
    with pytest.raises(InputError, match="over 4,096 --topics need --readout topics"):
        dharm.train(many[1], topics=5000, readout="principal")


def test_small_shares_are_not_written_as_zero(cli, monkeypatch):
    model = generated.model(2000, 1000)
    monkeypatch.setattr("dharm.commands.opening.load_model", lambda location: model)
    least, table = f"{model.shares.min():.3%}", notebook.topic_table(model)
    assert least in cli("topics", "model").out
    assert least in cli("topics", "model", "--groups", 3).out
    assert f"<td>{least}</td>" in page(model)
    assert re.search(r"0\.\d{3}% topic", cli("profile", "model", "date", "2020-01-01").out)
    assert f">{model.shares[0]:.3%}<" in table
    assert table.count("<tr>") == 1 + notebook.MOST_ROWS
    assert "2,000 topics, 1,000 words; these are the first 500" in table


def test_many_hits_are_coded_in_slices(many, monkeypatch):
    whole, heights = dharm.search(*many, like="600", top=30), []

    def codes(self, directions, plain=TopicSpace.codes):
        heights.append(len(directions))
        return plain(self, directions)

    monkeypatch.setattr(TopicSpace, "codes", codes)
    monkeypatch.setattr(top_rows, "CHUNK_ENTRIES", 10 * TOPICS)
    assert dharm.search(*many, like="600", top=30) == whole
    assert heights[-3:] == [10, 10, 10]
