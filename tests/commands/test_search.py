import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import dharm
from dharm.analysis.search.indexing import update_home_index
from dharm.analysis.search.postings import Stemming
from dharm.analysis.search.topic_space import TopicSpace
from dharm.parallel.placement import Placement
from dharm.readers.attributes import attribute_counts
from dharm.store.corpus import open_corpus
from dharm.store.home import Home
from dharm.store.model import load_model, save_model
from tests import planted

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = planted.records(1500)
TOPIC_OF = {row["id"]: int(row["label"][-1]) for row in ROWS}
QUERY = " ".join(planted.WORDS[120:125])  # Of planted topic 2.
NOTES = {
    "boats": "The harbour network carries cargo ships and ferries",
    "bread": "A network of bakeries bakes bread, in New York ovens",
    "match": "The network showed Okonkwo's penalty, and the keeper's covid-19 test",
    "ferry": "One ferry left the harbour with its cargo",
}


@pytest.fixture(scope="module")
def searcher(model, corpus):
    return dharm.Searcher(model, corpus)


@pytest.fixture
def own_corpus(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "corpus")


@pytest.fixture
def made(monkeypatch):
    """Gains "words" or "topics" whenever a shard's table is made."""
    calls = []
    for name, maker in {"words": Stemming, "topics": TopicSpace}.items():

        def table(*given, name=name, make=maker.table):
            calls.append(name)
            return make(*given)

        monkeypatch.setattr(maker, "table", table)
    return calls


def ids(hits):
    return [hit["id"] for hit in hits]


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_by_topics_a_text_finds_the_nearest_codes(searcher, model, corpus):
    hits = searcher.search(QUERY, match="topics", top=25)
    query = dharm.load(model).transform_texts(QUERY)
    cosines = cosine_similarity(query, dharm.transform(model, corpus))[0]
    assert [hit["score"] for hit in hits] == pytest.approx(sorted(cosines)[::-1][:25], abs=1e-5)
    for hit in hits:
        row = int(hit["id"].partition("-")[2])
        assert hit["score"] == pytest.approx(cosines[row], abs=1e-5)
        assert ROWS[row]["text"].startswith(hit["snippet"]) and hit["snippet"]
        assert TOPIC_OF[hit["id"]] == 2


@pytest.mark.parametrize("options", [{}, {"stem": True}, {"tokenised": True}])
def test_any_word_finds_its_documents(options):
    texts = [text.replace("'s", "") for text in NOTES.values()]
    table = pa.table({"id": list(NOTES), "text": texts})
    model = dharm.train(table, topics=2, min_df=2, max_df=0.6, epochs=0, **options)
    found = dharm.Searcher(model, table).search
    assert {"network", "okonkwo"}.isdisjoint(model._fitted().words.to_pylist())
    assert sorted(ids(found("network"))) == ["boats", "bread", "match"]
    assert [(hit["id"], hit["topic"]) for hit in found("OKONKWO")] == [("match", None)]
    assert found("network", match="topics") == []
    if not options:
        assert [hit["words"] for hit in found("baking bakery unheard")] == [["baking", "bakery"]]
        assert ids(found("covid")) == ids(found("Covid-19")) == ["match"]


def test_a_name_is_found_with_or_without_its_accents(model):
    table = pa.table({"text": ["Schrodinger's cat", "Schrödinger's cat", "A cat"]})
    found = dharm.Searcher(model, table).search
    assert ids(found("schrodinger")) == ["0", "1"]
    assert ids(found("Schrödinger")) == ["1", "0"]


def test_a_chinese_word_finds_the_compounds_that_have_it():
    stemming, counts = Stemming(("text",), (), False, True), attribute_counts([["北京大学"]])
    assert list(stemming.of_text(counts)) == ["北京大学", "北京", "京大", "大学"]
    assert stemming.of_text(attribute_counts([["大学"]])) == {"大学": ("大学", 1)}


def test_the_words_of_a_phrase_find_it(tmp_path):
    texts = [f"New York {word}" for word in planted.WORDS[:30]] + planted.WORDS * 2
    corpus = dharm.ingest(pa.table({"text": texts}), tmp_path / "corpus", phrases=True)
    assert corpus.schema.tokeniser.split("New York") == ["new_york"]
    model = dharm.train(corpus, topics=2, epochs=0)
    assert len(dharm.search(model, corpus, "york", match="words", top=99)) == 30


@pytest.mark.parametrize(("text", "cause"), [("the 404?", "--digits"), ("Lovelace", "--where")])
def test_an_empty_result_has_its_cause(searcher, caplog, text, cause):
    assert searcher.search(text) == []
    assert cause in caplog.text


def test_documents_with_a_word_come_first_and_say_why(searcher, model):
    word, topics = planted.WORDS[179], dharm.topics(model)  # The rarest of planted topic 2.
    having = {row["id"] for row in ROWS if word in row["text"].split()}
    hits = searcher.search(word, top=len(having) + 5)
    assert set(ids(searcher.search(word, match="words", top=9999))) == having
    assert set(ids(hits[:-5])) == having
    assert [hit["words"] for hit in hits] == [[word]] * len(having) + [[]] * 5
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    for hit in hits[:5] + hits[-5:]:
        topic = topics[hit["topic"]]
        assert TOPIC_OF[hit["id"]] == planted.topic_of(topic["words"][0]) == 2
        assert hit["label"] == topic["label"]


def test_an_id_finds_what_its_text_finds_but_not_itself(searcher):
    assert ids(searcher.search(ROWS[700]["text"], top=1)) == ["d0-700"]
    by_text = searcher.search(ROWS[700]["text"], match="topics", top=6)[1:]
    assert ids(searcher.search(like="d0-700", match="topics", top=5)) == ids(by_text)
    assert len(searcher.search(like="d0-700", top=5000)) == 1499
    for match in ("both", "words"):
        for hit in searcher.search(like="d0-700", match=match):
            shared = set(ROWS[700]["text"].split()) & set(ROWS[int(hit["id"][3:])]["text"].split())
            assert TOPIC_OF[hit["id"]] == TOPIC_OF["d0-700"]
            assert hit["words"] and set(hit["words"]) <= shared


@pytest.mark.parametrize("asked", [{"query": QUERY}, {"like": "d0-700"}, {"topic": 0}])
def test_conditions_come_before_the_ranking(model, rich_model, rich_corpus, texts, asked):
    where = ["authors=author 4A", "date>=2004-07"]
    passing = [r["id"] for r in ROWS if "Author 4a" in r["authors"] and r["date"] >= "2004-07"]
    hits = dharm.search(model, rich_corpus, where=where, top=9999, **asked)
    assert sorted(ids(hits)) == sorted(passing)
    assert ids(dharm.Searcher(model, rich_corpus).search(where=where, **asked)) == ids(hits[:10])
    assert set(ids(dharm.search(rich_model, texts, where=where, top=999, **asked))) == set(passing)


def test_a_topic_finds_its_documents_by_id_or_name(searcher, model, corpus):
    for topic in dharm.topics(model):
        found = {TOPIC_OF[id] for id in ids(searcher.search(topic=topic["id"]))}
        assert found == {planted.topic_of(topic["words"][0])}
    named = dharm.Searcher(replace(load_model(model), names={4: "Space travel"}), corpus)
    hits = [hit | {"label": "Space travel"} for hit in searcher.search(topic="4")]
    assert named.search(topic="space TRAVEL") == hits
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
    for line, hit in zip(lines, searcher.search(like="d0-3", top=2), strict=True):
        why = f"{' '.join(hit['words'])}; topic {hit['topic']}: {hit['label']}"
        assert line.split()[:2] == [f"{hit['score']:.3f}", hit["id"]]
        assert line.endswith(f"{hit['snippet']}  [{why}]")


def test_counts_are_searched_by_row_number(model):
    matrix, labels = planted.counts(100)
    hits = dharm.search(model, matrix, like=0, top=3, vocab=planted.WORDS)
    assert [(labels[int(hit["id"])], hit["snippet"]) for hit in hits] == [(0, "")] * 3


def test_what_has_no_known_word_neither_finds_nor_is_found(cli, model, tmp_path):
    rows = [*ROWS[::500], {"id": "blank", "text": ""}, {"id": "alien", "text": "unheard of"}]
    path = planted.write(tmp_path / "few.jsonl", [{**row, "title": "\x1b[2J"} for row in rows])
    assert sorted(ids(dharm.search(model, path, QUERY))) == ["d0-0", "d0-1000", "d0-500"]
    assert "\x1b" not in cli("search", model, path, QUERY).out
    for query in (
        ["unheard of", "--match", "topics"],
        ["nowhere"],
        [""],
        ["\udcff"],
        ["--like", "blank"],
    ):
        status, out, err = cli("search", model, path, *query, "--json")
        assert (status, json.loads(out)) == (0, [])
        assert "no word" in err or "no document has a word" in err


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
        ("{corpus} zzaa --match all", "invalid choice"),
        ("{corpus} --topic 1 --match words", "needs a text"),
        ("--word zzaa --where label=a", "picks documents"),
        ("{rich} zzaa --where lable=a --index {new}", "did you mean 'label'"),
        ("{rich} zzaa --where label=label3", "did you mean 'Label 3'"),
        ("{texts} zzaa --where label=a", "--category"),
        ("--word zzaaa", "did you mean 'zzaa'"),
        ("{texts} zzaa --index {new}", "needs a corpus"),
        ("{corpus} zzaa --index {corpus}", "not an index"),
        ("{corpus} zzaa --index {texts}", "not an index"),
    ],
)
def test_a_mistake_exits_2(cli, model, corpus, rich_corpus, texts, tmp_path, arguments, cause):
    paths = {"corpus": corpus, "rich": rich_corpus, "texts": texts, "new": tmp_path / "new"}
    status, out, err = cli("search", model, *arguments.format(**paths).split())
    assert (status, out) == (2, "")
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_an_index_is_made_once_and_outlives_names(searcher, model, corpus, tmp_path, made):
    index, named = tmp_path / "index", replace(load_model(model), names={0: "First"}, version=7)
    for each in (model, model, named):
        assert ids(dharm.search(each, corpus, QUERY, index=index)) == ids(searcher.search(QUERY))
    assert made == ["words", "topics"]


def test_an_index_does_only_what_is_new(model, own_corpus, corpus, new_texts, tmp_path, made):
    def found(trained, stored=own_corpus):
        fresh = dharm.search(trained, stored, QUERY, top=9999)
        made.clear()
        assert dharm.search(trained, stored, QUERY, top=9999, index=tmp_path / "index") == fresh
        return fresh, made.copy(), len(list((tmp_path / "index").rglob("*.arrows")))

    first = found(model)[0]
    assert found(dharm.train(corpus, topics=planted.TOPICS, epochs=0))[1:] == (["topics"], 2)
    assert found(model) == (first, ["topics"], 2)
    dharm.ingest(new_texts, own_corpus, append=True)
    hits, *work = found(model)
    assert (len(hits), work) == (1800, [["words", "topics"], 4])
    dharm.delete(own_corpus, gone := ids(hits[:40:2]))
    hits, *work = found(model)
    assert work == [[], 4]
    left = [row for row in ROWS + planted.records(300, seed=1) if row["id"] not in gone]
    as_if_never_there = dharm.search(model, pa.Table.from_pylist(left), QUERY, top=9999)
    assert hits == as_if_never_there
    dharm.compact(own_corpus)
    assert found(model)[0] == hits
    assert found(model, corpus)[::2] == (first, 2)


def test_a_damaged_table_is_made_again(searcher, model, corpus, tmp_path, caplog, made):
    dharm.Searcher(model, corpus, index=tmp_path / "index")
    before = files_under(tmp_path)
    [table] = tmp_path.rglob("words-*")
    for damaged in (b"", before[table][:999] + b"rubbish" + before[table][1006:]):
        table.write_bytes(damaged)
        made.clear()
        assert dharm.search(model, corpus, QUERY, index=tmp_path / "index") == searcher.search(
            QUERY
        )
        assert (made, files_under(tmp_path)) == (["words"], before)
    assert "damaged" in caplog.text


@pytest.mark.parametrize(("version", "tables"), [(1, 4), (2, 0)])
def test_an_index_of_each_format_serves_and_a_newer_one_is_left_alone(
    tmp_path, made, version, tables
):
    stores = FIXTURES / "model-v1", FIXTURES / "corpus-v1"
    index = shutil.copytree(FIXTURES / f"index-v{version}", tmp_path / "index")
    hits = dharm.search(*stores, "otter", top=9999, index=index)
    assert len(made) == tables
    assert sorted(path.name for path in index.iterdir()) == ["segments", "zarr.json"]
    fresh = {hit["id"]: hit["score"] for hit in dharm.search(*stores, "otter", top=9999)}
    assert fresh and {hit["id"]: hit["score"] for hit in hits} == pytest.approx(fresh, abs=1e-4)
    root = index / "zarr.json"
    root.write_text(re.sub(r'"format": \d', '"format": 99', root.read_text()))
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
    assert len(here) == 5


def test_a_home_is_searched_by_its_index_and_never_written(
    cli, searcher, model, corpus, new_texts, tmp_path, made
):
    home = Home.create(tmp_path / "home")
    shutil.copytree(corpus, home.corpus)
    save_model(load_model(model), home.place("versions", 1))
    entry = Home.open(FIXTURES / "home-v1").ledger().entry(1)
    home.change(lambda ledger: vars(ledger).update(versions=[entry], promoted=[1]))

    def search(*arguments):
        made.clear()
        before = files_under(home.location)
        hits = json.loads(cli("search", home.location, *arguments, "--json").out)
        assert files_under(home.location) == before
        return hits, made.count("words")

    def update(wanted):
        made.clear()
        update_home_index(home, open_corpus(home.corpus), Placement(), wanted)
        return made

    expected = searcher.search(QUERY)
    assert update(wanted=False) == []
    released = shutil.copytree(FIXTURES / "index-v1", tmp_path / "home/indexes/000001")
    assert search(QUERY) == (expected, 1)
    assert (update(wanted=False), released.exists()) == (["words"], False)
    assert search(QUERY) == search(home.location, QUERY) == (expected, 0)
    assert dharm.search(home.location, QUERY) == dharm.Searcher(home.location).search(QUERY)
    dharm.ingest(new_texts, home.corpus, append=True)
    hits, shards = search("--like", "d1-0", "--top", 9999)
    assert (len(hits), shards, update(wanted=True)) == (1799, 1, ["words"])
