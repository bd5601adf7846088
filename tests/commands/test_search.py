import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import dharm
from dharm.analysis.search import indexing
from dharm.analysis.search.indexing import write_index
from dharm.parallel.cluster import Cluster
from dharm.store.corpus import amend, open_corpus
from dharm.store.home import Home
from dharm.store.model import load_model, save_model
from tests import planted

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = planted.records(1500)
TOPIC_OF = {row["id"]: int(row["label"][-1]) for row in ROWS}
QUERY = " ".join(planted.WORDS[120:125])  # Of planted topic 2.


@pytest.fixture(scope="module")
def searcher(model, corpus):
    return dharm.Searcher(model, corpus)


@pytest.fixture
def own_corpus(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "corpus")


@pytest.fixture
def coded(monkeypatch):
    """Gains an entry whenever a shard is coded."""
    calls, code = [], indexing._code
    monkeypatch.setattr(indexing, "_code", lambda *given: calls.append(1) or code(*given))
    return calls


def ids(hits):
    return [hit["id"] for hit in hits]


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_text_finds_the_nearest_codes(searcher, model, corpus):
    hits = searcher.search(QUERY, top=25)
    query = dharm.load(model).transform_texts(QUERY)
    cosines = cosine_similarity(query, dharm.transform(model, corpus))[0]
    assert [hit["score"] for hit in hits] == pytest.approx(sorted(cosines)[::-1][:25], abs=1e-5)
    for hit in hits:
        row = int(hit["id"].partition("-")[2])
        assert hit["score"] == pytest.approx(cosines[row], abs=1e-5)
        assert ROWS[row]["text"].startswith(hit["snippet"]) and hit["snippet"]
        assert TOPIC_OF[hit["id"]] == 2


def test_an_id_finds_what_its_text_finds_but_not_itself(searcher):
    assert ids(searcher.search(ROWS[700]["text"], top=1)) == ["d0-700"]
    by_text = searcher.search(ROWS[700]["text"], top=6)[1:]
    assert ids(searcher.search(like="d0-700", top=5)) == ids(by_text)
    assert len(searcher.search(like="d0-700", top=5000)) == 1499


def test_a_topic_finds_its_documents_by_id_or_name(searcher, model, corpus):
    for topic in dharm.topics(model):
        found = {TOPIC_OF[id] for id in ids(searcher.search(topic=topic["id"]))}
        assert found == {planted.topic_of(topic["words"][0])}
    named = dharm.Searcher(replace(load_model(model), names={4: "Space travel"}), corpus)
    assert named.search(topic="space TRAVEL") == searcher.search(topic="4")
    with pytest.raises(dharm.InputError, match="did you mean 'Space travel'"):
        named.search(topic="Space travl")


def test_a_word_finds_the_others_of_its_topic(model):
    hits = dharm.search(model, word=planted.WORDS[60].upper(), top=20)
    assert {planted.topic_of(hit["word"]) for hit in hits} == {1}
    assert planted.WORDS[60] not in [hit["word"] for hit in hits]
    assert len(dharm.search(model, word=planted.WORDS[60], top=9999)) == 399


def test_the_command_takes_a_corpus_or_raw_files(cli, searcher, model, corpus, texts):
    expected = searcher.search(QUERY, top=3)
    assert json.loads(cli("search", model, corpus, QUERY, "--top", 3, "--json").out) == expected
    assert json.loads(cli("search", model, "--json", texts, "--top", 3, QUERY).out) == expected
    lines = cli("search", model, texts, "--like", "d0-3", "--top", 2).out.splitlines()
    assert [line.split(None, 2) for line in lines] == [
        [f"{hit['score']:.3f}", hit["id"], hit["snippet"].strip()]
        for hit in searcher.search(like="d0-3", top=2)
    ]


def test_counts_are_searched_by_row_number(model):
    matrix, labels = planted.counts(100)
    hits = dharm.search(model, matrix, like=0, top=3, vocab=planted.WORDS)
    assert [(labels[int(hit["id"])], hit["snippet"]) for hit in hits] == [(0, "")] * 3


def test_what_has_no_known_word_neither_finds_nor_is_found(cli, model, tmp_path):
    rows = [*ROWS[::500], {"id": "blank", "text": ""}, {"id": "alien", "text": "unheard of"}]
    path = planted.write(tmp_path / "few.jsonl", [{**row, "title": "\x1b[2J"} for row in rows])
    assert sorted(ids(dharm.search(model, path, QUERY))) == ["d0-0", "d0-1000", "d0-500"]
    assert "\x1b" not in cli("search", model, path, QUERY).out
    for query in (["unheard of"], [""], ["\udcff"], ["--like", "blank"]):
        status, out, err = cli("search", model, path, *query, "--json")
        assert (status, json.loads(out)) == (0, [])
        assert "no word" in err


def test_a_repeated_id_means_its_first_document(model, tmp_path, caplog):
    rows = [ROWS[0], ROWS[1], {**ROWS[-1], "id": "d0-0"}, ROWS[-2]]
    hits = dharm.search(model, planted.write(tmp_path / "few.jsonl", rows), like="d0-0")
    assert ids(hits) == ["d0-1", "d0-1498"]
    assert "2 documents have the id" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("{corpus} --like nobody", "no document has the id 'nobody'"),
        ("{corpus} --topic 6", "among 0 to 5"),
        ("{corpus} --topic -1", "among 0 to 5"),
        ("{corpus} --topic 1 --like d0-1", "exactly one"),
        ("", "exactly one"),
        ("zzaa", "documents to search"),
        ("{corpus} zzaa zzab", "in quotes"),
        ("{corpus} zzaa --top 0", "at least 1"),
        ("--word zzaaa", "did you mean 'zzaa'"),
        ("{texts} zzaa --index {new}", "needs a corpus"),
        ("{corpus} zzaa --index {corpus}", "not an index"),
        ("{corpus} zzaa --index {texts}", "not an index"),
    ],
)
def test_a_mistake_exits_2(cli, model, corpus, texts, tmp_path, arguments, cause):
    paths = {"corpus": corpus, "texts": texts, "new": tmp_path / "new"}
    status, out, err = cli("search", model, *arguments.format(**paths).split())
    assert (status, out) == (2, "")
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_an_index_is_made_once_and_outlives_names(searcher, model, corpus, tmp_path, coded):
    index, named = tmp_path / "index", replace(load_model(model), names={0: "First"}, version=7)
    for each in (model, model, named):
        assert dharm.search(each, corpus, QUERY, index=index) == searcher.search(QUERY)
    assert len(coded) == 1


def test_an_index_follows_its_model_and_its_corpus(model, own_corpus, new_texts, tmp_path):
    def found(trained):
        kept = dharm.search(trained, own_corpus, QUERY, top=9999, index=tmp_path / "index")
        assert kept == dharm.search(trained, own_corpus, QUERY, top=9999)
        return kept

    first = found(model)
    assert found(dharm.train(own_corpus, topics=planted.TOPICS, seed=1, epochs=1)) != first
    assert found(model) == first
    grown = dharm.ingest(new_texts, own_corpus, append=True)
    assert len(found(model)) == 1800
    thinned = [grown.shards[0].keeping(np.arange(0, 1500, 2)), grown.shards[1]]
    amend(grown.with_stored(thinned, grown.batches))
    left = {hit["id"]: hit["snippet"] for hit in found(model) if hit["id"] in TOPIC_OF}
    assert left == {hit["id"]: hit["snippet"] for hit in first if hit["id"][-1] in "02468"}


@pytest.mark.parametrize("lost", ["parts/000000/codes/c/0/0", "manifest/zarr.json"])
def test_a_damaged_index_is_made_again(searcher, model, corpus, tmp_path, caplog, lost):
    dharm.Searcher(model, corpus, index=tmp_path / "index")
    (tmp_path / "index" / lost).write_bytes(b"rubbish")
    assert dharm.search(model, corpus, QUERY, index=tmp_path / "index") == searcher.search(QUERY)
    assert "damaged" in caplog.text
    assert (tmp_path / "index" / lost).read_bytes() != b"rubbish"


def test_an_index_of_format_1_is_used_and_a_newer_one_is_left_alone(tmp_path, coded):
    stores = FIXTURES / "model-v1", FIXTURES / "corpus-v1"
    index = shutil.copytree(FIXTURES / "index-v1", tmp_path / "index")
    hits = dharm.search(*stores, topic=0, top=9999, index=index)
    assert not coded
    fresh = {hit["id"]: hit for hit in dharm.search(*stores, topic=0, top=9999)}
    assert len(hits) == len(fresh) > 0
    for hit in hits:
        assert hit == pytest.approx(fresh[hit["id"]], abs=1e-4)
    root = index / "zarr.json"
    root.write_text(root.read_text().replace('"format": 1', '"format": 99'))
    before = files_under(index)
    with pytest.raises(dharm.InputError, match="upgrade dharm"):
        dharm.search(*stores, topic=0, index=index)
    assert files_under(index) == before


def test_workers_write_the_same_index(model, own_corpus, new_texts, tmp_path):
    dharm.ingest(new_texts, own_corpus, append=True)
    for name, workers in (("here", None), ("there", 1)):
        dharm.Searcher(model, own_corpus, index=tmp_path / name, workers=workers)
    here, there = (
        {path.relative_to(tmp_path / name): x for path, x in files_under(tmp_path / name).items()}
        for name in ("here", "there")
    )
    assert here == there
    assert Path("parts/000001/codes/zarr.json") in here


def test_a_home_is_searched_by_its_index_and_never_written(
    cli, searcher, model, corpus, new_texts, tmp_path, coded
):
    home, trained = Home.create(tmp_path / "home"), load_model(model)
    shutil.copytree(corpus, home.corpus)
    save_model(trained, home.place("versions", 1))
    entry = Home.open(Path(__file__).parents[1] / "fixtures/home-v1").ledger().entry(1)
    home.change(lambda ledger: vars(ledger).update(versions=[entry], promoted=[1]))

    def search(*arguments):
        coded.clear()
        before = files_under(home.location)
        hits = json.loads(cli("search", home.location, *arguments, "--json").out)
        assert files_under(home.location) == before
        return hits, len(coded)

    expected = searcher.search(QUERY)
    assert search(QUERY) == (expected, 1)
    write_index(trained, open_corpus(home.corpus), home.place("indexes", 1), Cluster(None, 0))
    assert search(QUERY) == search(home.location, QUERY) == (expected, 0)
    assert dharm.search(home.location, QUERY) == dharm.Searcher(home.location).search(QUERY)
    dharm.ingest(new_texts, home.corpus, append=True)
    hits, shards = search("--like", "d1-0", "--top", 9999)
    assert (len(hits), shards) == (1799, 2)
