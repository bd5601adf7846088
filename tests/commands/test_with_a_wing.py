"""Search and assign, where the documents have vectors."""

import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dharm
from dharm.analysis.search.embeddings import EmbeddedDocuments, as_bytes
from dharm.model.vectors import unit
from dharm.store.model import load_model
from tests import multilingual, planted, tiny_embedder
from tests.jobs.rounds import Job

ROWS = planted.records(600)
QUERY = " ".join(planted.WORDS[120:125])  # Of planted topic 2.


@pytest.fixture(scope="module")
def stored(embedder, tmp_path_factory):
    location = tmp_path_factory.mktemp("winged") / "corpus"
    dharm.ingest(pa.Table.from_pylist(ROWS), location, embed=embedder, category="label")
    return location


@pytest.fixture(scope="module")
def winged(stored):
    dharm.train(stored, stored.with_name("model"), topics=planted.TOPICS)
    return stored.with_name("model")


def ids(hits):
    return [hit["id"] for hit in hits]


def documents(**rows):
    """Each is a text, and another that its vector is made of, or None."""
    vectors = [of and tiny_embedder.vector(of).tolist() for _, of in rows.values()]
    return pa.table({"id": list(rows), "text": [text for text, _ in rows.values()], "v": vectors})


def with_own_vectors(rows):
    return documents(**{row["id"]: (row["text"], row["text"]) for row in rows})


@pytest.fixture(scope="module")
def without_embedder():
    return dharm.train(with_own_vectors(ROWS), vectors="v", topics=planted.TOPICS)


def test_a_text_finds_by_its_vector_what_has_none_of_its_words(winged, tmp_path):
    near, far = (" ".join(planted.WORDS[start : start + 5]) for start in (130, 0))
    table = documents(
        far=("unheard", far),
        exact=(QUERY, QUERY),
        near=("unheard", near),
        same=("unheard", QUERY),
        bare=(near, None),
        blank=("", None),
    )
    corpus = dharm.ingest(table, tmp_path / "corpus", vectors="v")
    hits = dharm.search(winged, corpus, QUERY)
    assert (hits[0]["id"], hits[-1]["id"], len(hits)) == ("exact", "far", 5)
    assert ids(hits).index("same") < ids(hits).index("near")
    assert hits[0]["score"] == pytest.approx(1, abs=0.01)
    assert [(hit["words"], hit["topic"]) for hit in hits[1:-1]] == [([], hits[0]["topic"])] * 3
    assert ids(dharm.search(winged, corpus, QUERY, match="words")) == ["exact"]
    assert dharm.search(winged, corpus, "") == dharm.search(winged, corpus, like="blank") == []
    assert ids(dharm.search(winged, corpus, like="bare"))[-1] == "far"


def test_vectors_tell_apart_what_words_and_topics_cannot(winged, tmp_path):
    """The encoder is made blind to them, so every document has the same code."""
    model, rng = load_model(winged), np.random.default_rng(0)
    model.encoder[model.layout.wing.span] = 0
    own = tiny_embedder.vector(QUERY)
    vectors = [(own + size * rng.normal(size=len(own))).tolist() for size in (0.4, 0.01, 0)]
    table = pa.table({"id": ["far", "near", "same"], "text": [QUERY] * 3, "v": vectors})
    corpus = dharm.ingest(table, tmp_path / "corpus", vectors="v")
    assert ids(dharm.search(model, corpus, QUERY, match="topics"))[0] == "far"
    assert ids(dharm.search(model, corpus, QUERY))[-1] == "far"
    assert ids(dharm.search(model, corpus, like="same")) == ["near", "far"]


@pytest.mark.parametrize("asked", [{"query": QUERY}, {"like": "d0-7"}, {"topic": 1}])
def test_every_way_of_reading_finds_the_same(winged, stored, asked, tmp_path):
    asked, raw = asked | {"where": "label!=Label 3"}, pa.Table.from_pylist(ROWS)
    hits = dharm.Searcher(winged, stored).search(**asked, top=600)
    scores = [hit["score"] for hit in hits]
    assert scores == sorted(scores, reverse=True)
    others = {row["id"] for row in ROWS if row["label"] != "Label 3"} - {asked.get("like")}
    assert set(ids(hits)) == others
    for inputs, index in ((raw, None), (stored, tmp_path / "index"), (stored, tmp_path / "index")):
        assert ids(dharm.search(winged, inputs, **asked, index=index)) == ids(hits[:10])
    kinds = {path.name.partition("-")[0] for path in tmp_path.rglob("*.arrows")}
    assert kinds <= {"words", "topics"}  # Vectors stay in the shards, where erasure finds them.


def test_words_alone_need_no_embedder(winged, monkeypatch):
    monkeypatch.setattr("dharm.corpus.embedding.embed", None)
    assert dharm.search(winged, pa.Table.from_pylist(ROWS), QUERY, match="words")
    assert dharm.search(winged, word="ZZAA")


def test_where_either_side_has_no_vectors_words_lead(winged, without_embedder, tmp_path, caplog):
    table = documents(subject=(" ".join(planted.WORDS[121:140]),) * 2, word=("zzaa rare", "zzaa"))
    query = f"{planted.WORDS[120]} rare"
    assert ids(dharm.search(without_embedder, table, query)) == ["word", "subject"]
    assert not caplog.records
    corpus = dharm.ingest(table, tmp_path / "corpus")
    assert ids(dharm.search(winged, corpus, query)) == ["word", "subject"]


def test_a_home_forgets_a_deleted_document(cli, embedder, tmp_path):
    job = Job(tmp_path)
    job.configure(ingest={"embed": str(embedder)}, export={"report": False, "index": True})
    job.add("first", ROWS)
    job.run()
    before = dharm.search(job.home, ROWS[5]["text"], top=600)
    assert before[0]["id"] == "d0-5"
    assert cli("delete", job.home, "d0-5").status == 0
    after = json.loads(cli("search", job.home, ROWS[6]["text"], "--top", 600, "--json").out)
    assert (after[0]["id"], set(ids(after))) == ("d0-6", set(ids(before)) - {"d0-5"})


def test_the_querys_own_language_does_not_crowd_out_the_others(tmp_path):
    frame = multilingual.sentences(english=120, german=120, russian=120)
    corpus = dharm.ingest(frame, tmp_path / "corpus", vectors="emb")
    hits = dharm.search(dharm.train(corpus, topics=2), corpus, like=0, top=30)
    found = frame.iloc[list(map(int, ids(hits)))]
    assert set(found["subject"]) == {0}
    assert set(found["written_in"]) == {"english", "german", "russian"}


@given(st.integers(0, 999), st.integers(1, 80), st.integers(1, 90))
def test_the_best_document_leads_and_fewer_hits_are_the_first_of_more(seed, size, top):
    rng = np.random.default_rng(seed)
    vectors = unit(rng.standard_normal((size + 1, 37), np.float32))
    query, vectors, words = vectors[0], vectors[1:], rng.random(size, np.float32) ** 4
    embedded = EmbeddedDocuments(as_bytes(vectors), None, lead=1)
    rows, scores = embedded.rank(query, words, [], None, size)
    plain = (words + 1.5 * vectors @ query) / 2.5
    assert (scores[0], plain[rows[0]]) == pytest.approx((plain.max(),) * 2, abs=0.01)
    assert scores[-1] >= plain.min() - 0.01
    assert embedded.rank(query, words, [], None, top)[0].tolist() == rows[:top].tolist()


def test_a_hit_among_good_ones_overtakes_one_that_stands_alone():
    vectors = np.float32([[1, 0, 0]] * 3 + [[0, 1, 0]] * 2)
    words, query = np.float32([1, 0.9, 0.5, 0.6, 0]), np.float32([0, 0, 1])
    rows, _ = EmbeddedDocuments(as_bytes(vectors), None, lead=1).rank(query, words, [], None, 4)
    assert rows.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("seen", ["both", "words", "vector"])
def test_whatever_a_document_has_gives_it_a_topic_unless_it_is_foreign(without_embedder, seen):
    def assigned(table):
        if seen == "vector":
            table = table.set_column(1, "text", [["unheard"] * len(table)])
        table = table.drop_columns("v") if seen == "words" else table
        return dharm.assign(without_embedder, table).to_pandas()

    rows, rng = planted.records(200, seed=1), np.random.default_rng(0)
    own = assigned(with_own_vectors(rows)).assign(planted=[row["label"] for row in rows])
    assert own["topic"].notna().mean() >= 0.9
    assert own["fit"].between(0, 1).all()
    assert len(own.dropna().drop_duplicates(["topic", "planted"])) <= planted.TOPICS + 2
    words = [*planted.WORDS, *(f"q{word}" for word in planted.WORDS)]
    texts = [" ".join(rng.choice(words, 40)) for _ in range(200)]
    vectors = rng.normal(size=(200, tiny_embedder.DIMENSIONS)).tolist()
    foreign = pa.table({"id": list(map(str, range(200))), "text": texts, "v": vectors})
    assert assigned(foreign)["topic"].notna().mean() <= 0.1
