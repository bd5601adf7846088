"""A topic for each document that has one, and none for the others."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import dharm
from dharm import tuning
from dharm.corpus import pieces
from dharm.model.document_fit import least_fit
from dharm.store.model import load_model
from dharm.text.documents import Counts
from tests import planted

FIXTURES = Path(__file__).parents[1] / "fixtures"
COLUMNS = ["id", "topic", "label", "share", "fit", "words"]


def with_topic(model, inputs):
    return dharm.assign(model, inputs).to_pandas()["topic"].notna().mean()


def texts_of(rows):
    return pd.Series([row["text"] for row in rows])


def foreign(documents=200):
    """Half of their words are unknown, and the rest are of any topic."""
    rng, words = np.random.default_rng(0), [*planted.WORDS, *(f"q{word}" for word in planted.WORDS)]
    return pd.Series([" ".join(rng.choice(words, 40)) for _ in range(documents)])


def without_threshold(model):
    trained = load_model(model)
    return replace(trained, record={k: v for k, v in trained.record.items() if k != "least_fit"})


def test_each_document_gets_its_largest_topic_and_its_own_words_for_it(model, new_texts):
    rows, found = planted.records(300, seed=1), dharm.assign(model, new_texts).to_pandas()
    shares, topics = dharm.transform(model, new_texts, kind="shares"), dharm.topics(model)
    assert list(found.columns) == COLUMNS
    assert found["id"].tolist() == [row["id"] for row in rows]
    assert (
        found["topic"].notna().tolist() == (found["fit"] >= least_fit(load_model(model))).tolist()
    )
    for number, one in found.dropna().iterrows():
        assert (one["topic"], one["share"]) == (shares[number].argmax(), shares[number].max())
        assert one["label"] == topics[int(one["topic"])]["label"]
        words = one["words"].split(", ")
        assert set(words) <= set(rows[number]["text"].split())
        assert f"Label {planted.topic_of(words[0])}" == rows[number]["label"]


def test_the_fit_follows_its_formula(model):
    trained, text = load_model(model), "zzaa zzaa zzab zzda unknown"
    words, weights = ["zzaa", "zzab", "zzda"], np.array([1 + np.log(2), 1, 1])
    counts, tuned = trained.occurrence.toarray().astype(np.float64), tuning.assignment
    rates = counts.sum(axis=1) / counts.sum()
    shares = dharm.transform(model, pd.Series([text]), kind="shares")[0]
    q = (counts / counts.sum(axis=0))[list(map(trained.words.to_pylist().index, words))] @ shares
    explained = weights @ (q / (q + tuned.floor * np.exp(rates @ np.log(rates))))
    expected = explained / (weights.sum() + 1 + tuned.padding * trained.layout.length)
    assert dharm.assign(model, pd.Series([text]))["fit"][0].as_py() == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize("kind", ["measured", "estimated", "split", "merged", "tiny"])
def test_new_documents_get_a_topic_and_foreign_ones_none(kind, model, corpus, new_texts):
    trained = {
        "measured": lambda: model,
        "estimated": lambda: without_threshold(model),
        "split": lambda: dharm.edit(without_threshold(model), corpus, topics=20),
        "merged": lambda: dharm.edit(model, topics=2),
        "tiny": lambda: dharm.train(texts_of(planted.records(60)), topics=planted.TOPICS),
    }[kind]()
    assert ("least_fit" in dharm.info(trained)["training"]) == (kind != "estimated")
    assert with_topic(trained, new_texts) >= 0.9
    assert with_topic(trained, foreign()) <= 0.1


def test_a_document_without_a_known_word_gets_none_whatever_the_threshold(model):
    trained = load_model(model)
    lenient = replace(trained, record=trained.record | {"least_fit": 0.0})
    found = dharm.assign(lenient, pd.Series(["", None, "nothing known", "zzaa"]), top=2).to_pylist()
    none = dict.fromkeys(COLUMNS) | {"fit": 0}
    assert found[:3] == [none | {"id": id} for id in "012"]
    assert (found[3]["id"], found[3]["words"]) == ("3", "zzaa")
    assert dharm.assign(model, pd.Series([], dtype=str)).column_names == COLUMNS


def test_edits_show_in_ids_and_names_and_hidden_topics_give_none(model, new_texts, tmp_path):
    before = dharm.assign(model, new_texts).to_pandas()
    dharm.edit(model, output=tmp_path / "edited", merge=[4, 1], hide=0)
    dharm.name(tmp_path / "edited", 4, "Both")
    after = dharm.assign(tmp_path / "edited", new_texts).to_pandas()
    assert after["topic"].equals(before["topic"].replace({0: np.nan, 1: 4}))
    assert set(after["label"][after["topic"] == 4]) == {"Both"}
    assert after["fit"].equals(before["fit"])
    assert after["words"].dropna().equals(before["words"][after["topic"].notna()])
    texts = texts_of(planted.records(300, seed=1))
    hidden, other = (texts[before["topic"] == k].iloc[0] for k in (0, 2))
    mixed = dharm.assign(tmp_path / "edited", pd.Series([f"{hidden} {other}"]))
    assert mixed["topic"].to_pylist() == [2]


def test_top_lists_a_documents_largest_topics_in_rows_of_their_own(model):
    rows = planted.records(300, seed=1)
    texts = pd.Series([rows[0]["text"] + " " + rows[-1]["text"], "", rows[0]["text"]])
    found, shares = dharm.assign(model, texts, top=2), dharm.transform(model, texts, kind="shares")
    assert found["id"].to_pylist()[:4] == ["0", "0", "1", "2"]
    assert found["topic"].to_pylist()[:3] == [*np.argsort(-shares[0])[:2], None]
    origins = [planted.topic_of(words.split(", ")[0]) for words in found["words"].to_pylist()[:2]]
    assert sorted(origins) == [0, planted.TOPICS - 1]
    assert min(dharm.assign(model, texts, top=99)["share"].drop_null().to_pylist()) >= 0.01


def test_kept_columns_stay_as_written_and_as_text(cli, model, tmp_path):
    text = planted.records(1)[0]["text"]
    rows = [
        {"text": text, "Label": "=1+1", "note": ' Two\nlines, "é" ', "who": ["B", "A"], "n": 7},
        {"text": "", "Label": "spam", "note": None, "who": [], "n": 0.5},
        {"text": text, "Label": "SPAM", "note": "", "who": ["C"], "n": None},
    ]
    path = planted.write(tmp_path / "in.jsonl", rows)
    keep = [f"--keep={name}" for name in ("Label", "note", "who", "n", "text")]
    for name in ("out.csv", "out.parquet"):
        assert cli("assign", model, path, "-o", tmp_path / name, *keep).status == 0
    table = parquet.read_table(tmp_path / "out.parquet")
    assert table.drop_columns(COLUMNS).to_pydict() == {
        "input_Label": ["=1+1", "spam", "SPAM"],
        "note": [rows[0]["note"], None, None],
        "who": ["B; A", None, "C"],
        "n": ["7", "0.5", None],
        "text": [text, None, text],
    }
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second, _ = csv.DictReader(file)
    assert (first["input_Label"], first["note"], second["topic"]) == ("'=1+1", rows[0]["note"], "")
    frame = pd.DataFrame(rows)
    assert dharm.assign(model, frame, keep=["Label", "note", "who", "n", "text"]).equals(table)


@given(st.lists(st.text(max_size=3)))
def test_texts_come_back_from_counts(texts):
    counts = Counts.of_texts(pa.array(texts, pa.string()))
    assert counts.texts().to_pylist() == [text or None for text in texts]


def test_a_corpus_gives_what_its_files_do_and_keeps_its_fields(model, rich_corpus, texts):
    keep = ["date", "label"]
    stored = dharm.assign(model, rich_corpus, keep=[*keep, "snippet"])
    assert stored.drop_columns("snippet").equals(dharm.assign(model, texts, keep=keep))
    assert planted.records(1500)[0]["text"].startswith(stored["snippet"][0].as_py())


def test_a_column_that_is_not_there_is_refused(cli, model, rich_corpus, texts, tmp_path):
    out = tmp_path / "out.csv"
    for inputs, column, hint in [(texts, "autors", "'authors'?"), (rich_corpus, "text", "raw")]:
        status, _, err = cli("assign", model, inputs, "-o", out, "--keep", column)
        assert status == 2
        assert hint in err
    assert "name the documents" in cli("assign", model, "-o", out).err
    assert not out.exists()
    with pytest.raises(dharm.InputError, match="has no column 'date'"):
        dharm.assign(model, planted.counts(5)[0], vocab=planted.WORDS, keep="date")


def test_workers_write_the_same_rows_in_the_same_order(model, new_texts, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 70)
    here, there = (
        dharm.assign(model, new_texts, keep="authors", top=2, workers=workers)
        for workers in (None, 2)
    )
    assert here["id"].num_chunks > 4
    assert here.equals(there)


@pytest.mark.parametrize("options", [{"apart": True, "text": ["text", "more"]}, {"tags": "tags"}])
def test_other_kinds_of_content(options):
    words = texts_of(planted.records(200)).str.split()
    halves = {"text": words.str[::2].str.join(" "), "more": words.str[1::2].str.join(" ")}
    frame = pd.DataFrame({"tags": words} if "tags" in options else halves)
    model = dharm.train(frame, topics=planted.TOPICS, **options)
    found = dharm.assign(model, frame, keep=frame.columns[0]).to_pandas().dropna()
    assert len(found) >= 180
    assert all(len(set(listed)) == len(listed) for listed in found["words"].str.split(", "))


def test_topics_stay_whole_numbers_in_a_data_frame(model, tmp_path):
    texts = pd.Series([planted.records(1)[0]["text"], "unheard"])
    dharm.assign(model, texts, tmp_path / "topics.parquet")
    for frame in (
        dharm.assign(model, texts).to_pandas(),
        pd.read_parquet(tmp_path / "topics.parquet"),
    ):
        assert (frame["topic"].dtype, frame["topic"].isna().tolist()) == ("Int32", [False, True])
        assert list(frame.columns) == COLUMNS


def test_a_released_home_stands_for_its_model_and_its_corpus():
    found = dharm.assign(FIXTURES / "home-v1", stamp=True)
    assert len(found) == dharm.info(FIXTURES / "home-v1/corpus")["documents"]
    assert found["topic"].null_count <= 0.1 * len(found)
    assert set(found["version"].to_pylist()) == {dharm.info(FIXTURES / "home-v1")["version"]}


def test_real_questions_of_another_field_get_none(data):
    def questions(name, part):
        return data / name / f"{part}.jsonl.gz"

    model = dharm.train(questions("banking77", "train"))
    assert with_topic(model, questions("banking77", "test")) >= 0.9
    assert with_topic(model, questions("stackoverflow", "test")) <= 0.1
